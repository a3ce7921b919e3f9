"""The contract that both engines keep, Elasticsearch in each of its major versions."""

import os
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.encoding.fields import Schema, Tokens
from indexer.encoding.whitening import as_bytes
from indexer.engines import elastic_index, elastic_merging, open_engine
from indexer.engines.base import Document, IndexLost
from indexer.engines.embedded import index as embedded
from indexer.engines.embedded import reader
from indexer.errors import BadInput
from indexer.features.vectors import unit
from indexer.store.filters import EVERYTHING, Facts, Filter
from scripts.elasticsearch_server import RELEASES, USUAL_MAJOR, throwaway

SCHEMA = Schema(("words",), {"one": (1, 16), "many": (3, 8)}, ("blob",))
ROUNDED_SCALE = 0.005
BASE = 1 << 61  # keys are too large for a double


def document(number, version=0):
    random = np.random.default_rng([number, version])
    facts = Facts(
        f"s{number % 3}", f"dir{number % 2}/%C3%A9{number}.jpg", "video" if number % 4 else "photo", number - 5
    )
    fields = {
        "words": Tokens(random.choice(3000, 40 * (number % 5), replace=False) * 10**6, float(random.uniform(0.5, 2))),
        "one": random.integers(-127, 128, (1, 16), np.int8) * np.int8(number != 7),
        "many": random.integers(-127, 128, (3, 8), np.int8),
        "blob": random.bytes(number % 7 * 101),
    }
    return Document(BASE + number, facts, fields)


DOCUMENTS = [document(number) for number in range(60)]
FILTERS = [
    (EVERYTHING, lambda facts: True),
    (Filter(sources=("s0", "s2")), lambda facts: facts.source != "s1"),
    (Filter(path_prefix="dir1/%C3%A91"), lambda facts: facts.path.startswith("dir1/%C3%A91")),
    (Filter(path_prefix="dir*"), lambda facts: False),
    (Filter(kind="photo", since=-1, until=35), lambda facts: facts.kind == "photo" and -1 <= facts.date <= 35),
    (Filter(until=0), lambda facts: facts.date <= 0),
]


@pytest.fixture(
    scope="module", params=["embedded", *RELEASES], ids=["embedded", *map("elasticsearch{}".format, RELEASES)]
)
def engine(request):
    """The session's server is of one major version, and the other gets a server of its own."""
    if request.param == "embedded":
        yield "embedded"
    elif request.param == USUAL_MAJOR:
        yield request.getfixturevalue("elasticsearch")
    else:
        with throwaway(request.param) as url:
            yield url


def new_engine(engine, folder):
    return open_engine(SimpleNamespace(folder=folder, id=os.urandom(6).hex()), engine)


def fetched(index, field, keys):
    return {
        keys[place]: bytes(blobs.data[start:end])
        for blobs in index.fetch(field, np.array(keys, np.int64))
        for place, start, end in zip(blobs.places, blobs.starts, blobs.ends, strict=True)
    }


def assert_ranks(ranking, scores, count, tolerance=ROUNDED_SCALE):
    expected = sorted(scores.values(), reverse=True)[:count]
    np.testing.assert_allclose(ranking.scores, expected, rtol=tolerance)
    np.testing.assert_allclose([scores[key] for key in ranking.keys.tolist()], expected, rtol=tolerance)


@pytest.fixture(scope="module")
def index(engine, tmp_path_factory):
    opened = new_engine(engine, tmp_path_factory.mktemp("engine"))
    index = opened.create("main", SCHEMA)
    index.put(iter(DOCUMENTS[:25]))
    index.put(iter(DOCUMENTS[25:]))
    return opened.open("main", SCHEMA)


@pytest.mark.parametrize(("where", "passes"), FILTERS)
@pytest.mark.parametrize(("tokens", "count"), [(0, 5), (12, 100), (300, 5), (2500, 100)])
def test_tokens_rank_by_weight_times_scale(index, where, passes, tokens, count):
    random = np.random.default_rng(tokens)
    ids, weights = random.choice(3100, tokens, replace=False) * 10**6, random.uniform(0.1, 9, tokens).astype("f4")
    scores = {
        each.key: weights[np.isin(ids, each.fields["words"].ids)].sum() * each.fields["words"].scale
        for each in DOCUMENTS
        if passes(each.facts)
    }
    assert_ranks(
        index.top_by_tokens("words", ids, weights, count, where), {k: s for k, s in scores.items() if s}, count
    )


@pytest.mark.parametrize(("where", "passes"), FILTERS)
@pytest.mark.parametrize(("field", "count"), [("one", 4), ("one", 100), ("many", 4), ("many", 100)])
def test_vectors_rank_by_their_best_product(index, where, passes, field, count):
    vector = np.random.default_rng(1).integers(-127, 128, SCHEMA.vectors[field][1], np.int8)
    scores = {each.key: (each.fields[field].astype(int) @ vector).max() for each in DOCUMENTS if passes(each.facts)}
    assert_ranks(index.top_by_vector(field, vector, count, where), scores, count, tolerance=1e-3)


@pytest.mark.parametrize("field", ["blob", "one", "many"])
def test_fields_come_back_byte_for_byte(index, field):
    keys = [BASE + number for number in (41, 7, 999, 0, 2, 30, 13)]
    expected = {each.key: bytes(each.fields[field]) for each in DOCUMENTS if each.key in keys}
    assert fetched(index, field, keys) == expected == fetched(index, field, keys)


def test_fields_that_are_fetched_together_stay_with_their_keys(index, monkeypatch):
    monkeypatch.setattr(elastic_index, "MOST_FETCHED", 7)
    numbers = np.random.default_rng(0).permutation(70)
    for asked in (numbers[:20], numbers):  # the second time, some are cached
        for field, found in index.fetch_together(["many", "blob"], BASE + asked).items():
            values = {asked[place]: bytes(value) for blobs in found for place, value in blobs.items()}
            assert values == {number: bytes(DOCUMENTS[number].fields[field]) for number in asked if number < 60}


def test_put_replaces_and_delete_forgets(engine, tmp_path):
    opened = new_engine(engine, tmp_path)
    index = opened.create("main", SCHEMA)
    assert (index.count(), index.keys().tolist(), fetched(index, "blob", [BASE])) == (0, [], {})
    assert len(index.top_by_vector("one", np.ones(16, np.int8), 5, EVERYTHING).keys) == 0
    index.put(DOCUMENTS[:10])
    index.put([document(3, version=1)])
    index.delete(np.array([BASE + 4, BASE + 999]))
    index = opened.open("main", SCHEMA)
    assert sorted(index.keys().tolist()) == [BASE + number for number in range(10) if number != 4]
    assert fetched(index, "blob", [BASE + 3, BASE + 4]) == {BASE + 3: document(3, version=1).fields["blob"]}
    assert BASE + 4 not in index.top_by_vector("many", np.ones(8, np.int8), 20, EVERYTHING).keys
    assert index.count() == 9 and opened.is_intact("main")


def test_indexes_are_listed_and_dropped(engine, tmp_path):
    opened = new_engine(engine, tmp_path)
    opened.create("first", SCHEMA)
    opened.create("second", SCHEMA)
    opened.drop("first")
    opened.drop("never")
    assert opened.names() == ["second"]
    with pytest.raises(IndexLost, match="resight rebuild"):
        opened.open("first", SCHEMA)


def test_a_write_does_not_revive_a_lost_elasticsearch_index(elasticsearch, tmp_path):
    opened = new_engine(elasticsearch, tmp_path)
    index = opened.create("main", SCHEMA)
    opened.drop("main")
    with pytest.raises(IndexLost):
        index.put(DOCUMENTS[:2])
    assert opened.names() == []


def test_an_elasticsearch_index_without_its_vectors_is_lost(elasticsearch, tmp_path):
    opened = new_engine(elasticsearch, tmp_path)
    index = opened.create("main", SCHEMA)
    index.put(DOCUMENTS[:2])
    opened.client.indices.delete(index=index.halves[1])
    assert opened.names() == ["main"] and not opened.is_intact("main")
    with pytest.raises(IndexLost):
        opened.open("main", SCHEMA)
    assert opened.create("main", SCHEMA).count() == 0


def test_a_write_that_stops_between_the_halves_lists_no_frame_and_is_erased(elasticsearch, tmp_path, monkeypatch):
    index = new_engine(elasticsearch, tmp_path).create("main", SCHEMA)
    index.put(DOCUMENTS[:2])
    monkeypatch.setattr(elastic_index, "main_source", lambda document: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        index.put(DOCUMENTS[2:5])
    assert index.keys().tolist() == [BASE, BASE + 1]
    index.expunge()
    assert sorted(index.top_by_vector("one", np.ones(16, np.int8), 9, EVERYTHING).keys) == [BASE, BASE + 1]


def test_only_a_large_write_compacts_an_elasticsearch_index(elasticsearch, tmp_path, monkeypatch):
    monkeypatch.setattr(elastic_index, "COMPACTED_FRAMES", 10)
    monkeypatch.setattr(elastic_merging, "HISTORY_SECONDS", 0)
    index, segments = new_engine(elasticsearch, tmp_path).create("main", SCHEMA), []
    for batch in (DOCUMENTS[:3], DOCUMENTS[3:6], DOCUMENTS[6:20]):
        index.put(batch)
        segments.append(index.client.indices.stats(index=index.halves)["_all"]["primaries"]["segments"]["count"])
    assert segments == [2, 4, 2]


def test_the_cache_of_elasticsearch_can_be_turned_off(elasticsearch, tmp_path, monkeypatch):
    opened = new_engine(elasticsearch, tmp_path)
    writer = opened.create("main", SCHEMA)
    writer.put(DOCUMENTS[:2])
    monkeypatch.setenv("RESIGHT_ES_CACHE_MB", "0")
    index = opened.open("main", SCHEMA)
    assert fetched(index, "blob", [BASE + 1]) == {BASE + 1: DOCUMENTS[1].fields["blob"]}
    writer.delete(np.array([BASE + 1]))
    assert fetched(index, "blob", [BASE + 1]) == {}
    monkeypatch.setenv("RESIGHT_ES_CACHE_MB", "1 GB")
    with pytest.raises(BadInput, match="RESIGHT_ES_CACHE_MB"):
        opened.open("main", SCHEMA)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 30), min_size=1, max_size=9)), max_size=14))
def test_segments_and_merges_behave_like_a_dictionary(tmp_path_factory, steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedded, "SEGMENT_SIZE", 8)
        patch.setattr(embedded, "MERGE_AT", 2)
        opened, model = new_engine("embedded", tmp_path_factory.mktemp("merges")), {}
        index = opened.create("main", SCHEMA)
        for version, (adds, numbers) in enumerate(steps):
            model = {key: held for key, held in model.items() if key - BASE not in numbers}
            if adds:
                model |= {BASE + number: document(number, version) for number in numbers}
                index.put(model[BASE + number] for number in numbers)
            else:
                index.delete(BASE + np.array(list(numbers)))
    index, ids = opened.open("main", SCHEMA), np.arange(3000) * 10**6
    assert fetched(index, "blob", [BASE + n for n in range(31)]) == {
        k: held.fields["blob"] for k, held in model.items()
    }
    words = {key: held.fields["words"] for key, held in model.items() if held.facts.source == "s1"}
    scores = {key: len(own.ids) * own.scale for key, own in words.items() if len(own.ids)}
    assert_ranks(index.top_by_tokens("words", ids, np.ones(3000, "f4"), 50, Filter(("s1",))), scores, 50)


def test_approximate_search_finds_the_near_among_many(engine, tmp_path):
    random, schema = np.random.default_rng(0), Schema((), {"many": (2, 64)}, ())
    centres = random.normal(40, 20, (300, 64))
    vectors = (centres[random.integers(0, 300, (3000, 2))] + random.normal(0, 8, (3000, 2, 64))).clip(-127, 127)
    vectors = (vectors / np.linalg.norm(vectors, axis=2, keepdims=True) * 256).round().astype(np.int8)
    index = new_engine(engine, tmp_path).create("main", schema)
    index.put(Document(key, Facts("s", "p", "photo", 0), {"many": own}) for key, own in enumerate(vectors))
    expected = np.argsort(-(vectors.astype(int) @ vectors[7, 1]).max(axis=1))[:10]
    assert len(np.intersect1d(index.top_by_vector("many", vectors[7, 1], 10, EVERYTHING).keys, expected)) >= 9


@settings(max_examples=5)
@given(st.integers(0, 2**32 - 1))
def test_approximate_search_agrees_with_exact_search_over_uneven_segments(tmp_path_factory, seed):
    """A segment may be one photograph, the near copies of a still camera, or a thousand of all kinds."""
    random, schema = np.random.default_rng(seed), Schema((), {"one": (1, 256)}, ())
    kinds = random.normal(0.5, 1, (40, 256))
    batches = [
        kinds[random.integers(0, 40, size)] + random.normal(0, 0.7, (size, 256)) for size in (1, 1500, 2, 1, 900)
    ]
    batches += [kinds[kind] + random.normal(0, 0.05, (size, 256)) for kind, size in ((0, 400), (1, 7), (2, 1))]
    batches = [as_bytes(unit(batch)) for batch in batches]
    vectors, keys = np.vstack(batches), count()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "LEAST_REFINED", 150)
        index = new_engine("embedded", tmp_path_factory.mktemp("uneven")).create("main", schema)
        for batch in batches:
            index.put(Document(next(keys), Facts("s", "p", "photo", 0), {"one": own[None]}) for own in batch)
        for batch in batches:
            query = as_bytes(unit(unit(batch[0].astype(float)) + random.normal(0, 0.01, 256)))
            exact = np.sort(vectors.astype(int) @ query)[::-1][:10]
            found = index.top_by_vector("one", query, 10, EVERYTHING).scores
            assert found[0] >= 0.999 * exact[0] and (found >= 0.98 * exact).all()
