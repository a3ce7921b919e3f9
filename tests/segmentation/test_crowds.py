import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.segmentation.crowd import CLEAN, MIXED, simulated_campaign
from indexer.errors import BadInput, TooLarge
from search_api.crowds import fusion
from search_api.crowds.asknseek import clue_box, consistency
from search_api.crowds.crowd import Crowd, Images, median_box
from search_api.crowds.traces import Campaign, Clue, Subject, read_campaign
from search_api.crowds.workers import judged
from search_api.segmentation.prompts import Click, Prompt
from search_api.values.regions import Box, encode_rle

clues = st.lists(
    st.builds(
        Clue,
        x=st.integers(0, 99),
        y=st.integers(0, 99),
        relation=st.sampled_from(["on", "left", "right", "above", "below", "none"]),
    )
)


def clue(relation, x, y):
    return Clue(x=x, y=y, relation=relation)


def crowd_of(scene, traces, gold=(), **options):
    named = {"image": "a", "worker": "w"}
    campaign = Campaign.model_validate({"traces": [named | trace for trace in traces], "gold": list(gold)})
    return Crowd(campaign, Images(lambda name: scene.original, None), **options)


def test_a_side_is_the_mean_of_its_clues_or_the_edge():
    assert clue_box([clue("left", 10, 5), clue("left", 20, 70), clue("below", 3, 60)], 100, 80) == (15, 0, 85, 60)
    assert clue_box([clue("on", 10, 5)], 100, 80) is None
    assert clue_box([clue("left", 50, 5), clue("right", 40, 5)], 100, 80) is None


@settings(derandomize=True, deadline=None)
@given(clues)
def test_after_the_clean_up_the_box_holds_every_on_clue(clues):
    kept = list(filter(consistency(clues), clues))
    ons = [one for one in clues if one.relation == "on"]
    assert [one for one in kept if one.relation == "on"] == ons
    if box := clue_box(kept, 100, 100):
        assert all(box.x <= on.x <= box.x + box.width and box.y <= on.y <= box.y + box.height for on in ons)


def test_clues_are_pooled_across_games_and_spellings(scene):
    games = [
        {"object": "Red \tDisc", "clues": [clue("on", 70, 80), clue("left", 20, 80), clue("right", 120, 70)]},
        {"object": "red disc ", "clues": [clue("left", 100, 10), clue("above", 70, 30), clue("partially-on", 30, 80)]},
    ]
    assert crowd_of(scene, games).boxes() == [{"image": "a", "object": "red disc", "box": (20, 30, 100, 130)}]
    assert crowd_of(scene, games, clean=False).boxes()[0]["box"] == (60, 30, 60, 130)


def test_the_median_box_ignores_a_wild_one_and_picks_the_candidate(scene, jaccard):
    boxes = [Box(28, 38, 84, 84), Box(30, 40, 80, 80), Box(150, 0, 90, 160)]
    assert median_box(boxes) == (30, 38, 82, 84)
    fused = crowd_of(scene, [{"box": list(box)} for box in boxes]).fuse(Subject("a", ""))
    assert jaccard(fused.mask.mask(), scene.disc) > 0.9


@pytest.mark.parametrize(
    ("wrong", "verdict", "confidence"), [(0, "kept", 1), (2, "kept", 0.8), (3, "dropped", 0.7), (8, "flipped", 0.8)]
)
def test_verdicts(wrong, verdict, confidence):
    worker = judged("w", 10, wrong, 0.2)
    assert (worker.error, worker.verdict, worker.confidence) == (wrong / 10, verdict, confidence)


def test_a_superpixel_is_the_mean_of_its_votes_and_partitions_are_averaged():
    pixels, halves = np.zeros((1, 4, 3), np.uint8), np.array([[0, 0, 1, 1]])
    prompt = Prompt(4, 1, (Click(0.5, 0.5, True), Click(1.5, 0.5, False), Click(3.5, 0.5, True)))
    chances = fusion.probability_map(pixels, [halves, halves * 0], prompt, np.array([0.9, 0.8, 1.0]))
    assert np.allclose(chances, [[(0.55 + 0.7) / 2] * 2 + [(1 + 0.7) / 2] * 2])


def test_holes_are_filled_and_bays_are_not():
    chances = np.array([[1, 1, 1, 0, 1], [1, 0, 1, 0, 1], [1, 1, 1, 1, 1]], np.float32)
    assert np.argwhere(fusion.thresholded(chances, 0.7) <= 0).tolist() == [[0, 3], [1, 3]]


def test_on_clicks_alone_do_not_flood_the_image(scene, jaccard):
    clicks = [{"x": x, "y": y, "foreground": True} for x in (50, 70, 90) for y in (60, 80, 100)]
    assert jaccard(crowd_of(scene, [{"clicks": clicks}]).fuse(Subject("a", "")).mask.mask(), scene.disc) > 0.7


@pytest.mark.parametrize("method", ["map", "best-candidate"])
def test_a_filtered_simulated_crowd_matches_a_clean_one(scene, jaccard, method):
    objects, scores = [(scene.original, scene.disc)] * 4 + [(scene.original, scene.bar)], []
    for kinds in CLEAN, MIXED:
        crowd = Crowd(simulated_campaign(objects, kinds, 4), Images(lambda name: scene.original, None))
        (subject,) = crowd.subjects
        scores.append(jaccard(crowd.fuse(subject, method).mask.mask(), scene.bar))
    verdicts = {(name.split()[0], worker.verdict) for name, worker in crowd.workers.items()}
    assert verdicts == {("careful", "kept"), ("careless", "dropped"), ("inverted", "flipped")}
    assert scores[1] > scores[0] - 0.03 and scores[1] > 0.9


@pytest.mark.parametrize(
    ("trace", "gold", "cause"),
    [
        ({"clicks": [{"x": 240, "y": 0, "foreground": True}]}, None, "w's trace of a: the click at 240,0 lies outside"),
        ({"box": [5, 5, 0, 9]}, None, "is empty"),
        ({}, {"mask": encode_rle(np.ones((5, 7), bool))}, "the mask is 7×5, but the image is 240×160"),
        ({}, {"mask": "m.png", "object": "misspelt"}, "no trace has this image and object"),
    ],
)
def test_bad_campaigns_name_the_cause(scene, trace, gold, cause):
    with pytest.raises(BadInput, match=cause):
        crowd_of(scene, [trace], [{"image": "a"} | gold] if gold else [])


def test_too_many_points_are_refused(scene):
    with pytest.raises(TooLarge, match="5000"):
        crowd_of(scene, [{"clues": [clue("on", 1, 1)] * 500}] * 11)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_editors_save_them(tmp_path, encoding):
    (path := tmp_path / "t.json").write_text('[{"worker": 7, "image": "é.jpg"}]\r\n', encoding)
    assert read_campaign([path, path]).as_json() == {"version": 1, "traces": [{"worker": "7", "image": "é.jpg"}] * 2}


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "not JSON"), ('{"trace": []}', "trace: Extra"), ('{"version": 2}', "version")]
)
def test_bad_files_name_the_cause(tmp_path, text, cause):
    (path := tmp_path / "t.json").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_campaign([path])
