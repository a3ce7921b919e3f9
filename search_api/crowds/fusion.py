"""The thesis's probability map: superpixels painted with everyone's clicks, averaged over several partitions."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from search_api.segmentation.prompts import Prompt

SIDE = 384  # longer side of the map, in pixels
PARTITIONS = ((0.5, 40, 20), (0.8, 60, 30), (0.5, 100, 40), (0.8, 150, 50), (0.5, 250, 60), (0.8, 400, 100))
"""Felzenszwalb's blur, scale and least area, from fine to coarse."""
NEARNESS = 1000.0  # the width of the image counts as this much Lab colour, when an unclicked superpixel seeks its like
REACH = 0.6  # how far from a foreground click the object may go on, in units of the spread of those clicks


def partitions(pixels: np.ndarray) -> list[np.ndarray]:
    """Each partition's superpixel labels, (rows, columns)."""
    return [cv2.ximgproc.segmentation.createGraphSegmentation(*each).processImage(pixels) for each in PARTITIONS]


def probability_map(
    pixels: np.ndarray, layers: list[np.ndarray], prompt: Prompt, confidences: np.ndarray
) -> np.ndarray:
    """(rows, columns) chances of being the object. A click on it counts as its confidence c, and one off it as 1 − c.

    A superpixel is the mean of its clicks. One without any is 0 if it lies outside the box or far from every
    foreground click, and otherwise takes after the nearest, in colour and place, of those that have a value.
    """
    votes = np.where(prompt.labels, confidences, 1 - confidences)
    planes = [
        *np.moveaxis(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab), 2, 0),
        *np.indices(pixels.shape[:2]) * (NEARNESS / max(pixels.shape[:2])),
    ]
    unclicked = np.ones(pixels.shape[:2], bool)
    rows, columns = (places[prompt.labels] for places in prompt.cells(unclicked.shape))
    unclicked[rows, columns] = False
    reach = REACH * max(rows.std() + columns.std(), max(unclicked.shape) / 20)
    far = (ndimage.distance_transform_edt(unclicked) > reach) | ~prompt.window(unclicked.shape)
    total = np.zeros(pixels.shape[:2], np.float32)
    for labels in layers:
        areas = np.bincount(labels.ravel())
        looks = np.column_stack([np.bincount(labels.ravel(), plane.ravel()) / areas for plane in planes])
        clicked = labels[prompt.cells(labels.shape)]
        counts, sums = np.bincount(clicked, minlength=len(areas)), np.bincount(clicked, votes, len(areas))
        known = np.flatnonzero((counts > 0) | (np.bincount(labels[far], minlength=len(areas)) > areas / 2))
        values = sums[known] / np.maximum(counts[known], 1)
        total += values[KDTree(looks[known]).query(looks)[1]][labels]
    return total / len(layers)


def thresholded(chances: np.ndarray, threshold: float) -> np.ndarray:
    """A field that is above 0 where the chance is above the threshold, and in any hole of that."""
    mask = chances > threshold
    return np.where(ndimage.binary_fill_holes(mask) & ~mask, 1, chances) - np.float32(threshold)
