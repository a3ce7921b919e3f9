"""The default method: SAM proposes four masks for the clicks so far, and the likeliest is shown and fed back."""

from functools import partial

import cv2
import numpy as np
from scipy import ndimage

from indexer.candidates import sam
from indexer.candidates.contours import weighted
from indexer.media.picture import fitted
from search_api.segmentation.likelihood import box_fit, centrality
from search_api.segmentation.prepared import Prepared
from search_api.segmentation.prompts import Prompt
from search_api.segmentation.runs import signed

# The weights of the cues for the first mask and for later ones, by `benchmarks.segmentation.fit` on 80 COCO objects.
FIRST = {"quality": 1.9, "stability": 2.96, "area": 1.57, "fit": 3.06, "single": 0.56}
LATER = {"quality": 3.51, "stability": 5.49, "area": 2.76, "fit": 3.89, "single": 1.15}
JUDGED_SIDE = 160  # longer side of the grid on which the masks are compared
TOLD = 6  # SAM hears this many clicks, so that each costs the same. The mask that is fed back carries the others
DENT = 2.0  # spread, in cells of the logits, of the correction at a click that the mask disagrees with
MARGIN = 1.0  # the logit that such a click is raised or lowered to


def auto(image: Prepared, prompt: Prompt, source: str) -> list[np.ndarray]:
    """SAM's masks for the prompt as logits, the likeliest first. It has no use for a `source` of candidates."""
    return image.replayed("auto", prompt, partial(_step, image))


def _step(image: Prepared, prompt: Prompt, before: list[np.ndarray] | None) -> list[np.ndarray]:
    shown = before[0] if before else None
    logits, cues = readings(image, prompt, shown)
    scores = weighted(cues, LATER if before or prompt.box else FIRST)
    if not prompt.labels.any() and not (logits > 0).any():  # SAM sees nothing in the box
        logits = signed(prompt.window(logits.shape[1:]))[None].repeat(len(logits), axis=0)
    return [corrected(logits[rank], prompt) for rank in np.argsort(-scores, kind="stable")]


def readings(image: Prepared, prompt: Prompt, shown: np.ndarray | None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """SAM's four masks as logits, and named cues to which of them is meant."""
    told = _told(prompt, shown)
    points = np.concatenate([prompt.points[told], prompt.corners])
    labels = np.concatenate([prompt.labels[told], [2, 3] if prompt.box else []])
    logits, quality = sam.decode(image.embedding(), points, labels, shown)
    size = fitted(prompt.width * JUDGED_SIDE, prompt.height * JUDGED_SIDE, JUDGED_SIDE)
    masks = np.stack([cv2.resize(plane, size) > 0 for plane in logits])
    before = np.zeros_like(masks[0]) if shown is None else cv2.resize(shown, size) > 0
    return logits, {
        "quality": quality,
        "stability": sam.stability(logits),
        "area": np.log1p([np.count_nonzero(mask) for mask in masks]),
        "fit": centrality(masks, before, prompt) if prompt.clicks else box_fit(masks, prompt),
        "single": np.arange(len(logits)) == 0,
    }


def _told(prompt: Prompt, shown: np.ndarray | None) -> np.ndarray:
    """Which clicks SAM hears: the first on the object, the last, and those that the shown mask is least sure of."""
    if len(prompt.clicks) <= TOLD:
        return np.arange(len(prompt.clicks))
    sureness = -np.arange(len(prompt.clicks), dtype=float) if shown is None else _agreement(shown, prompt)
    sureness[prompt.labels.argmax()] = sureness[-1] = -np.inf
    return np.sort(np.argsort(sureness, kind="stable")[:TOLD])


def _agreement(logits: np.ndarray, prompt: Prompt) -> np.ndarray:
    """The logit at each click, positive where the mask agrees with it."""
    places = prompt.points[:, ::-1] * logits.shape - 0.5
    return ndimage.map_coordinates(logits, places.T, order=1, mode="nearest") * signed(prompt.labels)


def corrected(logits: np.ndarray, prompt: Prompt) -> np.ndarray:
    """With a smooth dent or bump at each click that the mask disagrees with."""
    agreement = _agreement(logits, prompt)
    if not (wrong := agreement <= 0).any():
        return logits
    places = prompt.points[wrong] * logits.shape[::-1] - 0.5
    across, down = (np.exp(-0.5 * ((np.arange(len(logits)) - place[:, None]) / DENT) ** 2) for place in places.T)
    heights = (MARGIN - agreement[wrong]) * signed(prompt.labels[wrong])
    return logits + ((down.T * heights) @ across).astype(np.float32)
