"""A view: a window of a picture as a grid of patches, each described by the network and by its colours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.features.networks import VIEW_NETWORK
from indexer.features.vectors import unit
from indexer.media.picture import Picture
from search_api.appearances.boxes import centre, scaled, side
from search_api.values.regions import Box

CLOSE_PATCHES = 170  # in a close view, where the object is then about five patches across
SURROUNDINGS = 1.6  # a close view is wider and higher than the object by this many of its sides

# The network hardly tells a yellow shirt from a red one, so each patch also has a histogram of its colours in Lab.
LIGHTNESSES = np.array([15, 50, 85], np.float32)
TINTS = np.linspace(-0.8, 0.8, 5, dtype=np.float32)  # of tanh(a / 40) and tanh(b / 40), so pale colours differ too
COLOURS = len(LIGHTNESSES) * len(TINTS) ** 2
SAMPLES = 4  # pixels along each side of a patch that go into its histogram


@dataclass(frozen=True)
class View:
    """What was seen in one window."""

    window: Box  # in pixels of the original
    patches: np.ndarray  # (rows, columns, d) unit vectors
    colours: np.ndarray  # (rows, columns, COLOURS) unit vectors: the square roots of histograms
    whole: np.ndarray  # (d,) unit vector: the window as one

    def cover(self, box: Box) -> np.ndarray:
        """(rows, columns): the share of each patch that lies in a box."""
        rows, columns = self.patches.shape[:2]
        down = _cover(self.window.y, self.window.height, rows, box.y, box.height)
        across = _cover(self.window.x, self.window.width, columns, box.x, box.width)
        return np.outer(down, across).astype(np.float32)

    def clear_of(self, boxes: Sequence[Box], margin: float = 1.25) -> np.ndarray:
        """(rows, columns) bool: the patches outside all these boxes, even if each is enlarged by `margin`."""
        clear = np.ones(self.patches.shape[:2], bool)
        for box in boxes:
            clear &= self.cover(scaled(box, margin)) < 0.2
        return clear


def everything(picture: Picture) -> Box:
    """The box of the whole picture."""
    return Box(0, 0, picture.width, picture.height)


def cut(picture: Picture, window: Box) -> tuple[np.ndarray, Box]:
    """The pixels that a window touches, and the window that they fill exactly."""
    rows, columns = picture.pixels.shape[:2]
    across, down = columns / picture.width, rows / picture.height
    in_pixels = Box(window.x * across, window.y * down, window.width * across, window.height * down)
    ys, xs = in_pixels.window(columns, rows)
    exact = Box(xs.start / across, ys.start / down, (xs.stop - xs.start) / across, (ys.stop - ys.start) / down)
    return picture.pixels[ys, xs], exact


def look(picture: Picture, window: Box, patches: int) -> View:
    """One pass of the network over a window, as about this many patches."""
    pixels, window = cut(picture, window)
    (seen,) = VIEW_NETWORK.embed([np.ascontiguousarray(pixels)], patches)
    rows, columns = seen.patches.shape[:2]
    return View(window, unit(seen.patches), patch_colours(pixels, rows, columns), unit(seen.whole))


def look_closely(picture: Picture, box: Box) -> View:
    """A view of a box with its surroundings. At the picture's edge the window is pushed inwards."""
    margin = SURROUNDINGS * side(box)
    width, height = min(picture.width, box.width + margin), min(picture.height, box.height + margin)
    x, y = centre(box)
    left = min(max(0, x - width / 2), picture.width - width)
    top = min(max(0, y - height / 2), picture.height - height)
    return look(picture, Box(left, top, width, height), CLOSE_PATCHES)


def _cover(start: float, length: float, count: int, box_start: float, box_length: float) -> np.ndarray:
    edges = np.linspace(start, start + length, count + 1)
    return np.diff(edges.clip(box_start, box_start + box_length)) * count / length


def patch_colours(pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, COLOURS): the square root of the colour histogram of each cell of a grid."""
    step = max(1, math.floor(len(pixels) / (3 * SAMPLES * rows)))  # averaging every pixel of a large window is slow
    small = cv2.resize(pixels[::step, ::step], (columns * SAMPLES, rows * SAMPLES), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lab = lab.reshape(rows, SAMPLES, columns, SAMPLES, 3).swapaxes(1, 2).reshape(rows * columns, -1, 3)
    light = _soft_bins(lab[..., 0], LIGHTNESSES)
    red, yellow = (_soft_bins(np.tanh(lab[..., axis] / 40), TINTS) for axis in (1, 2))
    tints = (red[..., :, None] * yellow[..., None, :]).reshape(*red.shape[:2], -1)
    histograms = light.swapaxes(1, 2) @ tints / SAMPLES**2
    return np.sqrt(histograms).reshape(rows, columns, COLOURS)


def _soft_bins(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each value shared between the two centres that it lies between."""
    distances = np.abs(values.clip(centres[0], centres[-1])[..., None] - centres)
    return (1 - distances / (centres[1] - centres[0])).clip(0)
