"""Panoramas, overlays and presets."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from indexer.store.collection import Collection
from tests.helpers import overlap, pasted, photo, save
from tests.upkeep import small

SCENES = ("motorcycle_left", "motorcycle_right", "coffee", "chelsea", "brick")


@pytest.mark.parametrize("is_tall", [False, True])
def test_a_part_of_a_long_picture_is_found_and_placed(resight, search, tmp_path, is_tall):
    names = ("brick", "grass", "coins", "astronaut", "gravel", "page")
    strip = np.concatenate([photo(name, (320, 320)) for name in names], axis=0 if is_tall else 1)
    save(tmp_path / "s" / "long.png", strip)
    save(tmp_path / "s" / "other.png", small("camera"))
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    query, box = save(tmp_path / "q.png", photo("astronaut")), (0, 960, 320, 320) if is_tall else (960, 0, 320, 320)
    for mode, least in (("hybrid", 0.9), ("cnn", 0.5)):
        first = search(query, "-c", tmp_path / "c", "--mode", mode)[0]
        assert (first["path"], first["verified"]) == ("long.png", mode == "hybrid") and overlap(
            first["box"], box
        ) > least
    assert search("--text", "an astronaut", "-c", tmp_path / "c")[0]["path"] == "long.png"


def broadcast(name):
    """The scene under a station's logo and banner."""
    picture = Image.fromarray(pasted(photo(name, (400, 300)), photo("astronaut", (80, 80)), 310, 10))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 255, 400, 300), "#a01020")
    draw.text((10, 262), "BREAKING NEWS at eight, live", "white", ImageFont.load_default(27))
    return np.asarray(picture)


@pytest.fixture(scope="module")
def news(resight, tmp_path_factory):
    root = tmp_path_factory.mktemp("news")
    for name in SCENES:
        save(root / "s" / f"{name}.jpg", photo(name, (400, 300)) if name == "motorcycle_right" else broadcast(name))
    resight("index", root / "s", "-c", root / "c")
    return root


@pytest.mark.parametrize("mode", ["hybrid", "bow"])
def test_an_overlay_does_not_carry_a_whole_picture_but_a_box_finds_it(search, news, mode):
    asked = (news / "s/motorcycle_left.jpg", "-c", news / "c", "--mode", mode)
    hits = search(*asked)
    assert [(hit["path"], hit["verified"]) for hit in hits[:2]] == [(f"{name}.jpg", True) for name in SCENES[:2]]
    assert not any(hit["verified"] or (hit["confidence"] or 0) > 0.5 for hit in hits[2:])
    assert len(search(*asked, "--box", "310,10,80,80", "--verified")) == 4


def test_a_preset_is_kept_and_can_be_changed(resight, search, tmp_path):
    def families():
        return {path.parent.parent.name for path in tmp_path.glob("c/features/*/*/*")} & {
            "siglip2-base-1",
            "dinov2-base-1",
        }

    asked = save(tmp_path / "s/coffee.png", small("coffee")), "-c", tmp_path / "c"
    assert (
        "fast, default, accurate" in resight("index", tmp_path / "s", *asked[1:], "--preset", "best", status=2).stderr
    )
    resight("index", tmp_path / "s", *asked[1:], "--preset", "fast")
    save(tmp_path / "s/cat.png", small("chelsea"))
    resight("index", tmp_path / "s", *asked[1:])
    assert families() == set() and [hit["confidence"] > 0.5 for hit in search(*asked)] == [True, False]
    assert "--preset default" in resight("search", "--text", "a cat", *asked[1:], status=2).stderr

    resight("rebuild", *asked[1:], "--preset", "Accurate")
    assert len(families()) == 2 and search(*asked)[0]["path"] == "coffee.png"
    assert search("--text", "a cat", *asked[1:])[0]["path"] == "cat.png"
    resight("index", tmp_path / "s", *asked[1:], "--preset", "default")
    assert Collection(tmp_path / "c").published().networks == "siglip2-base"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "at least one example, or a text"),
        ({"text": " \n"}, "at least one example, or a text"),
        ({"text": "cat", "mode": "bow"}, "only the mode hybrid searches by words"),
        ({"text": "cat", "min_confidence": 1.5}, "min_confidence"),
        ({"text": "cat " * 300}, "text"),
    ],
)
def test_wrong_words_are_refused_with_the_cause(client, body, cause):
    answer = client.post("/api/search", json=body)
    assert answer.status_code == 400 and cause in answer.json["error"]


def test_words_in_a_form_with_feedback_and_in_topics(resight, client, embedded_collection, media, tmp_path):
    hits = client.post("/api/search", data={"text": "a cup of coffee"}, content_type="multipart/form-data").json["hits"]
    assert (hits[0]["path"], hits[0]["box"], hits[0]["verified"]) == ("things/coffee.png", None, False)
    (bike,) = (hit["frame"] for hit in hits if hit["path"] == "motorcycle_left.png")
    refined = client.post(
        "/api/search", json={"text": "a machine", "relevant": [bike], "not_relevant": [hits[0]["frame"]]}
    )
    assert [hit["path"] for hit in refined.json["hits"][:2]] == ["motorcycle_left.png", "things/motor bike.jpg"]

    (topics := tmp_path / "topics.csv").write_text(
        f"topic,image,text\ncup,,coffee\nwall,{media}/photos/brick.png,bricks\n"
    )
    for mode, firsts in (("hybrid", ["photos/things/coffee.png", "photos/brick.png"]), ("bow", ["photos/brick.png"])):
        told = resight("run", topics, "-c", embedded_collection, "--mode", mode, "-o", tmp_path / "run").stderr
        rows = [line.split() for line in (tmp_path / "run").read_text().splitlines()]
        assert [row[2] for row in rows if row[3] == "1"] == firsts and ("only words" in told) == (mode == "bow")
