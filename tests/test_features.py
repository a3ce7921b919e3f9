import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import Dinov2Model

from indexer.encoding import payload
from indexer.errors import Unavailable
from indexer.features.networks import device, dinov2
from indexer.features.networks.hub import Model
from indexer.features.parts import PARTS, Parts
from indexer.features.sift import MAX_KEYPOINTS, detect
from indexer.features.vectors import REGIONS, pool_regions, unit
from tests.helpers import photo


@pytest.mark.parametrize(("dtype", "least_cosine"), [(torch.float32, 0.99999), (torch.bfloat16, 0.995)])
def test_the_network_equals_transformers_in_a_batch_of_mixed_shapes(dtype, least_cosine):
    images = [dinov2.fit(photo("chelsea"), 60), dinov2.fit(np.rot90(photo("coffee")), 20)]
    stock = Dinov2Model.from_pretrained(dinov2.MODEL.name, revision=dinov2.MODEL.revision)
    for image, tokens in zip(images, dinov2.Dinov2(torch.device("cpu"), dtype)(images), strict=True):
        with torch.inference_mode():
            expected = stock(torch.tensor((image / 255 - device.MEAN) / device.STD).float().permute(2, 0, 1)[None])
        ours = np.vstack([tokens.whole, *tokens.patches])
        assert (unit(ours) * unit(expected.last_hidden_state[0].numpy())).sum(axis=1).mean() > least_cosine


@given(st.integers(1, 5000), st.integers(1, 40))
def test_any_shape_gets_about_the_same_number_of_patches(long, short):
    rows, columns = np.array(dinov2.fit(np.zeros((short, long, 3), np.uint8), 300).shape[:2]) / dinov2.PATCH
    assert rows % 1 == columns % 1 == 0 and 190 <= rows * columns <= 410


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
    assert len(everywhere) == MAX_KEYPOINTS and len(masked) > 50 and masked.geometry[:, :2].max() < 191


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
    assert len(parts.vectors) <= PARTS and (parts.labels == own).sum() == 1
    assert parts.vectors[own] @ unit(patches[-1, 0]) > 0.99


def test_polar_payloads_keep_the_token_and_the_position():
    keypoints = detect(photo("coffee"))
    tokens = np.linspace((0, 255), (1023, 0), len(keypoints)).T.astype(np.int32)
    blob = payload.pack(keypoints, *tokens, np.zeros((len(keypoints), 2)))
    *kept, positions = payload.unpack(np.frombuffer(blob, payload.RECORD)[1:])
    assert (kept == tokens).all()
    np.testing.assert_allclose(positions * (keypoints.width, keypoints.height), keypoints.geometry[:, :2], atol=0.05)


def test_models_come_from_a_named_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_MODELS", str(tmp_path))
    with pytest.raises(Unavailable, match=r"model\.safetensors is missing"):
        Model("some/model", "main").folder()
    (tmp_path / "some" / "model").mkdir(parents=True)
    (tmp_path / "some" / "model" / "model.safetensors").touch()
    assert Model("some/model", "main").folder() == tmp_path / "some" / "model"
