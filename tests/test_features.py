import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.encoding import payload
from indexer.features.parts import TILE_PARTS, Parts
from indexer.features.sift import TILE_KEYPOINTS, Keypoints, detect, root_sift
from indexer.features.vectors import REGIONS, pool_regions, unit
from indexer.media.picture import resized
from tests.helpers import photo


@given(st.integers(1, 12), st.integers(1, 12))
def test_regions_are_area_means(rows, columns):
    patches = np.random.default_rng(rows).random((rows, columns, 1), np.float32)
    fine = np.kron(patches[:, :, 0], np.ones((60, 60)))
    spans = (
        (np.hstack([REGIONS[:, :2], REGIONS[:, :2] + REGIONS[:, 2:]]) * ((60 * columns, 60 * rows) * 2))
        .round()
        .astype(int)
    )
    np.testing.assert_allclose(pool_regions(patches)[:, 0], [fine[y:v, x:u].mean() for x, y, u, v in spans], atol=1e-4)


def test_a_mask_is_applied_before_the_strongest_keypoints_are_chosen():
    pixels = photo("gravel", (700, 700)).copy()
    pixels[:200, :200] = 100 + pixels[:200, :200] // 3
    inside = np.zeros((700, 700), bool)
    inside[10:190, 10:190] = True
    everywhere, masked = detect(pixels), detect(pixels, inside)
    assert len(everywhere) == TILE_KEYPOINTS and len(masked) > 50 and masked.geometry[:, :2].max() < 191


def test_negative_keypoints_are_those_of_the_negative():
    ours, theirs = detect(photo("camera")).with_negatives().select(np.s_[1::2]), detect(255 - photo("camera"))
    distances = np.abs(ours.descriptors[:, None].astype(int) - theirs.descriptors).sum(axis=2)
    turns = ours.geometry[:, 3] - theirs.geometry[distances.argmin(axis=1), 3]
    assert np.quantile(distances.min(axis=1), 0.9) < 20 and np.quantile(np.cos(turns), 0.1) > 0.999


@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([0, 0.5]))
def test_an_odd_patch_keeps_a_part_of_its_own_also_when_stored(rows, columns, grain):
    random = np.random.default_rng(rows * columns)
    patches = (random.standard_normal(384) + grain * random.standard_normal((rows, columns, 384))).astype("f4")
    patches[-1, 0] = random.standard_normal(384)
    parts = Parts.from_arrays(Parts.of(patches).to_arrays())
    own = parts.labels[-1, 0]
    assert len(parts.vectors) <= TILE_PARTS and (parts.labels == own).sum() == 1
    assert parts.vectors[own] @ unit(patches[-1, 0]) > 0.99


def test_polar_payloads_keep_the_token_and_the_position():
    keypoints = detect(photo("coffee"))
    tokens = np.linspace((0, 255), (1023, 0), len(keypoints)).T.astype(np.int32)
    blob = payload.pack(keypoints, *tokens, np.zeros((len(keypoints), 2)))
    *kept, positions = payload.unpack(np.frombuffer(blob, payload.RECORD)[1:])
    assert (kept == tokens).all()
    np.testing.assert_allclose(positions * (keypoints.width, keypoints.height), keypoints.geometry[:, :2], atol=0.05)


def test_stored_keypoints_match_those_that_were_found():
    found = detect(photo("coffee"))
    stored = Keypoints.from_arrays(found.to_arrays())
    assert (root_sift(found.descriptors) * root_sift(stored.descriptors)).sum(axis=1).min() > 0.98


@given(st.integers(8, 400), st.integers(8, 400), st.integers(2, 100), st.integers(2, 100))
def test_resizing_keeps_a_slope_in_place(width, height, new_width, new_height):
    def slope(columns, rows):
        return 120 * np.add.outer((np.arange(rows) + 0.5) / rows, (np.arange(columns) + 0.5) / columns)

    ours = resized(slope(width, height).round().astype(np.uint8), (new_width, new_height))
    assert np.abs(ours - slope(new_width, new_height)).max() <= 2 + 60 / width + 60 / height


@pytest.mark.parametrize("side", [100, 77, 45, 20, 7])
def test_fine_stripes_become_grey_when_reduced(side):
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    assert np.abs(resized(stripes, (side, side)) - 127.5).mean() < 5
