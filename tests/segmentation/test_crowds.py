import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.segmentation.crowd_map import CLEAN, MIXED, simulated_campaign
from indexer.errors import BadInput, TooLarge
from search_api.crowds import consensus, fusion
from search_api.crowds.asknseek import clue_box, consistency
from search_api.crowds.crowd import Crowd, Images, median_box
from search_api.crowds.files import write_masks
from search_api.crowds.traces import Campaign, Clue, Subject, read_campaign
from search_api.crowds.workers import judged
from search_api.segmentation.methods import segment
from search_api.segmentation.prompts import Click, Prompt
from search_api.segmentation.runs import signed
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
    assert jaccard(crowd_of(scene, [{"clicks": clicks}]).fuse(Subject("a", ""), "map").mask.mask(), scene.disc) > 0.7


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
    ("text", "cause"),
    [("{", "not JSON"), ('{"trace": []}', "trace is not a known field"), ('{"version": 2}', "version")],
)
def test_bad_files_name_the_cause(tmp_path, text, cause):
    (path := tmp_path / "t.json").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_campaign([path])


def clicked(worker, *clicks):
    return {"worker": worker, "clicks": [{"x": x, "y": y, "foreground": on} for x, y, on in clicks]}


def test_by_default_the_mask_is_what_the_workers_saw(scene, jaccard):
    on_bar = [(180, 50, True), (180, 110, True)]
    alone = crowd_of(scene, [clicked("a", *on_bar)]).fuse(Subject("a", ""))
    assert np.array_equal(alone.mask.mask(), segment(scene.original, [Click(*click) for click in on_bar]).mask.mask())
    careless = [clicked("x", (5, 5, True)), clicked("y", *on_bar)]
    careful = [clicked(name, (x, 80, True)) for name, x in (("a", 60), ("b", 80))]
    fused = crowd_of(scene, careless + careful).fuse(Subject("a", ""))
    assert jaccard(fused.mask.mask(), scene.disc) > 0.95
    assert fused.chances.shape == scene.disc.shape and fused.chances[80, 70] > 0.9 > 0.1 > fused.chances[5, 5]


@given(st.permutations(range(6)), st.integers(0, 2**32))
def test_a_careless_third_is_left_out_in_any_order(order, seed):
    truth, random = np.indices((16, 16)).sum(axis=0) < 12, np.random.default_rng(seed)
    masks = [truth ^ (random.random(truth.shape) < (0.02 if worker < 4 else 0.5)) for worker in order]
    prompts = [Prompt(16, 16, (Click(0.5, 0.5, True),))] * 6
    agreeing = consensus.agreeing_workers([signed(mask) for mask in masks], prompts, np.full(6, 0.8))
    assert sorted(order[place] for place in agreeing) == [0, 1, 2, 3]


def test_an_empty_mask_is_a_skipped_object(scene):
    crowd = crowd_of(scene, [clicked("a", (70, 80, True))])
    results = {subject: crowd.fuse(subject, "map", threshold=0.99) for subject in crowd.subjects}
    assert crowd.as_coco(results)["skipped"] == [
        {"image": "a", "object": "", "cause": "the workers' clicks give an empty mask"}
    ]


def test_masks_keep_their_images_names(scene, tmp_path):
    long_name = f"IMG 01.final {'é' * 60}"
    names = {"a": f"trip/{long_name}.jpg", "b": "twin.jpg", "c": "twin.jpg"}
    traces = [{"worker": "w", "image": image, "object": "A disc?", "box": [28, 38, 84, 84]} for image in names]
    crowd = Crowd(Campaign(traces=traces, names=names), Images(lambda name: scene.original, None))
    written = write_masks(crowd, "seen", 0.6, tmp_path, maps=False).values()
    assert [path.name for path in written] == [f"1-{long_name}-a-disc.png", "2-twin-a-disc.png", "3-twin-a-disc.png"]
    listed = json.loads((tmp_path / "coco.json").read_text())["images"]
    assert [image["file_name"] for image in listed] == [names["a"], "b/twin.jpg", "c/twin.jpg"]
