"""What keeps a large collection quick, shown on a small one."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.features.sift import detect
from indexer.media.content import Content
from indexer.store import checkpoint
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection, Published
from indexer.store.filters import EVERYTHING
from indexer.store.records import File
from indexer.store.table import FrameTable
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.service.core import Service
from tests.helpers import photo, save


@given(st.lists(st.tuples(st.binary(min_size=1, max_size=9), st.integers(0, 4), st.integers(0, 2)), max_size=9))
def test_a_saved_table_is_the_catalogs(tmp_path_factory, listed):
    """Under any name, also one that is not UTF-8, and with copies."""
    collection = Collection.create(tmp_path_factory.mktemp("table"))
    catalog = collection.catalog()
    (source,) = catalog.sources_at([collection.library])
    for name, frames, copy in listed:
        filmed = (1.0, [float(time) for time in range(frames)], [0.0, 2.0][: 1 + frames // 3], 5.0) if frames else ()
        catalog.record([File(source.id, os.fsdecode(name), 1, 2, Content(f"{frames}{copy:023}", 4, 3, None, *filmed))])
    saved = checkpoint.save(collection.checkpoint, checkpoint.layers_of(catalog.state))
    table = FrameTable.saved(collection, Published(catalog=catalog.version, checkpoint=saved))
    assert list(table.entries()) == sorted(catalog.indexed(), key=lambda entry: entry[0].key)
    assert table.sources == catalog.sources and sorted(table.sample(99)) == list(range(len(table)))
    for row in range(len(table)):
        content = table.content(row)
        assert row in table.rows_of([table.frame(row)])
        np.testing.assert_equal(table.shots[row], content.shot(table.time(row)) if content.fps else np.nan)


def test_a_search_reads_manifests_only_when_its_table_is_damaged(resight, search, copy_collection, media, monkeypatch):
    folder, reads, real = copy_collection(), [], Catalog.refresh
    monkeypatch.setattr(Catalog, "refresh", lambda self: reads.append(1) or real(self))
    asked = (media / "photos/brick.png", "-c", folder, "--mode", "bow")
    before = search(*asked)
    assert not reads
    (table,) = folder.glob("checkpoint/*.layer")
    whole = table.read_bytes()
    table.write_bytes(whole[:700] + bytes(100) + whole[800:])
    assert search(*asked) == before and reads
    resight("index", media / "films", "-c", folder)
    assert FrameTable.saved(Collection(folder), Collection(folder).published())


def test_a_new_file_leaves_the_segments_as_they_are(resight, copy_collection, tmp_path):
    folder = copy_collection()
    before = {path: path.stat().st_mtime_ns for path in folder.glob("index/*/*.segment")}
    resight("index", save(tmp_path / "new.png", photo("rocket", (160, 120))), "-c", folder)
    after = {path: path.stat().st_mtime_ns for path in folder.glob("index/*/*.segment")}
    assert before.items() < after.items() and len(after) == len(before) + 1
    assert len(list(folder.glob("checkpoint/*"))) == 1


@pytest.mark.parametrize(("mode", "rescored", "verified"), [("bow", 1, 2), ("bow:rescored=1", 100, 1)])
def test_what_looks_promising_is_rescored_unless_capped(search, collection, media, tune, mode, rescored, verified):
    tune(rescored=rescored)
    hits = search(media / "photos/motorcycle_left.png", "-c", collection, "--mode", mode)
    assert [hit["path"] for hit in hits[:2]] == ["motorcycle_left.png", "things/motor bike.jpg"]
    assert sum(hit["verified"] for hit in hits) == verified


def test_a_verified_frame_brings_in_what_the_tokens_missed(collection, monkeypatch):
    snapshot = Service(collection).snapshot()
    keys = {file.path: file.key for file, _ in snapshot.table.entries()}
    query, strangers = (
        KeypointQuery.of(snapshot, detect(photo("motorcycle_left"))),
        ["brick.png", "ihc.png", "three.mp4"],
    )
    for first, is_found in (("motorcycle_left.png", True), ("things/coins.png", False)):
        found = np.array([keys[name] for name in (first, *strangers)])
        monkeypatch.setattr(KeypointQuery, "by_tokens", lambda *_, found=found: found)
        candidates = query.candidates(4, EVERYTHING).tolist()
        assert len(set(candidates)) == 4 and (keys["things/motor bike.jpg"] in candidates) == is_found


def test_many_examples_share_the_shortlist_and_still_fill_a_page(search, embedded_collection, media, monkeypatch, tune):
    depths, real = [], KeypointQuery.candidates
    tune(depths=(4, 12))
    monkeypatch.setattr(KeypointQuery, "candidates", lambda *asked: depths.append(asked[1]) or real(*asked))
    hits = search(*[media / "photos/things/coffee.png"] * 8, "-c", embedded_collection, "--mode", "bow", "--top", 9)
    assert depths == [1] * 8 + [3] * 8 + [12] * 8 and len(hits) == 9 and hits[0]["path"] == "things/coffee.png"
