import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from indexer.encoding import payload
from indexer.features.parts import TILE_PARTS, Parts
from indexer.features.sift import TILE_KEYPOINTS, detect
from indexer.features.vectors import REGIONS, pool_regions, unit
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
