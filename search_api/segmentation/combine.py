"""Algorithm 2 on a shortlist.

Among thousands of candidates, some absurd one fits any few clicks, and the union of M* floods the image. The thesis
held that off with a box from other workers. Here the clicks give the bound: the extent of the likeliest candidate.
"""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from indexer.candidates.masks import Candidates
from indexer.media.picture import fitted
from search_api.segmentation.likelihood import centrality
from search_api.segmentation.prepared import Prepared
from search_api.segmentation.prompts import Prompt
from search_api.segmentation.selection import admissible, fields, penalties, union_of_masks, within_box

CENTRAL = 10.0  # score for a click at the deepest point of the error
WRONG = 1.0  # score lost for a click that a candidate gets wrong: little, as the union can mend it
JUDGED = 400  # the best candidates, whose centrality is worked out
JUDGED_SIDE = 64  # on a grid with this longer side
GROWTH = 30.0  # score lost by a patch for a missed click, if it would double the extent
WHOLE = 0.8  # a candidate that fits every click ends Algorithm 2, so it must fill this much of the extent


@dataclass(frozen=True)
class Belief:
    scores: np.ndarray  # (candidates,) after the clicks so far
    chosen: np.ndarray  # (regions,) bool


def combine(image: Prepared, prompt: Prompt, source: str) -> list[np.ndarray]:
    candidates = within_box(image.candidates(source), prompt)
    belief = image.replayed(("combine", source), prompt, partial(_step, candidates))
    wrong = penalties(candidates.members, candidates.regions[prompt.cells(candidates.regions.shape)], prompt.labels)
    return fields(candidates, belief.chosen, np.lexsort((-belief.scores, wrong)))


def _step(candidates: Candidates, prompt: Prompt, before: Belief | None) -> Belief:
    members, labels = candidates.members, prompt.labels
    clicked = candidates.regions[prompt.cells(candidates.regions.shape)]
    before = before or Belief(candidates.scores, np.zeros(members.shape[1], bool))
    scores = before.scores - (WRONG * (members[:, clicked[-1]] != labels[-1]) if prompt.clicks else 0)
    if not labels.any():  # a box, and at most clicks off the object
        return Belief(scores, members[np.lexsort((-scores, penalties(members, clicked, labels)))[0]])
    holding = members[:, clicked[labels]].any(axis=1)
    judged = np.flatnonzero(holding & (members[:, clicked[-1]] == labels[-1]))
    if len(judged := judged[np.argsort(-scores[judged], kind="stable")[:JUDGED]]):
        size = fitted(prompt.width * JUDGED_SIDE, prompt.height * JUDGED_SIDE, JUDGED_SIDE)
        grid = cv2.resize(candidates.regions, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(int)
        scores[judged] += CENTRAL * centrality(members[judged].take(grid, axis=1), before.chosen[grid], prompt)
    likeliest = members[np.lexsort((-scores, ~holding))[0]]
    extent = _patched(likeliest, replace(candidates, scores=scores), before.chosen, clicked, labels)
    return Belief(scores, union_of_masks(members[_shortlist(candidates, extent, clicked, labels)], clicked, labels))


def _patched(
    extent: np.ndarray, candidates: Candidates, shown: np.ndarray, clicked: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """`extent` with a patch from M* for each foreground click that it misses. What was `shown` before is no growth."""
    members, sizes = candidates.members, candidates.sizes
    allowed = admissible(members, clicked, labels)
    for region in clicked[labels]:
        if not extent[region] and len(patches := np.flatnonzero(allowed & members[:, region])):
            growth = members[patches] @ (sizes * ~(extent | shown)) / max(sizes @ extent, 1e-6)
            extent = extent | members[patches[np.argmax(candidates.scores[patches] - GROWTH * growth)]]
    return extent


def _shortlist(candidates: Candidates, extent: np.ndarray, clicked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The ranks of the candidates that `extent` surrounds, largest first."""
    ranks = np.flatnonzero(~(candidates.members & ~extent).any(axis=1))
    areas = candidates.members[ranks] @ candidates.sizes
    right = penalties(candidates.members[ranks], clicked, labels) == 0
    kept = ~right | (areas >= WHOLE * (candidates.sizes @ extent))
    if not admissible(candidates.members[ranks[kept]], clicked, labels).any():
        kept |= right
    return ranks[kept][np.argsort(-areas[kept], kind="stable")]
