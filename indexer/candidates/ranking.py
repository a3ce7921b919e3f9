"""How much a union of superpixels looks like an object, and an order that does not repeat itself."""

import numpy as np

from indexer.candidates.contours import weighted
from indexer.candidates.masks import Candidates, span
from indexer.candidates.superpixels import Superpixels
from indexer.candidates.weights import OBJECT

VARIED = 200  # ranks that are chosen for variety, from five times as many; the rest follow by score
REPEAT_PENALTY = 8.0  # score lost for the square of the Jaccard index with a better candidate


def object_cues(parts: Superpixels, strengths: np.ndarray, members: np.ndarray) -> dict[str, np.ndarray]:
    """Named (proposals,) cues of size, place, shape, outline and contrast."""
    inside = members.astype(np.float32)
    columns = np.ascontiguousarray(inside.T)

    def borders(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sum of `weights` along each proposal's outline, and within it."""
        graph = parts.graph(weights)
        twice_within = np.einsum("ij,ij->j", graph @ columns, columns)
        return np.maximum(inside @ graph.sum(axis=1) - twice_within, 0) + 1e-5, twice_within / 2 + 1e-5

    def mean(values: np.ndarray) -> np.ndarray:
        return inside @ (parts.sizes[:, None] * values.astype(np.float32)) / area[:, None]

    area, rim = inside @ parts.sizes, inside @ parts.rim.astype(np.float32)
    outline, within = borders(parts.lengths)
    contour, clutter = borders(parts.lengths * strengths)
    leak, bond = borders(parts.lengths * np.exp(-5 * strengths))
    centre = mean(parts.centres)
    step = len(parts) ** -0.5
    (left, right), (top, bottom) = (span(members, values - step / 2, values + step / 2) for values in parts.centres.T)
    cues = {
        "area": np.log(area),
        "area squared": np.log(area) ** 2,
        "off centre x": np.abs(centre[:, 0] - 0.5),
        "off centre y": np.abs(centre[:, 1] - 0.5),
        "on the rim": rim / (rim + outline),
        "touches the rim": rim > 0,
        "ragged": np.log((outline + rim) / np.sqrt(area)),
        "fills its box": np.log(area / (right - left) / (bottom - top)),
        "contour": contour / outline,
        "contour by size": contour / outline * np.sqrt(area),
        "clutter": clutter / within,
        "leak": np.log(leak / outline),
        "normalised cut": np.log(leak / (leak + 2 * bond)),
    }
    for name, histograms in ("colour", parts.colours), ("texture", parts.textures):
        own, whole = mean(histograms), parts.sizes @ histograms
        rest = np.maximum(whole - own * area[:, None], 0) / np.maximum(1 - area[:, None], 1e-4)
        cues[f"{name} like the rest"] = np.sqrt(own * rest).sum(axis=1)
        cues[f"{name} like the rim"] = np.sqrt(own) @ np.sqrt(parts.rim @ histograms / parts.rim.sum())
    return cues


def ranked(parts: Superpixels, strengths: np.ndarray, members: np.ndarray, count: int) -> Candidates:
    """The best `count` proposals. A score is the log-odds of being an object, up to a constant."""
    scores = weighted(object_cues(parts, strengths, members), OBJECT)
    order = np.argsort(-scores, kind="stable")
    head = order[: 5 * min(count, VARIED)]
    first = head[varied(overlaps(members[head], parts.sizes), scores[head], min(count, VARIED))]
    order = np.concatenate([first, order[~np.isin(order, first)]])[:count]
    return Candidates(parts.labels, members[order], scores[order])


def overlaps(members: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The Jaccard index of each row of `members` with each other."""
    inside = members.astype(np.float32)
    shared = (inside * sizes.astype(np.float32)) @ inside.T
    return shared / np.maximum(shared.diagonal()[:, None] + shared.diagonal() - shared, 1e-12)


def varied(jaccards: np.ndarray, scores: np.ndarray, count: int) -> list[int]:
    """Maximal marginal relevance: each next choice has the best score, less a penalty for repeating an earlier one."""
    penalties, chosen = np.zeros(len(scores)), []
    for _ in range(min(count, len(scores))):
        chosen.append(int(np.argmax(scores - penalties)))
        penalties = np.maximum(penalties, REPEAT_PENALTY * jaccards[chosen[-1]] ** 2)
        penalties[chosen[-1]] = np.inf
    return chosen
