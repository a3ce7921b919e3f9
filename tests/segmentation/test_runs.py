import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco

from search_api.segmentation.prompts import Click
from search_api.segmentation.runs import Runs, signed
from search_api.values.regions import bounds

seeded = settings(derandomize=True, deadline=None, max_examples=150)
sides = st.integers(1, 40)
masks = arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9)))


@seeded
@given(sides, sides, sides, sides, st.floats(-3, 3))
def test_runs_are_the_stretched_field(rows, columns, width, height, bias):
    field = np.random.default_rng([rows, columns]).normal(bias, 1, (rows, columns)).astype(np.float32)
    stretched = cv2.resize(field, (width, height))
    clear = np.abs(stretched) > 1e-4
    assert np.array_equal(Runs.of_field(field, width, height).mask()[clear], stretched[clear] > 0)


@seeded
@given(masks)
def test_runs_describe_their_mask_as_pycocotools_does(mask):
    runs = Runs.of_field(signed(mask), *mask.shape[::-1])
    assert runs.rle()["counts"] == coco.encode(np.asfortranarray(mask))["counts"].decode()
    assert (runs.area(), runs.box()) == (mask.sum(), bounds(mask))


@seeded
@given(masks, st.dictionaries(st.integers(0, 80), st.booleans()))
def test_agreeing_changes_the_clicked_pixels_alone(mask, marks):
    marks = {place: on for place, on in marks.items() if place < mask.size}
    clicks = tuple(Click(*divmod(place, mask.shape[1])[::-1], on) for place, on in marks.items())
    expected = mask.copy()
    expected.flat[list(marks)] = list(marks.values())
    assert np.array_equal(Runs.of_field(signed(mask), *mask.shape[::-1]).agreeing(clicks).mask(), expected)
