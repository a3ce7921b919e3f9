"""The thesis's four ways to show a network one object of an image."""

from typing import Literal

import cv2
import numpy as np

from indexer.media.picture import resized

Masking = Literal["box", "square", "zeros", "blur"]

VIEW = 112  # pixels a side: a quarter of the usual input's cost, since a frame has twenty views
BLUR = 0.05  # the Gaussian's deviation, as a share of the view's side
GREY = (124, 116, 104)  # what the networks see as zero


def extent(mask: np.ndarray) -> np.ndarray:
    """(2, 2): where the object of a bool mask starts and ends, in rows and then in columns."""
    return np.array([np.flatnonzero(mask.any(axis=1 - axis))[[0, -1]] + (0, 1) for axis in (0, 1)])


def view(pixels: np.ndarray, mask: np.ndarray, masking: Masking, padding: float) -> np.ndarray:
    """(VIEW, VIEW, 3). The bool `mask` covers the whole image, at any resolution.

    `box` stretches the object's box. The others take the square around it, grown on each side by `padding` of its
    side; `zeros` and `blur` then blank or blur what is not the object.
    """
    edges = extent(mask) * (np.array(pixels.shape[:2]) / mask.shape)[:, None]  # rows, then columns
    if masking != "box":
        edges = edges.mean(axis=1, keepdims=True) + np.diff(edges).max() * (0.5 + padding) * np.array([-1, 1])
    seen = _cut(pixels, edges, GREY)
    if masking in ("box", "square"):
        return seen
    inside = _cut(mask.astype(np.uint8) * 255, edges * (np.array(mask.shape) / pixels.shape[:2])[:, None], (0,)) > 127
    rest = np.array(GREY, np.uint8) if masking == "zeros" else cv2.GaussianBlur(seen, (0, 0), BLUR * VIEW)
    return np.where(inside[:, :, None], seen, rest)


def _cut(pixels: np.ndarray, edges: np.ndarray, beyond: tuple[int, ...]) -> np.ndarray:
    """The part between `edges` at the size of a view, and the colour `beyond` where that overhangs the image."""
    start, length = edges[:, :1], np.diff(edges)
    low, high = np.floor(edges[:, 0]).clip(0).astype(int), np.ceil(edges[:, 1]).clip(max=pixels.shape[:2]).astype(int)
    placed = ((np.column_stack([low, high]) - start) / length * VIEW).round().clip(0, VIEW).astype(int)
    (top, bottom), (left, right) = placed
    seen = np.full((VIEW, VIEW, *pixels.shape[2:]), beyond, np.uint8)
    if top < bottom and left < right:
        seen[top:bottom, left:right] = resized(pixels[low[0] : high[0], low[1] : high[1]], (right - left, bottom - top))
    return seen
