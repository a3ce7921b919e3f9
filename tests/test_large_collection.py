"""A seeded collection that is large enough for whitening, screening, expansion and approximate search to run."""

import io

import numpy as np
import pytest
from PIL import Image

from indexer.encoding.whitening import DIMENSIONS
from indexer.engines.embedded import reader
from indexer.engines.embedded.signs import Signs
from search_api.service.core import Service
from tests.helpers import encoded, photo, save

BACKGROUNDS = ("brick", "grass", "gravel", "hubble_deep_field", "ihc", "retina", "moon", "page", "coins", "cell")
THINGS = {
    "astronaut": "an astronaut",
    "chelsea": "a cat",
    "coffee": "a cup of coffee",
    "motorcycle_left": "a motorcycle",
}
ABSENT, FRAMES, COPIES, SIZE = "rocket", 120, 8, (208, 156)


def scene(random, thing):
    """A random cut of a background, with the thing on it at any size and a little turned."""
    background = photo(BACKGROUNDS[random.integers(len(BACKGROUNDS))], (416, 416))
    x, y = random.integers(0, 200, 2)
    picture = Image.fromarray(np.rot90(background, random.integers(4))[y : y + SIZE[1], x : x + SIZE[0]])
    if thing:
        side = int(random.integers(90, 130))
        turned = Image.fromarray(photo(thing, (side, side))).convert("RGBA").rotate(random.uniform(-20, 20), 3, True)
        picture.paste(turned, (random.integers(-10, SIZE[0] - side), random.integers(-10, SIZE[1] - side)), turned)
    return (np.asarray(picture) * random.uniform(0.7, 1.1, 3)).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def extracted(resight, tmp_path_factory):
    root, random = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    things = [*THINGS] * COPIES
    for number in range(FRAMES):
        thing = things[number] if number < len(things) else ""
        save(root / "s" / (thing or "none") / f"{number}.jpg", scene(random, thing))
    resight("index", root / "s", "-c", root / "c")
    return root


@pytest.fixture(scope="module")
def large(resight, extracted, engine):
    """On each engine in turn."""
    resight("index", extracted / "s", "-c", extracted / "c", "--engine", engine)
    return extracted / "c"


@pytest.fixture(autouse=True)
def small_shortlists(tune, monkeypatch):
    """As small a share of these frames as the default ones are of an archive."""
    tune(depths=(30, 60, 120), rescored=10, scouted=8, background=40)
    monkeypatch.setattr(reader, "REFINED", 3)
    monkeypatch.setattr(reader, "LEAST_REFINED", 10)


def average_precision(hits, thing):
    right = np.array([hit["path"].startswith(thing) for hit in hits])
    return (right.cumsum() / np.arange(1, len(hits) + 1))[right].sum() / COPIES


@pytest.mark.parametrize(("mode", "floor"), [("hybrid", 0.98), ("bow", 0.85), ("cnn", 0.85)])
def test_accuracy_has_a_floor(search, large, engine, tmp_path, monkeypatch, mode, floor):
    estimated, real = [], Signs.products
    monkeypatch.setattr(Signs, "products", lambda *asked: estimated.append(1) or real(*asked))
    found = {thing: search(save(tmp_path / "q.png", photo(thing)), "-c", large, "--mode", mode) for thing in THINGS}
    assert np.mean([average_precision(hits, thing) for thing, hits in found.items()]) >= floor
    assert all(hit["path"].startswith(thing) for thing, hits in found.items() for hit in hits if hit["verified"])
    assert bool(estimated) == (engine == "embedded" and mode != "bow")
    assert Service(large).snapshot().generation.whitening.projection.shape[1] == DIMENSIONS


@pytest.fixture
def ask(make_client, large):
    client = make_client(large)

    def ask(thing=None, **options):
        sent = thing and client.post("/api/images", data={"image": (io.BytesIO(encoded(photo(thing))), "q")}).json
        return client.post("/api/search", json={"examples": [{"image": sent["id"]}] if thing else []} | options).json[
            "hits"
        ]

    return ask


def test_words_find_things_alone_and_with_an_example(ask):
    for thing, words in THINGS.items():
        assert average_precision(ask(text=words.upper()), thing) > 0.9
    assert average_precision(ask("coffee", text="espresso"), "coffee") == 1
    assert ask(text="a cat", filter={"path_prefix": "none/"}, top=3)[0]["path"].startswith("none/")


def test_confidence_falls_tells_present_from_absent_and_cuts(ask):
    hits = ask("astronaut", top=30)
    confidences = [hit["confidence"] for hit in hits]
    assert confidences == sorted(confidences, reverse=True) and confidences[COPIES - 1] > 0.5 > confidences[COPIES]
    assert [hit["path"] for hit in ask("astronaut", min_confidence=0.5)] == [hit["path"] for hit in hits[:COPIES]]
    assert ask(ABSENT, min_confidence=0.5) == [] == ask(text="a lighthouse", min_confidence=0.5)
    assert {hit["confidence"] for hit in ask("astronaut", mode="bow")} == {None}


def test_verified_hits_are_not_cut_off_by_any_shortlist(make_client, large, tune):
    form = {"verified": "true", "mode": "bow"}

    def found():
        image = io.BytesIO(encoded(photo("astronaut"))), "q"
        return {
            hit["path"] for hit in make_client(large).post("/api/search", data=form | {"image": image}).json["hits"]
        }

    everything = found()
    tune(depths=(2, 4))
    assert found() == everything and len(everything) > 4
