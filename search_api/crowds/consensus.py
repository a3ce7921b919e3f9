"""The default fusion: each worker's clicks are played again, and the masks that they saw are averaged."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from search_api.segmentation.methods import METHODS
from search_api.segmentation.prepared import Prepared
from search_api.segmentation.prompts import Prompt

AGREEING = 0.7  # the Jaccard index with the most central mask from which a worker is taken to mean the same object
SUREST = 4.0  # logits are held within this, so that no one mask can outvote several
CLICK_SAY = 0.1  # what fitting everyone's clicks counts beside the overlaps: it only decides between near equals


def seen_field(image: Prepared, prompt: Prompt) -> np.ndarray:
    """The logits of the mask that the page showed after these clicks."""
    return METHODS["auto"].cut(image, prompt, "hierarchy")[0]


def agreeing_workers(fields: Sequence[np.ndarray], prompts: Sequence[Prompt], confidences: np.ndarray) -> np.ndarray:
    """The places of the medoid, which is the mask that overlaps the others most, and of the masks that are like it.

    Careless workers err each in their own way, so they are left out even where no gold object has tested them.
    """
    masks = [field > 0 for field in fields]
    overlaps = np.eye(len(masks))
    for first, second in combinations(range(len(masks)), 2):
        union = int(np.count_nonzero(masks[first] | masks[second]))
        shared = np.count_nonzero(masks[first] & masks[second])
        overlaps[first, second] = overlaps[second, first] = shared / max(1, union)
    fits = np.array([[_share_fitted(mask, own) for own in prompts] for mask in masks])
    medoid = np.argmax((overlaps + CLICK_SAY * fits) @ confidences)
    return np.flatnonzero(overlaps[medoid] >= AGREEING)


def averaged(fields: Sequence[np.ndarray], confidences: np.ndarray) -> np.ndarray:
    """The workers' logits as one field that is above 0 on the object."""
    return np.average(np.clip(fields, -SUREST, SUREST), axis=0, weights=confidences).astype(np.float32)


def _share_fitted(mask: np.ndarray, prompt: Prompt) -> float:
    return float(np.mean(mask[prompt.cells(mask.shape)] == prompt.labels))
