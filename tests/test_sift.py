"""The SIFT kernels against plain NumPy, and the whole detector against OpenCV's."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from indexer.features import sift
from indexer.features.sift import descriptors, scale_space
from indexer.features.sift.blur import REACH, blurred
from indexer.features.sift.scale_space import BLUR, BORDER, LAYER, LAYERS, RESPONSE, X, Y
from indexer.media.tiles import MAX_TILES, TILE_PIXELS, tile_grid, working_side
from tests.helpers import photo


def octave(seed):
    noise = np.random.default_rng(seed).uniform(0, 255, (9, 12)).astype(np.float32)
    return next(scale_space.octaves(cv2.resize(noise, (72, 54), interpolation=cv2.INTER_CUBIC), 0.5))


def plain_extrema(layers):
    differences, found = np.diff(layers, axis=0), []
    is_extreme = (differences == ndimage.maximum_filter(differences, 3)) & (differences > 0)
    is_extreme |= (differences == ndimage.minimum_filter(differences, 3)) & (differences < 0)
    is_extreme &= np.abs(differences) >= 0.5 * 255 * scale_space.CONTRAST / LAYERS
    low, high = np.array([1, BORDER, BORDER]), np.array(differences.shape) - [1, BORDER, BORDER]
    for place in np.argwhere(is_extreme):
        for _ in range(scale_space.MAX_STEPS):
            if (place < low).any() or (place >= high).any():
                break
            cube = differences[tuple(slice(at - 1, at + 2) for at in place)].astype(float) / 255
            slopes = np.array(np.gradient(cube))
            hessian = np.array([np.gradient(own) for own in slopes])[..., 1, 1, 1]
            hessian[np.diag_indices(3)] = [np.diff(own, 2)[0] for own in (cube[:, 1, 1], cube[1, :, 1], cube[1, 1])]
            step = -np.linalg.solve(hessian, slopes[:, 1, 1, 1])
            if np.abs(step).max() < 0.5:
                response, flat = abs(cube[1, 1, 1] + slopes[:, 1, 1, 1] @ step / 2), hessian[1:, 1:]
                if response * LAYERS >= scale_space.CONTRAST and 10 * np.trace(flat) ** 2 < 121 * np.linalg.det(flat):
                    s, y, x = place + step
                    found.append((x, y, place[0], 1.6 * 2 ** (s / LAYERS), response))
                break
            place = place + step.round().astype(int)
    return np.array(found)


def plain_gradients(layers, point, spacing, angle):
    steps = (np.arange(descriptors.SAMPLES + 2) - (descriptors.SAMPLES + 1) / 2) * spacing * point[BLUR]
    grid = (steps + 1j * steps[:, None]) * np.exp(1j * angle) + point[X] + 1j * point[Y]
    patch = ndimage.map_coordinates(layers[int(point[LAYER])], [grid.imag, grid.real], order=1, cval=np.nan)
    gradients = np.nan_to_num(patch[1:-1, 2:] - patch[1:-1, :-2] + 1j * (patch[:-2, 1:-1] - patch[2:, 1:-1]))
    gradients[np.isnan(patch[1:-1, 2:] + patch[1:-1, :-2] + patch[:-2, 1:-1] + patch[2:, 1:-1])] = 0
    return np.abs(gradients), np.angle(gradients) / (2 * np.pi) % 1


@given(st.integers(1, 150), st.integers(1, 150), st.floats(0.5, 3.2))
def test_blur(rows, columns, sigma):
    image = np.random.default_rng(rows).uniform(0, 255, (rows, columns)).astype(np.float32)
    expected = ndimage.gaussian_filter(image, sigma, mode="mirror", radius=math.ceil(REACH * sigma))
    np.testing.assert_allclose(blurred(image, sigma), expected, atol=1e-3)


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_extrema(seed):
    layers = octave(seed)
    found, expected = scale_space.extrema(layers), plain_extrema(layers)
    assert len(found) == len(expected) > 3
    np.testing.assert_allclose(*(own[np.argsort(own[:, RESPONSE])] for own in (found, expected)), atol=2e-3)


@settings(max_examples=5)
@given(st.integers(0, 2**32 - 1))
def test_orientations_and_descriptors(seed):
    points = scale_space.extrema(layers := octave(seed))
    owners, angles = descriptors.orientations(layers, points)
    for point, angle, found in zip(
        points[owners], angles, descriptors.describe(layers, points[owners], angles), strict=True
    ):
        strengths, turns = plain_gradients(layers, point, 0.45, 0)
        window = np.exp(-(((np.arange(20) - 9.5) * 0.3) ** 2) / 2)
        histogram = np.bincount(
            (turns * 36 + 0.5).astype(int).ravel() % 36, (strengths * np.outer(window, window)).ravel(), 36
        )
        histogram = ndimage.convolve1d(histogram, [1, 4, 6, 4, 1], mode="wrap")
        assert histogram[round(-angle / (2 * np.pi) * 36) % 36] > 0.75 * histogram.max()

        strengths, turns = plain_gradients(layers, point, descriptors.SPACING, angle)
        shares = (1 - np.abs((turns[..., None] * 8 - np.arange(8) + 4) % 8 - 4)).clip(0)
        cells = np.einsum("ar,bc,rc,rcd->abd", descriptors.POOLING, descriptors.POOLING, strengths, shares).ravel()
        cells = cells.clip(max=0.2 * np.linalg.norm(cells))
        np.testing.assert_allclose(found, (512 * cells / np.linalg.norm(cells)).clip(max=255), atol=2)


@pytest.mark.parametrize("name", ["astronaut", "brick"])
def test_it_finds_what_opencv_finds(name):
    ours, detector = sift.detect(photo(name)), cv2.SIFT.create(0, 3, scale_space.CONTRAST, 10, 1.6, cv2.CV_8U, True)
    points, described = detector.detectAndCompute(cv2.cvtColor(photo(name), cv2.COLOR_RGB2GRAY), None)
    theirs = np.array([(point.pt[0] + 0.5, point.pt[1] + 0.5, point.size) for point in points])
    cosines = sift.root_sift(ours.descriptors) @ sift.root_sift(described).T
    is_same = (np.abs(ours.geometry[:, :3] - theirs[cosines.argmax(axis=1)]) < 0.3).all(axis=1)
    assert len(ours) == pytest.approx(len(theirs), rel=0.1) and is_same.mean() > 0.85
    assert np.median(cosines.max(axis=1)) > 0.99


@pytest.mark.parametrize("shape", [(1, 1), (2, 9000), (11, 11), (300, 300)])
def test_a_blank_image_has_no_keypoints(shape):
    assert len(sift.detect(np.full((*shape, 3), 90, np.uint8))) == 0


@given(st.integers(1, 30_000), st.integers(1, 8000))
def test_the_work_on_a_frame_is_bounded(width, height):
    scale = working_side(width, height) / max(width, height)
    columns, rows = tile_grid(max(1, round(width * scale)), max(1, round(height * scale)))
    assert scale <= 1 and columns * rows <= MAX_TILES
    assert width * height * scale**2 <= 1.2 * columns * rows * TILE_PIXELS


@pytest.mark.parametrize(
    ("size", "side", "grid"),
    [
        ((1920, 1080), 1920, (1, 1)),
        ((4000, 3000), 1663, (1, 1)),
        ((6400, 480), 6400, (9, 1)),
        ((8000, 6000), 3326, (2, 2)),
    ],
)
def test_hd_is_seen_as_it_is_and_what_is_long_or_very_large_is_tiled(size, side, grid):
    assert working_side(*size) == side and tile_grid(side, side * size[1] // size[0]) == grid
