"""The papers' methods."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.candidates import hierarchy
from indexer.encoding import ebow
from indexer.encoding.generation import fit_lexicon
from indexer.features.masking import GREY, VIEW, view
from indexer.features.sift import detect, root_sift
from indexer.store.frames import load_keypoints
from search_api.retrieval.modes import PRESETS, parse_mode
from search_api.retrieval.modes.ebow import classic_scores
from search_api.retrieval.modes.sift import DESCRIPTOR_BYTES, shards
from search_api.service.core import Service
from tests.helpers import encoded, finished, photo, save

BIKES = {"motorcycle_left.png", "things/motor bike.jpg"}


@pytest.fixture(scope="module")
def bike(media):
    return media / "photos/motorcycle_left.png", "--box", "60,40,280,200"


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.0, 1.0, 5.0]))
def test_classic_scoring_is_the_papers_formula(seed, polar):
    random = np.random.default_rng(seed)

    def document(count):
        records = np.zeros(count, ebow.RECORD)
        records["token"] = np.sort(random.integers(0, 2, (count, 4)) @ ebow.DIVISORS)
        records["radius"], records["theta"] = random.uniform(0, 0.7, count), random.uniform(-3, 3, count)
        return records

    def score(own):
        total = 0
        for word, own_weights in zip(query, weights, strict=True):
            for divisor, weight in zip(ebow.DIVISORS, own_weights, strict=True):
                if len(same := own[own["token"] // divisor == word["token"] // divisor]):
                    distances = abs(
                        same["radius"] * np.exp(1j * same["theta"]) - word["radius"] * np.exp(1j * word["theta"])
                    )
                    total += np.sqrt(len(same)) * weight * np.mean(1 / (1 + polar * distances))
        return total / np.sqrt(max(1, len(own)))

    query, weights, frames = document(9), random.random((9, 4), np.float32), [document(count) for count in (20, 0, 3)]
    ends = np.cumsum([len(own) for own in frames])
    found = classic_scores(query, weights, polar, np.concatenate(frames), np.append(0, ends[:-1]), ends)
    np.testing.assert_allclose(found, [score(own) for own in frames], rtol=1e-4)


def test_a_word_is_three_prototypes_with_truncated_distances():
    keypoints = detect(photo("astronaut"))
    vocabulary, one = fit_lexicon([keypoints]).vocabulary, keypoints.select([5])
    distances = np.linalg.norm(vocabulary.prototypes - root_sift(one.descriptors), axis=1)
    nearest, fields = np.argsort(distances)[:3], ebow.fields(vocabulary, one)
    (best,), (triple,), (coarse,), (fine,) = (fields[name].ids for name in ebow.FIELDS)
    assert best == nearest[0] and np.unravel_index(triple, (1024,) * 3) == tuple(nearest)
    assert np.unravel_index(coarse % 20**3, (20,) * 3) == tuple((distances[nearest] * 10).astype(int))
    assert np.unravel_index(fine % 10**3, (10,) * 3) == tuple((distances[nearest] * 100).astype(int) % 10)


@pytest.mark.parametrize(
    "mode",
    ["ebow", "ebow:best=0:triple=0:distances=1:digits=2", "sift", "cnn:vectors=global:knn=exact", "cnn:knn=exact"],
)
def test_a_mode_finds_the_other_view_equally_on_both_engines(search, collection, embedded_collection, bike, mode):
    hits = search(*bike, "-c", collection, "--mode", mode)
    assert {hit["path"] for hit in hits[:2]} == BIKES and hits == search(
        *bike, "-c", embedded_collection, "--mode", mode
    )
    assert {hit["path"] for hit in search(*bike, "-c", collection, "--mode", mode, "--path-prefix", "things/m")} < BIKES


def test_the_polar_boost_prefers_the_same_place(resight, search, tmp_path):
    thing, grey = photo("astronaut", (160, 160)), np.full((160, 320, 3), 128, np.uint8)
    for name, parts in (("left", (thing, grey)), ("right", (grey, thing))):
        save(tmp_path / "s" / f"{name}.png", np.hstack(parts))
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    boosted, plain = (
        search(tmp_path / "s/right.png", "-c", tmp_path / "c", "--mode", mode) for mode in ("ebow", "ebow:polar=0")
    )
    assert (
        boosted[0]["path"] == "right.png"
        and boosted[0]["score"] / boosted[1]["score"] > 1.3 * plain[0]["score"] / plain[1]["score"]
    )


def test_sift_does_not_depend_on_its_shards(search, embedded_collection, bike):
    snapshot = Service(embedded_collection).snapshot()
    sizes = [
        len(shard.rows)
        for shard in shards(snapshot, parse_mode("sift:memory=8").capacity, np.zeros(len(snapshot.table), int))
    ]
    total = sum(
        len(load_keypoints(snapshot.collection, snapshot.table.frame(row))) for row in range(len(snapshot.table))
    )
    assert len(sizes) > 1 and sum(sizes) == total and max(sizes) * DESCRIPTOR_BYTES <= 8e6
    whole, sharded = (
        search(*bike, "-c", embedded_collection, "--mode", f"sift:checks=20000:memory={mb}") for mb in (99, 8)
    )
    assert [hit["score"] for hit in sharded] == pytest.approx([hit["score"] for hit in whole], rel=0.02)
    assert [hit["frame"] for hit in sharded[:3]] == [hit["frame"] for hit in whole[:3]]


def test_pooling_and_unmasked_runs(search, embedded_collection, media, bike):
    def scores(*asked, mode):
        return {hit["document"]: hit["score"] for hit in search(*asked, "-c", embedded_collection, "--mode", mode)}

    images = media / "photos/brick.png", media / "photos/ihc.png"
    first, second = (scores(image, mode="ebow") for image in images)
    for pooling, pool in (("max", max), ("sum", sum)):
        pooled = scores(*images, mode=f"ebow:pooling={pooling}")
        assert all(
            pooled[name] == pytest.approx(pool([first[name], second[name]])) for name in pooled if "photos/" in name
        )
    summed = scores(images[0], mode="ebow:frames=sum")
    assert all((summed[name] > score) == ("films/" in name) for name, score in first.items())
    assert scores(*bike, mode="ebow:masked=false") == scores(bike[0], mode="ebow") != scores(*bike, mode="ebow")


def test_the_four_maskings():
    pixels = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    pixels[90:110, 20:100], mask = (255, 0, 0), np.zeros((100, 150), bool)
    mask[45:55, 10:50] = True
    box, square, zeros, blur = (view(pixels, mask, masking, 0.5) for masking in ("box", "square", "zeros", "blur"))
    assert (box == (255, 0, 0)).all() and box.shape == (VIEW, VIEW, 3)
    for seen in (square, zeros, blur):
        assert (seen[52:60, 31:81] == (255, 0, 0)).all()
    assert (square[:, :13] == GREY).all() and (zeros[:47] == GREY).all()
    assert blur[:25, 40:].std() < square[:25, 40:].std() / 5


def test_the_thesis_runs(resight, search, engine, tmp_path, monkeypatch):
    for name in ("motorcycle_right", "coffee", "coins"):
        save(tmp_path / "s" / f"{name}.png", photo(name))
    resight("index", tmp_path / "s", "-c", tmp_path / "c", "--engine", engine)
    asked = save(tmp_path / "q.png", photo("motorcycle_left")), "--box", "60,40,280,200", "-c", tmp_path / "c", "--mode"
    assert "Extracting resnet50-1: 100%" in resight("search", *asked, "thesis-global").stderr
    runs = {name[7:]: search(*asked, name) for name in PRESETS if name.startswith("thesis")}
    assert [hits[0]["path"] for hits in runs.values()] == ["motorcycle_right.png"] * 5
    scores = {name: hits[0]["score"] for name, hits in runs.items()}
    assert scores["concatenation"] == pytest.approx((scores["global"] + scores["local"]) / 2, abs=1e-5)
    assert scores["aggregation"] >= max(scores["global"], scores["local"])
    assert runs["global"][0]["box"] is None and runs["local"][0]["box"][2] > 150
    assert [hit["score"] for hit in search(*asked, "thesis-rerank:shortlist=1")[1:]] == [
        hit["score"] for hit in runs["global"][1:]
    ]
    monkeypatch.setattr(hierarchy, "region_candidates", None)  # they were found once, and are stored
    assert search(*asked, "cnn:vectors=local:masking=blur")[0]["path"] == "motorcycle_right.png"


def test_what_a_mode_has_built_follows_the_collection(resight, search, copied, media, tmp_path):
    new = save(tmp_path / "new.png", photo("rocket"))
    modes = ("ebow", "cnn:network=resnet50")
    assert [len(search(new, "-c", copied, "--mode", mode)) for mode in modes] == [11, 11]
    resight("index", new, "-c", copied)
    resight("remove", "films", "-c", copied)
    for mode in modes:
        hits = search(new, "-c", copied, "--mode", mode)
        assert (hits[0]["path"], len(hits)) == ("new.png", 9)


@pytest.mark.parametrize("mode", ["ebow", "sift", "sift:memory=8"])
def test_over_http_building_is_a_job(make_client, copy_collection, mode):
    client = make_client(copy_collection())

    def ask(name):
        return client.post("/api/search", data={"image": (io.BytesIO(encoded(photo(name))), "q"), "mode": mode})

    hits = finished(client, ask("coffee"))["result"]["hits"]
    assert hits[0]["path"] == "things/coffee.png" and ask("coffee").json == {"hits": hits}
    other = ask("coins")
    assert other.status_code == (202 if "memory" in mode else 200)
    assert (finished(client, other)["result"] if "memory" in mode else other.json)["hits"][0][
        "path"
    ] == "things/coins.png"
