"""The arithmetic of following, without the network: heat maps, optical flow, smoothing, stretches and verdicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.media.content import Content
from indexer.media.picture import Picture
from search_api.appearances.appearance import Appearance
from search_api.appearances.boxes import as_state, from_state, side
from search_api.appearances.detector import PENALTY, Detector, Heat, Sighting
from search_api.appearances.motion import Moment, flow
from search_api.appearances.pursuit import Pursuit
from search_api.appearances.screening import REACH, Lead, stretches
from search_api.appearances.trail import TOLERANCE, Step, Trail
from search_api.appearances.verdict import joined, judge
from search_api.appearances.views import COLOURS, patch_colours
from search_api.values.regions import Box
from tests.helpers import pasted, photo

PICTURE = Box(0, 0, 1000, 1000)
HERE, THERE = Box(100, 100, 50, 50), Box(500, 500, 50, 50)
FAMILIAR = [Lead(0, familiarity=1.0)]
seeds = st.integers(0, 2**32 - 1)


def trail(start, end, box=HERE, strength=1.0, likeness=0.7, twin=0.0, at_edge=False):
    times = np.arange(4 * start, 4 * end) / 4
    steps = [Step(time, time + 0.25, box, None, Sighting(box, strength), at_edge, strength) for time in times.tolist()]
    return Trail(steps, [likeness], twin)


def likely(trails, leads=FAMILIAR, refused=()):
    return [(own.start, own.end) for own, chance in joined(judge(trails, leads, refused)) if chance >= 0.5]


@given(seeds)
def test_detectors_add_up_to_the_ridge_regression_on_all_their_patches(seed):
    random = np.random.default_rng(seed)
    features, cover, weights = random.normal(size=(30, 6)).astype(np.float32), random.random(30), random.random(30)
    first, second = (Detector.fit(features[part], cover[part], weights[part]) for part in (np.s_[:12], np.s_[12:]))
    rows = np.vstack([features * np.sqrt(weights)[:, None], np.sqrt(PENALTY) * np.eye(6)])
    expected = np.linalg.lstsq(rows, np.r_[cover * np.sqrt(weights), np.zeros(6)])[0]
    assert np.allclose((first + second).weights, expected, atol=1e-4)


def test_each_hot_area_is_one_sighting_in_pixels_of_the_original():
    values = np.zeros((10, 20), np.float32)
    values[2:5, 3:7], values[6:9, 12:15] = 1, 0.7
    heat = Heat(Box(100, 50, 200, 100), values)
    first, second = heat.peaks(0.3)
    assert first.box.overlap(Box(130, 70, 40, 30)) > 0.8 and second.box.overlap(Box(220, 110, 30, 30)) > 0.65
    assert heat.hottest() == first
    assert heat.near(Box(215, 105, 30, 30)).box.overlap(second.box) > 0.8
    assert heat.within(Box(290, 55, 0.1, 0.1)) == pytest.approx(0, abs=0.01)


@given(seeds, st.integers(1, 40), st.integers(1, 40))
def test_the_colours_of_a_patch_are_a_unit_vector(seed, height, width):
    colours = patch_colours(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8), 2, 3)
    assert colours.shape == (2, 3, COLOURS)
    assert np.allclose(np.linalg.norm(colours, axis=2), 1, atol=1e-4)


@given(st.integers(-8, 8), st.integers(-8, 8))
def test_flow_follows_the_thing_and_not_its_background_in_pixels_of_the_original(across, down):
    scene, thing = photo("brick", (320, 240)), photo("astronaut", (64, 64))
    before, after = (
        Moment(0, 1, Picture(pasted(scene, thing, 100 + x, 80 + y), 640, 480)) for x, y in ((0, 0), (across, down))
    )
    assert np.allclose(flow(before, after, Box(200, 160, 128, 128)), (2 * across, 2 * down, 0, 0), atol=0.5)


@pytest.mark.parametrize(("box", "end"), [(Box(0, 100, 50, 50), 2), (HERE, 5)], ids=["at the edge", "inside"])
def test_what_is_left_at_half_the_strength_is_followed_only_away_from_the_edge(box, end, monkeypatch):
    picture = Picture(np.zeros((200, 200, 3), np.uint8), 200, 200)
    monkeypatch.setattr(Pursuit, "_look", lambda _, now, *__: (None, Sighting(box, 1.1 if now.time < 2 else 0.55)))
    first, *later = (Moment(time, time + 0.25, picture) for time in np.arange(20) / 4)
    pursuit = Pursuit(trail(0, 0.25, box, 1.1), first, None)
    for moment in later:
        if not pursuit.is_over:
            pursuit.advance(moment, None)
    assert pursuit.trail.end == end


def test_a_short_trail_of_overshooting_strength_does_not_outshine_the_objects_other_trails():
    assert likely([trail(0, 4, strength=0.8), trail(12, 13, strength=1.1)]) == [(0, 4), (12, 13)]


def test_a_blank_picture_has_no_flow():
    blank = Moment(0, 1, Picture(np.zeros((60, 80, 3), np.uint8), 80, 60))
    assert flow(blank, blank, Box(10, 10, 30, 30)) is None


@given(seeds, st.integers(1, 60))
def test_a_track_keeps_to_the_true_path_between_sparse_sightings(seed, count):
    motions = np.random.default_rng(seed).normal(size=(count, 4)) * (5, 5, 0.02, 0.02)
    boxes = [from_state(state) for state in as_state(THERE) + motions.cumsum(axis=0)]
    steps = [
        Step(at / 10, (at + 1) / 10, box, motions[at], None if at % 5 else Sighting(box, 1))
        for at, box in enumerate(boxes)
    ]
    found = Appearance("", "", "", 0, count / 10, 1, Trail(steps).track(PICTURE), "", 1000, 1000)
    for step, box in zip(steps, boxes, strict=True):
        assert np.allclose(found.box_at(step.time), box, atol=TOLERANCE * side(box) + 0.1)


def test_a_thing_at_rest_needs_two_points():
    assert [(point.time, point.box) for point in trail(0, 100).track(PICTURE)] == [(0, HERE), (99.75, HERE)]


@given(st.sets(st.integers(20, 199), min_size=1))
def test_stretches_cover_each_lead_once_and_stay_in_their_shot(times):
    content = Content("", 1, 1, None, 1.0, list(map(float, range(300))), [0, 20, 200], 300)
    found = stretches(content, [Lead(time) for time in sorted(times)])
    assert [lead.time for stretch in found for lead in stretch.leads] == sorted(times)
    assert (np.diff([edge for stretch in found for edge in (stretch.start, stretch.end)]) > 0).all()
    for stretch in found:
        assert stretch.start == max(20, stretch.leads[0].time - REACH)
        assert stretch.end == min(200, stretch.leads[-1].time + REACH)


def test_a_fair_likeness_needs_the_setting_or_the_search():
    assert likely([trail(0, 2)]) == likely([trail(0, 2)], [Lead(1, confidence=0.8)]) == [(0, 2)]
    assert likely([trail(0, 2)], [Lead(1)]) == []
    assert likely([trail(0, 2)], [Lead(1, THERE, 0.8, is_placed=True)]) == []


def test_a_return_counts_and_a_weaker_stand_in_does_not():
    assert likely([trail(0, 2), trail(4, 6, THERE, strength=0.6), trail(8, 9, strength=0.95)]) == [(0, 2), (8, 9)]


def test_a_thing_beside_the_object_counts_only_if_it_is_its_twin():
    assert likely([trail(0, 4), trail(1, 4, THERE, 0.95, twin=0.7)]) == [(0, 4)]
    assert likely([trail(0, 4), trail(1, 4, THERE, 0.95, twin=0.9)]) == [(0, 4), (1, 4)]


def test_a_brief_occlusion_does_not_end_an_appearance_but_leaving_the_picture_does():
    assert likely([trail(0, 2), trail(3, 5)]) == [(0, 5)]
    assert likely([trail(0, 2, at_edge=True), trail(3, 5, at_edge=True)]) == [(0, 2), (3, 5)]


def test_of_a_refused_trail_only_what_was_judged_relevant_remains():
    assert likely([trail(0, 6)], refused=[3]) == []
    assert likely([trail(0, 6)], [Lead(1, confidence=1, is_judged=True)], [3]) == [(0, 3)]
