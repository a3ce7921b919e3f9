"""The orientations of a keypoint, and its descriptor: 4×4 histograms of gradients in 8 directions.

The numbers are laid out as OpenCV's are, so the two match each other.
"""

import math

import numpy as np

from indexer.features.sift.scale_space import BLUR, LAYER, X, Y
from indexer.kernels import bare_kernel, kernel

TURN = 2 * math.pi
ANGLE_BINS, ANGLE_WINDOW, SECOND_PEAK = 36, 1.5, 0.8  # the window is in blurs; a peak of this share is a keypoint too
CELLS, CELL_WIDTH, DIRECTIONS = 4, 3.0, 8  # along each side; in blurs
CLIP = 0.2  # of a unit descriptor's components, so that one hard edge does not rule it

# A keypoint's surroundings are resampled on a grid that turns with it. Its layer is so blurred that these few samples
# miss nothing, and all keypoints can then share one table of weights.
STEP = 4  # samples from one cell to the next
SAMPLES = (CELLS + 1) * STEP  # along each side, since neighbouring cells overlap
SPACING = CELL_WIDTH / STEP  # in blurs
_places = (np.arange(SAMPLES) - (SAMPLES - 1) / 2) * SPACING / CELL_WIDTH  # in cells from the middle
_nearness = 1 - np.abs(_places - (np.arange(CELLS)[:, None] - (CELLS - 1) / 2))
POOLING = (_nearness.clip(0) * np.exp(-2 * _places**2 / CELLS**2)).astype(np.float32)  # (CELLS, SAMPLES)


@kernel
def orientations(layers: np.ndarray, extrema: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The peaks among the directions of the gradients around each extremum: whose they are, and their radians."""
    owners, angles, count = np.empty(4 * len(extrema), np.int64), np.empty(4 * len(extrema), np.float32), 0
    strengths, turns = np.empty(SAMPLES**2, np.float32), np.empty(SAMPLES**2, np.float32)
    patch, histogram = np.empty((SAMPLES + 2, SAMPLES + 2), np.float32), np.empty(ANGLE_BINS + 4, np.float32)
    spacing = 6 * ANGLE_WINDOW / SAMPLES
    window = np.exp(-(((np.arange(SAMPLES) - (SAMPLES - 1) / 2) * spacing / ANGLE_WINDOW) ** 2) / 2)
    weights, smooth = np.outer(window, window).astype(np.float32).ravel(), np.empty(ANGLE_BINS, np.float32)
    for owner, point in enumerate(extrema):
        _resample(layers[int(point[LAYER])], point[X], point[Y], spacing * point[BLUR], 0.0, patch)
        _gradients(patch, strengths, turns)
        histogram[:] = 0
        for sample in range(SAMPLES**2):
            histogram[2 + np.uint32(turns[sample] * ANGLE_BINS + 0.5) % ANGLE_BINS] += (
                weights[sample] * strengths[sample]
            )
        for place in range(2):  # it is a circle
            histogram[place], histogram[ANGLE_BINS + 2 + place] = histogram[ANGLE_BINS + place], histogram[2 + place]
        for place in range(ANGLE_BINS):
            near, far = histogram[place + 1] + histogram[place + 3], histogram[place] + histogram[place + 4]
            smooth[place] = 6 * histogram[place + 2] + 4 * near + far
        high = SECOND_PEAK * smooth.max()
        for place in range(ANGLE_BINS):
            before, peak, after = smooth[place - 1], smooth[place], smooth[(place + 1) % ANGLE_BINS]
            if peak > before and peak > after and peak >= high and count < len(owners):
                between = place + (before - after) / (2 * (before - 2 * peak + after))
                owners[count], angles[count] = owner, (-between / ANGLE_BINS % 1) * TURN
                count += 1
    return owners[:count], angles[:count]


@kernel
def describe(layers: np.ndarray, extrema: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(n, 128) uint8: the descriptor of each extremum at its angle, which is clockwise."""
    descriptors = np.empty((len(extrema), CELLS * CELLS * DIRECTIONS), np.uint8)
    strengths, turns = np.empty(SAMPLES**2, np.float32), np.empty(SAMPLES**2, np.float32)
    patch, votes = (
        np.empty((SAMPLES + 2, SAMPLES + 2), np.float32),
        np.empty((SAMPLES, SAMPLES * DIRECTIONS), np.float32),
    )
    bands, cells = np.empty((CELLS, SAMPLES * DIRECTIONS), np.float32), np.empty(descriptors.shape[1], np.float32)
    for number, point in enumerate(extrema):
        _resample(layers[int(point[LAYER])], point[X], point[Y], SPACING * point[BLUR], angles[number], patch)
        _gradients(patch, strengths, turns)
        _vote(strengths, turns, votes.reshape(-1))
        _pool(votes, POOLING, bands, cells)
        _quantise(cells, descriptors[number])
    return descriptors


@bare_kernel
def _resample(image: np.ndarray, x: float, y: float, spacing: float, angle: float, patch: np.ndarray) -> None:
    """Fill `patch` with the image on a turned grid around a point. What falls outside the image is NaN."""
    cos, sin = np.float32(spacing * math.cos(angle)), np.float32(spacing * math.sin(angle))
    middle, one = np.float32((len(patch) - 1) / 2), np.uint64(1)
    last_u, last_v = np.float32(image.shape[1] - 1), np.float32(image.shape[0] - 1)
    for row in range(len(patch)):
        down = np.float32(row) - middle
        for column in range(len(patch)):
            across = np.float32(column) - middle
            u, v = np.float32(x) + cos * across - sin * down, np.float32(y) + sin * across + cos * down
            patch[row, column] = np.nan
            if 0 <= u < last_u and 0 <= v < last_v:
                left, top = np.uint64(np.int32(u)), np.uint64(np.int32(v))
                right_share, lower_share = u - np.float32(np.int32(u)), v - np.float32(np.int32(v))
                upper = image[top, left] + right_share * (image[top, left + one] - image[top, left])
                lower = image[top + one, left] + right_share * (image[top + one, left + one] - image[top + one, left])
                patch[row, column] = upper + lower_share * (lower - upper)


@bare_kernel
def _gradients(patch: np.ndarray, strengths: np.ndarray, turns: np.ndarray) -> None:
    """Each inner sample's gradient: its length, and its direction in anticlockwise turns from 0 to 1."""
    for row in range(SAMPLES):
        for column in range(SAMPLES):
            strengths[row * SAMPLES + column] = patch[row + 1, column + 2] - patch[row + 1, column]
            turns[row * SAMPLES + column] = patch[row, column + 1] - patch[row + 2, column + 1]
    zero = np.float32(0)
    for sample in range(SAMPLES**2):
        across, up = strengths[sample], turns[sample]
        length = np.sqrt(across * across + up * up)
        strengths[sample] = length if length > zero else zero
        turns[sample] = _turns(across, up) if length > zero else zero


@bare_kernel
def _turns(across: np.float32, up: np.float32) -> np.float32:
    """The arctangent in turns, to a thousandth of one, in a form that vector instructions can compute."""
    is_steep = abs(up) > abs(across)
    ratio = abs(across) / abs(up) if is_steep else abs(up) / abs(across)
    turns = ratio * (np.float32(1 / 8) + np.float32(0.273 / TURN) * (np.float32(1) - ratio))
    turns = np.float32(0.25) - turns if is_steep else turns
    turns = np.float32(0.5) - turns if across < 0 else turns
    return np.float32(1) - turns if up < 0 else turns


@bare_kernel
def _vote(strengths: np.ndarray, turns: np.ndarray, votes: np.ndarray) -> None:
    """Share each gradient between the two nearest of the DIRECTIONS."""
    votes[:] = 0
    for sample in range(SAMPLES**2):
        direction = turns[sample] * np.float32(DIRECTIONS)
        first = np.int32(direction)
        passed_on = strengths[sample] * (direction - np.float32(first))
        votes[np.uint64(sample * DIRECTIONS + (first & (DIRECTIONS - 1)))] = strengths[sample] - passed_on
        votes[np.uint64(sample * DIRECTIONS + ((first + 1) & (DIRECTIONS - 1)))] = passed_on


@bare_kernel
def _pool(votes: np.ndarray, pooling: np.ndarray, bands: np.ndarray, cells: np.ndarray) -> None:
    """Sum the votes into bands of rows, and those into cells. Each reaches to the middles of its neighbours."""
    bands[:], cells[:] = 0, 0
    for band in range(CELLS):
        sums = bands[band]
        for row in range(band * STEP, (band + 2) * STEP):
            weight, own = pooling[band, row], votes[row]
            for place in range(SAMPLES * DIRECTIONS):
                sums[place] += weight * own[place]
        for cell in range(CELLS):
            histogram = cells[(band * CELLS + cell) * DIRECTIONS :]
            for column in range(cell * STEP, (cell + 2) * STEP):
                weight, own = pooling[cell, column], sums[column * DIRECTIONS :]
                for direction in range(DIRECTIONS):
                    histogram[direction] += weight * own[direction]


@bare_kernel
def _quantise(cells: np.ndarray, descriptor: np.ndarray) -> None:
    ceiling = np.float32(CLIP) * _length(cells)
    for place in range(len(cells)):
        cells[place] = min(cells[place], ceiling)
    scale = np.float32(512) / max(_length(cells), np.float32(1e-6))
    for place in range(len(cells)):
        descriptor[place] = min(np.int32(255), np.int32(cells[place] * scale + np.float32(0.5)))


@bare_kernel
def _length(values: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(values)):
        total += values[place] * values[place]
    return np.sqrt(total)
