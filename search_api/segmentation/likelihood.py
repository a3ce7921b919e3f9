"""How well a mask explains a prompt: people tend to click in the middle of what is wrong, and to draw tight boxes."""

import cv2
import numpy as np

from search_api.segmentation.prompts import Prompt
from search_api.values.regions import Box, bounds


def centrality(masks: np.ndarray, shown: np.ndarray, prompt: Prompt) -> np.ndarray:
    """If each of (masks, rows, columns) were the object: how deep in the error of `shown` the last click lies.

    1 is the deepest point of any error, and about 0 is its edge or outside it. The cells must be about square.
    """
    rows, columns = prompt.cells(shown.shape)
    missed, extra = _depths(masks & ~shown), _depths(shown & ~masks)
    depths = (missed if prompt.clicks[-1].foreground else extra)[:, rows[-1], columns[-1]]
    return (depths + 0.5) / (np.maximum(missed.max(axis=(1, 2)), extra.max(axis=(1, 2))) + 0.5)


def _depths(masks: np.ndarray) -> np.ndarray:
    """Each cell's distance from the outside of its mask. The masks are framed and stacked, to be done in one call."""
    framed = np.zeros((len(masks), masks.shape[1] + 2, masks.shape[2] + 2), np.uint8)
    framed[:, 1:-1, 1:-1] = masks
    depths = cv2.distanceTransform(framed.reshape(-1, framed.shape[2]), cv2.DIST_L2, 3)
    return depths.reshape(framed.shape)[:, 1:-1, 1:-1]


def box_fit(masks: np.ndarray, prompt: Prompt) -> np.ndarray:
    """The Jaccard index of each mask's own box with the user's."""
    boxes = np.array([bounds(mask) or Box(0, 0, 0, 0) for mask in masks])
    return box_overlaps(boxes / np.tile(masks.shape[:0:-1], 2), prompt)


def box_overlaps(boxes: np.ndarray, prompt: Prompt) -> np.ndarray:
    """The Jaccard index of the user's box with each of (boxes, 4), given in fractions of the width and height."""
    low, high = prompt.corners
    shared = (np.minimum(boxes[:, :2] + boxes[:, 2:], high) - np.maximum(boxes[:, :2], low)).clip(0).prod(axis=1)
    return shared / (boxes[:, 2:].prod(axis=1) + (high - low).prod() - shared)
