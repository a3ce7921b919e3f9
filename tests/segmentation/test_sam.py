from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.candidates import sam, sam_stock
from indexer.errors import Unavailable
from indexer.features.networks import runtime
from indexer.features.networks.stock import Normalise
from indexer.features.vectors import unit
from indexer.media.picture import resized
from search_api.segmentation.methods import list_candidates, segment
from search_api.segmentation.prompts import Click
from search_api.values.regions import Box

SPOON = Click(360, 285, True)
EMBED = sam.embed


@pytest.fixture(scope="module")
def features(coffee):
    return EMBED(coffee.pixels)


@pytest.fixture(scope="module", autouse=True)
def encode_once(features):
    """Every test here shows the same photograph, under whichever id."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sam, "embed", lambda pixels: features)
        yield


@pytest.fixture(scope="module")
def stock():
    model = sam_stock.whole_model(sam.SAM.folder()).requires_grad_(False)
    model.mask_decoder.dynamic_multimask_via_stability = False
    return model


def cosine(first, second):
    return unit(np.ravel(first).astype(float)) @ unit(np.ravel(second).astype(float))


def test_the_encoder_equals_that_of_transformers(coffee, features, stock):
    square = torch.tensor(resized(coffee.pixels, (sam.INPUT, sam.INPUT)))
    for ours, expected in zip(features, stock.get_image_embeddings(Normalise()(square)), strict=True):
        assert cosine(ours, expected.numpy()) > 0.998


@pytest.mark.parametrize(("count", "boxed", "hinted"), [(1, False, False), (7, False, True), (2, True, True)])
def test_the_decoder_equals_that_of_transformers(features, stock, count, boxed, hinted):
    random = np.random.default_rng(count)
    points, labels, corners = random.random((count, 2)), np.arange(1, count + 1) % 2, np.array([[0.2, 0.1], [0.7, 0.8]])
    previous = random.normal(0, 5, (256, 256)).astype(np.float32) if hinted else None
    ours = (np.r_[points, corners], np.r_[labels, 2, 3]) if boxed else (points, labels)
    logits, quality = sam.decode(features, *ours, previous)
    for several, part in (False, slice(1)), (True, slice(1, None)):
        expected = stock(
            image_embeddings=[torch.tensor(maps) for maps in features],
            input_points=torch.tensor(points * 1024 - 0.5).float()[None, None],
            input_labels=torch.tensor(labels)[None, None],
            input_boxes=torch.tensor(corners * 1024 - 0.5).float().view(1, 1, 4) if boxed else None,
            input_masks=torch.tensor(previous)[None, None] if hinted else None,
            multimask_output=several,
        )
        assert cosine(logits[part], expected.pred_masks.numpy()) > 0.999
        assert np.allclose(quality[part], expected.iou_scores[0, 0].numpy(), atol=0.02)


def test_a_click_and_a_box_both_find_the_spoon(coffee, jaccard):
    clicked, boxed = segment(coffee.original, [SPOON]), segment(coffee.original, [], Box(322, 62, 106, 266))
    assert np.allclose(boxed.mask.box(), (322, 62, 106, 266), atol=10)
    assert 4000 < clicked.mask.area() < 9000 and jaccard(clicked.mask.mask(), boxed.mask.mask()) > 0.6


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.dictionaries(st.tuples(st.integers(0, 599), st.integers(0, 399)), st.booleans(), max_size=9))
def test_every_mask_agrees_with_every_click(coffee, marks):
    marks |= {(300, 200): True, (301, 200): False, (302, 200): True}
    result = segment(coffee.original, [Click(*place, on) for place, on in marks.items()])
    for mask in (runs.mask() for runs in (result.mask, *result.alternatives)):
        assert all(mask[y, x] == on for (x, y), on in marks.items())


def test_clicks_one_by_one_equal_all_at_once(coffee):
    clicks = [SPOON, Click(290, 150, True), Click(30, 30, False), Click(150, 280, True)]
    stepwise = [segment(coffee.original, clicks[:count]) for count in range(1, 5)]
    assert segment(replace(coffee.original, id="unseen"), clicks).as_json() == stepwise[-1].as_json()


def test_a_large_original_gets_the_same_mask_at_its_own_size(coffee):
    large = replace(coffee.original, id="large", width=6000, height=4000)
    small, result = segment(coffee.original, [SPOON]), segment(large, [Click(3605, 2855, True)])
    assert result.mask.rle()["size"] == [4000, 6000]
    assert result.mask.area() == pytest.approx(100 * small.mask.area(), rel=0.02)


def test_its_candidates_serve_the_thesis_methods(coffee, jaccard, monkeypatch):
    monkeypatch.setattr(sam, "GRID", 4)
    masks, total = list_candidates(coffee.original, "sam", 100)
    assert 5 < total == len(masks) <= 48
    click = Click(290, 150, True)
    best = segment(coffee.original, [click], method="best-candidate", source="sam").mask
    assert best.rle() == next(mask for mask in masks if mask.holds([click])[0]).rle()
    assert segment(coffee.original, [click], method="combine", source="sam").mask.holds([click])[0]


def test_a_missing_model_names_a_method_without_one(coffee, monkeypatch, tmp_path):
    monkeypatch.setenv("RESIGHT_MODELS", str(tmp_path))
    monkeypatch.setattr(sam, "embed", EMBED)
    monkeypatch.setattr(runtime, "load", runtime.load.__wrapped__)
    with pytest.raises(Unavailable, match=r"sam2\.1-hiera-tiny.*`combine`"):
        segment(replace(coffee.original, id="no model"), [SPOON])
