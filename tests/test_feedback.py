import io
from functools import partial

import pytest

from search_api.retrieval.feedback.methods import METHODS
from search_api.retrieval.modes.hybrid import HybridQuery
from tests.helpers import encoded, photo, turned_crop

LEFT, RIGHT = "motorcycle_left.png", "things/motor bike.jpg"


@pytest.fixture(scope="module")
def served(make_client, collection):
    return make_client(collection)


def asking(client, pixels, **options):
    image = client.post("/api/images", data={"image": (io.BytesIO(encoded(pixels)), "q")}).json["id"]
    return client.post("/api/search", json={"examples": [{"image": image}]} | options).json


@pytest.fixture(scope="module")
def ask(served):
    return partial(asking, served)


@pytest.fixture(scope="module")
def frames(ask):
    return {(hit["path"], hit["start"]): hit["frame"] for hit in ask(photo("coffee"))["hits"]}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", ["hybrid", "bow"])
def test_relevant_hits_are_pinned_rejected_ones_gone_and_the_like_rise(ask, frames, method, mode):
    rejected = [frames["things/coffee.png", None], frames["three.mp4", 2]]
    hits = ask(photo("rocket"), relevant=[frames[LEFT, None]], not_relevant=rejected, feedback=method, mode=mode)[
        "hits"
    ]
    assert [hit["path"] for hit in hits[:2]] == [LEFT, RIGHT]
    assert {(hit["path"], hit["start"]) for hit in hits} == set(frames) - {
        ("things/coffee.png", None),
        ("three.mp4", 2),
    }
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True) and len(hits) == 9


@pytest.mark.parametrize("method", METHODS)
def test_feedback_brings_in_what_the_shortlist_missed(make_client, collection, frames, method, monkeypatch, tune):
    tune(depths=(4,))
    ask = partial(asking, make_client(collection))
    monkeypatch.setattr(HybridQuery, "candidates", lambda query, _, where: query.patches.candidates(1, where))
    assert [hit["path"] for hit in ask(photo("page"))["hits"]] == ["three.mp4"]
    hits = ask(photo("page"), relevant=[frames[LEFT, None]], not_relevant=[frames["three.mp4", 2]], feedback=method)[
        "hits"
    ]
    assert RIGHT in [hit["path"] for hit in hits]


@pytest.mark.parametrize("method", METHODS)
def test_one_kind_of_judgement_is_enough(ask, frames, method):
    shot = frames["three.mp4", 4]
    first = ask(photo("coffee"), relevant=[shot, shot], feedback=method)["hits"]
    assert (first[0]["frame"], first[0]["start"], first[0]["end"], len(first)) == (shot, 4, 6, 11)
    for mode in ("hybrid", "bow"):
        assert len(ask(photo("coffee"), not_relevant=[shot], feedback=method, mode=mode)["hits"]) == 10


def test_pinned_hits_obey_the_filter_and_departed_frames_are_passed_over(ask, frames):
    hits = ask(photo("coffee"), relevant=["0" * 24 + "-0", frames["three.mp4", 4]], filter={"kind": "photo"})["hits"]
    assert [hit["kind"] for hit in hits] == ["photo"] * 8


def test_bad_judgements(ask, frames):
    assert "both" in ask(photo("coffee"), relevant=[frames[LEFT, None]], not_relevant=[frames[LEFT, None]])["error"]
    assert "not the id of a frame" in ask(photo("coffee"), relevant=[LEFT])["error"]


def test_matches_are_in_pixels_of_both_originals(served, frames):
    pixels = turned_crop(photo("astronaut"), (100, 20, 200, 200))
    image = served.post("/api/images", data={"image": (io.BytesIO(encoded(pixels)), "q")}).json["id"]
    example = {"image": image, "box": [10, 5, 80, 90]}
    answer = served.post("/api/matches", json={"example": example, "frame": frames["people/astronaut.png", None]}).json
    assert answer["verified"] and len(answer["matches"]) > 15
    for match in answer["matches"]:
        x, y = match["example"]
        assert match["frame"] == pytest.approx([300 - 2 * y, 20 + 2 * x], abs=8)
    other = served.post("/api/matches", json={"example": example, "frame": frames["brick.png", None]}).json
    assert other == {"matches": [], "verified": False}
