"""The orientations of a keypoint, and its descriptor: 4×4 histograms of gradients in 8 directions.

The numbers are laid out as OpenCV's are, so the two match each other.
"""

import math
from typing import NamedTuple

import numpy as np

from indexer.features.sift.scale_space import BLUR, LAYER, Octave, X, Y
from indexer.kernels import bare_kernel, kernel, multiply_add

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
SIDE = SAMPLES + 2  # of the grid, since a gradient needs the samples around it
GRID_DOWN, GRID_ACROSS = np.indices((SIDE, SIDE), np.float32).reshape(2, -1) - np.float32((SIDE - 1) / 2)


class Workspace(NamedTuple):
    """What `_resample` works in, for each sample of the grid."""

    places: np.ndarray  # of the pixel above and to the left, in the flattened image
    shares: np.ndarray  # (2, n): how far the sample lies to the right of that pixel, and below it
    corners: np.ndarray  # (4, n): the four pixels around the sample


@kernel
def orientations(layers: Octave, extrema: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The peaks among the directions of the gradients around each extremum: whose they are, and their radians."""
    owners, angles, count = np.empty(4 * len(extrema), np.int64), np.empty(4 * len(extrema), np.float32), 0
    strengths, turns = np.empty((SAMPLES, SIDE), np.float32), np.empty((SAMPLES, SIDE), np.float32)
    work, patch, histogram = _workspace(), np.empty(SIDE**2, np.float32), np.empty(ANGLE_BINS + 4, np.float32)
    spacing = 6 * ANGLE_WINDOW / SAMPLES
    window = np.exp(-(((np.arange(SAMPLES) - (SAMPLES - 1) / 2) * spacing / ANGLE_WINDOW) ** 2) / 2)
    weights, smooth = np.outer(window, window).astype(np.float32), np.empty(ANGLE_BINS, np.float32)
    for owner, point in enumerate(extrema):
        _resample(layers[int(point[LAYER])], point, spacing, np.float32(0), work, patch)
        _gradients(patch, strengths.reshape(-1), turns.reshape(-1))
        histogram[:] = 0
        for row in range(SAMPLES):
            for column in range(SAMPLES):
                nearest = np.uint32(np.int32(turns[row, column] * np.float32(ANGLE_BINS) + np.float32(2.5)))
                histogram[nearest] += weights[row, column] * strengths[row, column]
        histogram[2] += histogram[ANGLE_BINS + 2]  # a whole turn is none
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
def describe(layers: Octave, extrema: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(n, 128) uint8: the descriptor of each extremum at its angle, which is clockwise."""
    descriptors = np.empty((len(extrema), CELLS * CELLS * DIRECTIONS), np.uint8)
    strengths, turns = np.empty((SAMPLES, SIDE), np.float32), np.empty((SAMPLES, SIDE), np.float32)
    work, patch = _workspace(), np.empty(SIDE**2, np.float32)
    votes = np.empty((DIRECTIONS, SAMPLES * SIDE), np.float32)
    bands, cells = np.empty(SAMPLES, np.float32), np.empty(descriptors.shape[1], np.float32)
    for number, point in enumerate(extrema):
        _resample(layers[int(point[LAYER])], point, SPACING, angles[number], work, patch)
        _gradients(patch, strengths.reshape(-1), turns.reshape(-1))
        _vote(strengths.reshape(-1), turns.reshape(-1), votes)
        _pool(votes, bands, cells)
        _quantise(cells, descriptors[number])
    return descriptors


@kernel
def _workspace() -> Workspace:
    count = SIDE**2
    return Workspace(np.empty(count, np.uint32), np.empty((2, count), np.float32), np.empty((4, count), np.float32))


@bare_kernel
def _resample(
    image: np.ndarray, point: np.ndarray, spacing: float, angle: np.float32, work: Workspace, patch: np.ndarray
) -> None:
    """Fill `patch` with the image on a turned grid around an extremum. What falls outside the image is NaN.

    Only the middle step fetches pixels one by one. The other two run in vector instructions.
    """
    cos, sin = np.float32(spacing * point[BLUR] * math.cos(angle)), np.float32(spacing * point[BLUR] * math.sin(angle))
    last_u, last_v, width = np.float32(image.shape[1] - 1), np.float32(image.shape[0] - 1), np.uint64(image.shape[1])
    x, y, zero, one = point[X], point[Y], np.float32(0), np.uint64(1)
    places, right_shares, lower_shares = work.places, work.shares[0], work.shares[1]
    for sample in range(len(places)):
        across, down = GRID_ACROSS[sample], GRID_DOWN[sample]
        u, v = x + cos * across - sin * down, y + sin * across + cos * down
        is_inside = (u >= zero) & (u < last_u) & (v >= zero) & (v < last_v)
        left, top = np.int32(u if is_inside else zero), np.int32(v if is_inside else zero)
        places[sample] = multiply_add(left, top, np.int32(width))
        right_shares[sample] = u - np.float32(left) if is_inside else np.float32(np.nan)
        lower_shares[sample] = v - np.float32(top)

    pixels, (upper_left, upper_right, lower_left, lower_right) = (
        image.flat,
        (work.corners[0], work.corners[1], work.corners[2], work.corners[3]),
    )
    for sample in range(len(places)):
        above = np.uint64(places[sample])
        upper_left[sample], upper_right[sample] = pixels[above], pixels[above + one]
        lower_left[sample], lower_right[sample] = pixels[above + width], pixels[above + width + one]

    for sample in range(len(places)):
        upper = upper_left[sample] + right_shares[sample] * (upper_right[sample] - upper_left[sample])
        lower = lower_left[sample] + right_shares[sample] * (lower_right[sample] - lower_left[sample])
        patch[sample] = upper + lower_shares[sample] * (lower - upper)


@bare_kernel
def _gradients(patch: np.ndarray, strengths: np.ndarray, turns: np.ndarray) -> None:
    """Each inner sample's gradient: its length, and its direction in anticlockwise turns from 0 to 1.

    They keep the patch's rows, so the last two of each row mean nothing."""
    zero = np.float32(0)
    left, right, above, below = patch[SIDE:], patch[SIDE + 2 :], patch[1:], patch[2 * SIDE + 1 :]
    for sample in range(SAMPLES * SIDE - 2):  # straight through the rows' ends, which makes one long loop
        across, up = right[sample] - left[sample], above[sample] - below[sample]
        length = np.sqrt(across * across + up * up)
        strengths[sample] = length if length > zero else zero
        turns[sample] = _turns(across, up) if length > zero else zero


@bare_kernel
def _turns(across: np.float32, up: np.float32) -> np.float32:
    """The arctangent in turns, to a thousandth of one, in a form that vector instructions can compute."""
    is_steep = abs(up) > abs(across)
    ratio = (abs(across) if is_steep else abs(up)) / (abs(up) if is_steep else abs(across))
    turns = ratio * (np.float32(1 / 8) + np.float32(0.273 / TURN) * (np.float32(1) - ratio))
    turns = np.float32(0.25) - turns if is_steep else turns
    turns = np.float32(0.5) - turns if across < 0 else turns
    return np.float32(1) - turns if up < 0 else turns


@bare_kernel
def _vote(strengths: np.ndarray, turns: np.ndarray, votes: np.ndarray) -> None:
    """Share each gradient between the two nearest of the DIRECTIONS. `votes` has a row of samples for each."""
    count, half = np.float32(DIRECTIONS), np.float32(DIRECTIONS / 2)
    for direction in range(DIRECTIONS):
        own = votes[direction]
        for sample in range(SAMPLES * SIDE - 2):
            distance = half - abs(half - abs(turns[sample] * count - np.float32(direction)))  # the shorter way round
            own[sample] = strengths[sample] * (np.float32(1) - distance) if distance < 1 else np.float32(0)


@bare_kernel
def _pool(votes: np.ndarray, bands: np.ndarray, cells: np.ndarray) -> None:
    """Sum the votes into bands of rows, and those into cells. Each reaches to the middles of its neighbours."""
    for direction in range(DIRECTIONS):
        for band in range(CELLS):
            for column in range(SAMPLES):
                total = np.float32(0)
                for row in range(band * STEP, (band + 2) * STEP):
                    total += POOLING[band, row] * votes[direction, np.uint64(row * SIDE + column)]
                bands[column] = total
            for cell in range(CELLS):
                total = np.float32(0)
                for column in range(cell * STEP, (cell + 2) * STEP):
                    total += POOLING[cell, column] * bands[column]
                cells[(band * CELLS + cell) * DIRECTIONS + direction] = total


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
