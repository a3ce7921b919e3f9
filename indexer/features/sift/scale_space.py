"""Lowe's scale space: ever more blurred copies of an image, and the extrema of their differences."""

import math
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from indexer.features.sift.blur import blurred
from indexer.kernels import bare_kernel, kernel

LAYERS = 3  # in which extrema are sought, for each doubling of the blur
SIGMA = 1.6  # the blur of an octave's first layer, in its own pixels
CONTRAST = 0.03  # under Lowe's 0.04, so that dull frames still have keypoints
EDGE_RATIO = 10.0  # of the two curvatures. An extremum that is more drawn out lies on an edge, and cannot be placed
BORDER = 5  # pixels in which nothing is sought
MAX_STEPS = 5  # that an extremum may move while it is placed between pixels

# The columns of an extremum, all in the terms of its octave
X, Y, LAYER, BLUR, RESPONSE = range(5)

Octave = tuple[np.ndarray, ...]  # LAYERS + 3 float32 images. As one array they would be too large for the heap to reuse


def octaves(grey: np.ndarray, blur: float) -> Iterator[Octave]:
    """The layers of each octave of a float32 image that has this `blur` already."""
    blurs = SIGMA * 2 ** (np.arange(LAYERS + 3) / LAYERS)
    first = blurred(grey, math.sqrt(SIGMA**2 - blur**2))
    while min(first.shape) > 2 * BORDER:
        layers = tuple(accumulate(np.sqrt(np.diff(blurs**2)), blurred, initial=first))
        yield layers
        first = np.ascontiguousarray(layers[LAYERS][::2, ::2])


@kernel
def extrema(layers: Octave) -> np.ndarray:
    """(n, 5) float32: the extrema of the differences of Gaussians in one octave, from the top down.

    The differences are never stored whole. Only three rows of each are held, which stay in the processor's cache.
    """
    rows, columns = layers[0].shape
    recent = np.zeros((LAYERS + 2, 3, columns), np.float32)
    highest, lowest = np.empty((LAYERS + 2, columns), np.float32), np.empty((LAYERS + 2, columns), np.float32)
    eights = np.zeros(columns // 8 + 1, np.uint64)  # marks are rare, so they are looked at eight at a time
    marks, found, count = eights.view(np.bool_), np.empty((rows * columns // 16 + 1, 5), np.float32), 0
    for row in range(BORDER - 1, rows - BORDER + 1):
        for layer in range(LAYERS + 2):
            _subtract(layers[layer + 1][row], layers[layer][row], recent[layer, row % 3])
            _bounds(recent[layer], highest[layer], lowest[layer])
        if row <= BORDER:
            continue
        for layer in range(1, LAYERS + 1):
            _mark(recent[layer, (row - 1) % 3], highest, lowest, layer, marks)
            for eight in range(len(eights)):
                if eights[eight]:
                    for column in range(max(BORDER, 8 * eight), min(columns - BORDER, 8 * eight + 8)):
                        if marks[column] and count < len(found):
                            count += _placed(layers, layer, row - 1, column, found[count])
    return found[:count].copy()


@bare_kernel
def _subtract(first: np.ndarray, second: np.ndarray, result: np.ndarray) -> None:
    for column in range(len(result)):
        result[column] = first[column] - second[column]


@bare_kernel
def _bounds(rows: np.ndarray, highest: np.ndarray, lowest: np.ndarray) -> None:
    first, second, third = rows[0], rows[1], rows[2]
    for column in range(len(highest)):
        highest[column] = _larger(_larger(first[column], second[column]), third[column])
        lowest[column] = _smaller(_smaller(first[column], second[column]), third[column])


@bare_kernel
def _mark(values: np.ndarray, highest: np.ndarray, lowest: np.ndarray, layer: int, marks: np.ndarray) -> None:
    """Mark the values that are not faint, and are the highest or lowest among their 26 neighbours."""
    faint, one = np.float32(0.5 * 255 * CONTRAST / LAYERS), np.uint64(1)
    high_below, high, high_above = highest[layer - 1], highest[layer], highest[layer + 1]
    low_below, low, low_above = lowest[layer - 1], lowest[layer], lowest[layer + 1]
    for column in range(one, np.uint64(len(values) - 1)):  # unsigned indices spare numba's test for negative ones
        top, bottom = faint, -faint
        for near in (column - one, column, column + one):
            top = _larger(_larger(top, high[near]), _larger(high_below[near], high_above[near]))
            bottom = _smaller(_smaller(bottom, low[near]), _smaller(low_below[near], low_above[near]))
        marks[column] = (values[column] >= top) | (values[column] <= bottom)


@bare_kernel
def _larger(first: np.float32, second: np.float32) -> np.float32:
    """Unlike `max`, it need not look out for NaN, and so is one instruction."""
    return first if first > second else second


@bare_kernel
def _smaller(first: np.float32, second: np.float32) -> np.float32:
    return first if first < second else second


@bare_kernel
def _difference(layers: Octave, layer: int, row: int, column: int) -> float:
    return np.float64(layers[layer + 1][row, column] - layers[layer][row, column]) / 255


@bare_kernel
def _placed(layers: Octave, s: int, y: int, x: int, result: np.ndarray) -> bool:
    """Place an extremum between pixels and layers by Newton's method. False if it is faint, or lies on an edge."""
    rows, columns = layers[0].shape
    for _ in range(MAX_STEPS):
        value = _difference(layers, s, y, x)
        left, right = _difference(layers, s, y, x - 1), _difference(layers, s, y, x + 1)
        up, down = _difference(layers, s, y - 1, x), _difference(layers, s, y + 1, x)
        finer, coarser = _difference(layers, s - 1, y, x), _difference(layers, s + 1, y, x)
        gx, gy, gs = (right - left) / 2, (down - up) / 2, (coarser - finer) / 2
        xx, yy, ss = left + right - 2 * value, up + down - 2 * value, finer + coarser - 2 * value
        xy = xs = ys = 0.0
        for a in (-1, 1):
            for b in (-1, 1):
                xy += a * b * _difference(layers, s, y + a, x + b) / 4
                xs += a * b * _difference(layers, s + a, y, x + b) / 4
                ys += a * b * _difference(layers, s + a, y + b, x) / 4

        cxx, cxy, cxs = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy  # the cofactors of the Hessian
        cyy, cys, css = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
        determinant = xx * cxx + xy * cxy + xs * cxs
        dx = -(cxx * gx + cxy * gy + cxs * gs) / determinant
        dy = -(cxy * gx + cyy * gy + cys * gs) / determinant
        ds = -(cxs * gx + cys * gy + css * gs) / determinant
        if not abs(dx) + abs(dy) + abs(ds) < 1e6:  # also when the Hessian is singular
            return False
        if max(abs(dx), abs(dy), abs(ds)) < 0.5:
            response = abs(value + (gx * dx + gy * dy + gs * ds) / 2)
            result[X], result[Y], result[LAYER] = x + dx, y + dy, s
            result[BLUR], result[RESPONSE] = SIGMA * 2 ** ((s + ds) / LAYERS), response
            is_round = (xx + yy) ** 2 * EDGE_RATIO < (EDGE_RATIO + 1) ** 2 * css
            return is_round and response * LAYERS >= CONTRAST
        x, y, s = x + round(dx), y + round(dy), s + round(ds)
        if not (1 <= s <= LAYERS and BORDER <= y < rows - BORDER and BORDER <= x < columns - BORDER):
            return False
    return False
