import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from indexer.candidates.masks import Candidates
from search_api.segmentation import prepared
from search_api.segmentation.grabcut import seeds
from search_api.segmentation.likelihood import centrality
from search_api.segmentation.methods import segment
from search_api.segmentation.prompts import Click, Prompt
from search_api.segmentation.selection import best_masks, union_of_masks, within_box
from search_api.values.regions import Box

PLAIN = ["best-candidate", "combine", "grabcut"]
clicks = st.lists(
    st.builds(Click, st.integers(0, 239), st.integers(0, 159), st.booleans()), max_size=6, unique_by=lambda c: c[:2]
)


@settings(derandomize=True, deadline=None)
@given(arrays(bool, (6, 5)), st.dictionaries(st.integers(0, 4), st.booleans(), min_size=1))
def test_both_algorithms_follow_the_thesis(members, marks):
    sets = [set(np.flatnonzero(row)) for row in members]
    on, off = ({region for region in marks if marks[region] == kind} for kind in (True, False))
    wrong = [len(on - mask) + len(off & mask) for mask in sets]
    arguments = members, np.array(list(marks)), np.array(list(marks.values()))
    assert best_masks(*arguments)[0] == wrong.index(min(wrong))
    union = set().union(*(mask for mask in sets if on & mask and not off & mask))
    assert set(np.flatnonzero(union_of_masks(*arguments))) == (sets[wrong.index(0)] if 0 in wrong else union)


@pytest.mark.parametrize("method", PLAIN)
def test_clicks_or_a_box_cut_out_the_disc(scene, jaccard, method):
    for prompt in ([Click(70, 80, True), Click(10, 10, False)], None), ([], Box(27, 37, 86, 86)):
        assert jaccard(segment(scene.original, *prompt, method).mask.mask(), scene.disc) > 0.9


def test_combine_joins_what_no_candidate_holds(scene, jaccard):
    ons = [Click(70, 80, True), Click(180, 55, True), Click(180, 105, True)]
    result = segment(scene.original, [*ons, Click(135, 80, False)], method="combine")
    assert jaccard(result.mask.mask(), scene.disc | scene.bar) > 0.75


def test_an_off_click_takes_a_part_away(scene, jaccard):
    result = segment(scene.original, [Click(180, 55, True), Click(180, 105, False)], method="combine")
    assert jaccard(result.mask.mask(), scene.bar & (np.arange(160) <= 80)[:, None]) > 0.85
    assert result.alternatives and all(other.rle() != result.mask.rle() for other in result.alternatives)


@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    clicks,
    st.sampled_from([None, Box(0, 0, 1, 1), Box(-9, -9, 999, 999), Box(30, 30, 100, 90)]),
    st.sampled_from(PLAIN),
)
def test_the_answer_does_not_depend_on_what_is_remembered(scene, clicks, box, method):
    clicks = [Click(70.5, 80.5, True), *(click for click in clicks if click[:2] != (70, 80))]
    for count in range(1, len(clicks)) if method == "combine" else ():
        segment(scene.original, clicks[:count], box, method)
    fresh = replace(scene.original, id=repr((clicks, box, method)))
    assert segment(scene.original, clicks, box, method).as_json() == segment(fresh, clicks, box, method).as_json()


def test_a_box_keeps_the_candidates_that_it_surrounds_and_prefers_those_that_fill_it():
    masks = np.zeros((3, 20, 20), bool)
    masks[0, :, 5:10] = masks[1, 6:8, 6:8] = masks[2, 5:15, 5:15] = True
    kept = within_box(
        Candidates.of_masks(masks, np.array([3.0, 2, 1])), Prompt.checked(200, 200, [], Box(50, 50, 100, 100))
    )
    assert np.array_equal([kept.mask(rank) for rank in range(len(kept))], masks[[2, 1]])


def test_grabcut_is_seeded_by_whole_superpixels():
    superpixels = np.repeat(np.arange(4), 2)[None]
    clicks = [Click(0, 0, True), Click(2, 0, False)]
    on, off, maybe, hardly = cv2.GC_FGD, cv2.GC_BGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD
    assert seeds(superpixels, Prompt.checked(8, 1, clicks)).tolist() == [[on, on, off, off, *[hardly] * 4]]
    assert seeds(superpixels, Prompt.checked(8, 1, clicks, Box(0, 0, 7, 1))).tolist() == [
        [on, on, off, off, *[maybe] * 3, off]
    ]


def test_a_click_is_central_to_the_mask_that_it_is_the_middle_of():
    masks = np.zeros((3, 21, 41), bool)
    masks[0, 5:16, 5:16] = masks[1, :, 9:] = masks[2, :, 20:] = True
    middle, edge, outside = centrality(masks, np.zeros_like(masks[0]), Prompt.checked(41, 21, [Click(10, 10, True)]))
    assert middle == 1 and 0.3 > edge > outside


def test_a_new_click_costs_one_step_and_an_undo_none(scene):
    image, steps = prepared.Prepared(scene.original), []
    prompt = Prompt.checked(240, 160, [Click(x, 5, x % 2 == 1) for x in range(60)])

    def step(prefix, before):
        steps.append(len(prefix.clicks))
        return (before or 0) + 1

    assert [image.replayed("count", prompt.first(count), step) for count in (59, 60, 58)] == [58, 59, 57]
    assert steps == list(range(2, 61))


def test_the_cache_forgets_the_least_recent_and_computes_once():
    recent, made, together = prepared.Recent(2), [], threading.Barrier(4)

    def ask(key):
        return recent.get(key, lambda: made.append(key) or key)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: ask("a") if together.wait() >= 0 else None, range(4))) == ["a"] * 4
    assert [ask(key) for key in "bacab"] == list("bacab")
    assert made == list("abcb")
