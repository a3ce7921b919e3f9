"""A checkpoint with its later manifests is the plain replay of all manifests, and a write costs what it changes.

The catalog, the embedded engine and publishing are real here. Only the features are made up."""

import os
import shutil
from collections import Counter
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from indexer.encoding.fields import Schema
from indexer.engines import open_engine
from indexer.engines.embedded.index import MERGE_AT, SegmentedIndex
from indexer.ids import content_id
from indexer.media.content import READER, Content
from indexer.pipeline import publish as publishing
from indexer.pipeline.publish import publish
from indexer.store import checkpoint, layers, manifests
from indexer.store.collection import Collection
from indexer.store.filters import Facts, Filter
from indexer.store.layers import DamagedLayer, Layer, layer_bytes
from indexer.store.metadata import summarise
from indexer.store.records import File
from indexer.store.stacks import Stack, section_parts
from indexer.store.state import State
from indexer.store.status import Watcher
from indexer.store.table import FrameTable

SCHEMA = Schema((), {}, ("frame",))
PATHS = ("a", "a/b", 'tab\t"', os.fsdecode(b"\xff"), "é")
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def without_features(monkeypatch):
    """A frame's one field is its id. Nothing waits for the disk, and layers and packs come early."""
    generation = SimpleNamespace(schema=SCHEMA, fields=lambda frame: {"frame": frame.encode()})
    monkeypatch.setattr(publishing, "_fit", lambda *_: "fitted")
    monkeypatch.setattr(publishing, "_outgrown", lambda published, *_: not published.generation)
    monkeypatch.setattr(publishing, "Generation", SimpleNamespace(load=lambda _: generation))
    monkeypatch.setattr(publishing.frames, "load", lambda _, frame: frame)
    monkeypatch.setattr(publishing, "LOOSE_MANIFESTS", 2)
    monkeypatch.setattr(checkpoint, "SMALLEST", 0)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def made(folder):
    """A collection with two sources, its catalog, and the sources' ids."""
    collection = Collection.create(folder / "c")
    catalog = collection.catalog()
    return collection, catalog, [source.id for source in catalog.sources_at([folder / "one", folder / "two"])]


def picture(source, number):
    return File(source, f"{number}.jpg", 1, 2, Content(content_id(b"%d" % number), 4, 3, None, reader=READER))


def contents(state):
    """All that a state holds, apart from the times that a manifest's file gives."""
    held = {stack.name: dict(stack.items()) for stack in state.stacks}
    return held, state.heading() | {"position": state.position[:2]}


def assert_is_the_replay(collection, catalog):
    catalog.refresh()
    replayed = collection.catalog(replay=True)
    assert not replayed.state.layers
    for source in replayed.sources:  # before anything is read whole
        assert catalog.files_of(source) == replayed.files_of(source)
        assert [catalog.files.get((source, path)) for path in PATHS] == [replayed.files.get((source, p)) for p in PATHS]
    assert contents(collection.catalog().state) == contents(replayed.state)
    assert_is_table_of(FrameTable.of(catalog), replayed)
    for source, status in zip(replayed.sources, Watcher(collection).status().sources, strict=True):
        own = [content for file, content in replayed.indexed() if file.source == source]
        kinds = Counter(content.kind for content in own)
        assert (status.photos, status.videos) == (kinds["photo"], kinds["video"])
        assert status.frames == sum(len(content.times) for content in own)
        assert status.removed == sum(id == source for id, _ in replayed.excluded)
    return replayed


def assert_is_table_of(table, catalog):
    entries = sorted(catalog.indexed(), key=lambda entry: entry[0].key)
    rows = [(file, content, time) for file, content in entries for time in content.times]
    assert list(table.entries()) == entries and table.sources == catalog.sources
    assert table.keys.tolist() == [file.key + content.times.index(time) for file, content, time in rows]
    shots = [content.shot(time) if content.fps else (np.nan, np.nan) for _, content, time in rows]
    np.testing.assert_equal(table.shots, np.reshape(shots, (-1, 2)))
    where = Filter(path_prefix="a")
    assert table.admitted(where).tolist() == [where.admits(Facts.of(file)) for file, *_ in rows]
    for file, content in entries:
        assert table.copies(content.id) == [number for number, own in enumerate(entries) if own[1].id == content.id]
        later = [number for number, own in enumerate(entries) if own[0].added >= file.added]
        assert table.added_since(file.added).tolist() == table.firsts[later].tolist()
    assert table.fields == summarise(file.metadata for file, _ in entries)


def assert_is_published(collection, replayed):
    published = collection.published()
    assert_is_table_of(FrameTable.saved(collection, published), replayed)
    wanted = {key: frame for file, own in replayed.indexed() for key, frame in enumerate(own.frames, file.key)}
    if wanted:
        index = open_engine(collection, published.engine).open(published.index, SCHEMA)
        documents = [document for segment in index.segments for document in segment.documents()]
        assert sorted((each.key, each.fields["frame"].decode()) for each in documents) == sorted(wanted.items())


places = st.tuples(st.integers(0, 1), st.sampled_from(PATHS))
fields = st.dictionaries(st.sampled_from(["year", "Year2", "by"]), st.sampled_from([1, 1.5, "1", True, "2020-01-02"]))
records = st.tuples(places, st.integers(0, 4), st.sampled_from([0, READER, READER]), st.sampled_from(["", "", "hurt"]))
steps = st.one_of(
    st.tuples(st.just("record"), st.lists(records, min_size=1, max_size=6)),
    st.tuples(st.just("record"), st.lists(records, min_size=1, max_size=1)),
    st.tuples(st.just("describe"), st.lists(st.tuples(places, fields), max_size=5)),
    st.tuples(st.sampled_from(["gone", "missing", "back", "exclude", "readmit", "drop", "late"]), places),
)
endings = st.sampled_from(["nothing", "publish", "publish", "rival", *range(12)])  # a number of writes before a kill


def take(step, catalog, ids):
    kind, given = step
    if kind == "record":
        catalog.sources_at([catalog.folder.parents[1] / name for name in ("one", "two")])
        files = []
        for (source, path), number, reader, problem in given:
            filmed = (1.0, [0.0, 1.0, 2.0][: 2 + reader], [0.0, 1.0], 3.0) if number > 2 else ()
            content = Content(content_id(b"%d" % number), 4, 3, None, *filmed, reader=reader) if number else None
            files.append(File(ids[source], path, 1, 2, content, problem))
        catalog.record(files)
    elif kind == "describe":
        catalog.describe({(ids[source], path): own for (source, path), own in given})
    elif kind == "late":  # by a machine whose view of the folder was stale
        manifests.write(catalog.folder, "0000000001", {"gone": [[ids[given[0]], given[1]]]})
    else:
        named = [(ids[given[0]], given[1])]
        absences = [named * (kind == which) for which in ("gone", "missing", "back")]
        catalog.note_absences(*absences)
        catalog.exclude(named * (kind == "exclude"), sources=[named[0][0]] * (kind == "drop"))
        catalog.readmit(named * (kind == "readmit"))


def publish_until_killed(monkeypatch, collection, writes):
    """Every rename and every deletion counts as a write."""
    done = count()

    def mortal(real):
        def write(*arguments, **options):
            if next(done) >= writes:
                raise Killed
            return real(*arguments, **options)

        return write

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", mortal(os.replace))
        patch.setattr(type(collection.folder), "unlink", mortal(type(collection.folder).unlink))
        try:
            publish(collection)
        except Killed:
            return


@settings(reusing_fixtures, max_examples=25)
@given(st.lists(st.tuples(steps, endings), min_size=6, max_size=14))
def test_any_history_with_kills_and_rivals_is_its_replay(tmp_path_factory, monkeypatch, history):
    collection, catalog, ids = made(tmp_path_factory.mktemp("history"))
    for step, ending in history:
        take(step, catalog, ids)
        before = collection.catalog(replay=True).version
        if isinstance(ending, int):
            publish_until_killed(monkeypatch, collection, 2 * ending)
        elif ending != "nothing":
            publish(collection, catalog=catalog if ending == "publish" else None)
        replayed = assert_is_the_replay(collection, catalog)
        assert replayed.version == before
        if ending in ("publish", "rival"):
            assert_is_published(collection, replayed)
    assert manifests.mend(catalog.folder) == []


stack_keys = st.tuples(*[st.sampled_from(["", "a", "a\t", 'a",'])] * 2)


@reusing_fixtures
@given(st.lists(st.tuples(st.dictionaries(stack_keys, st.none() | st.integers()), st.integers(0, 3)), max_size=6))
def test_a_stack_is_a_dictionary(rounds):
    saved, plain = [], {}
    for changes, merged in rounds:
        stack = Stack(saved, "s")
        for key, value in changes.items():
            stack.put(key, value)
        plain = {key: value for key, value in (plain | changes).items() if value is not None}
        assert [stack.get(key) for key in (*changes, *plain)] == [plain.get(key) for key in (*changes, *plain)]
        assert dict(stack.below("a")) == {key: value for key, value in plain.items() if key[0] == "a"}
        assert dict(stack.items()) == plain
        merged = min(merged, len(saved))
        entries = stack.merged(stack.unsaved(), merged)
        saved = [*saved[: len(saved) - merged], Layer(layer_bytes({}, section_parts("s", entries)))]


def test_many_single_writes_leave_few_files_and_read_none_of_the_rest(tmp_path, monkeypatch):
    collection, catalog, (source, _) = made(tmp_path)
    catalog.record([picture(source, number) for number in range(1000, 3000)])
    publish(collection)
    (base,) = collection.checkpoint.iterdir()
    for owner, name in ((Stack, "_all"), (FrameTable, "__init__"), (SegmentedIndex, "keys")):
        monkeypatch.delattr(owner, name)
    monkeypatch.setattr(publishing, "_networks", lambda _, old: old.networks)
    applied, real = [], State.apply
    monkeypatch.setattr(State, "apply", lambda state, manifest: applied.append(1) or real(state, manifest))
    for number in range(64):
        writer = catalog if number % 2 else collection.catalog()
        writer.record([picture(source, number)], gone=[(source, f"{1000 + number}.jpg")] * (number % 8 == 0))
        publish(collection, catalog=writer)
    assert len(applied) == 64 and base.exists() and len(list(collection.checkpoint.iterdir())) <= 6
    assert len(manifests.names_in(catalog.folder)) <= 8
    assert len(list(collection.folder.glob("index/*/*.segment"))) <= MERGE_AT + 1
    assert collection.catalog().frame_count == 2000 + 64 - 8


@pytest.fixture
def packed(tmp_path):
    """A collection whose manifests, a removal among them, are all in packs."""
    collection, catalog, (source, _) = made(tmp_path)
    for number in range(5):
        catalog.record([picture(source, 100 * number + own) for own in range(60)])
        catalog.exclude([(source, "1.jpg")] * (number == 1))
        publish(collection, catalog=catalog)
    manifests.pack(catalog.folder, catalog.state.position.loose)
    assert not manifests.loose_among(manifests.names_in(catalog.folder))
    return collection


@pytest.mark.parametrize("fault", ["cut", "altered", "deleted"])
def test_a_damaged_pack_is_restored(packed, fault):
    before, path = contents(packed.catalog().state), min(packed.folder.glob("manifests/*"))
    data = path.read_bytes()
    path.unlink()
    if fault != "deleted":
        path.write_bytes(data[:99] if fault == "cut" else data.replace(b"1.jpg", b"2.jpg"))
    assert manifests.mend(path.parent) == [path.name]
    assert contents(packed.catalog(replay=True).state) == before


def test_an_altered_manifest_is_packed_from_its_spare(packed):
    catalog = packed.catalog()
    catalog.exclude([(next(iter(catalog.sources)), "3.jpg")])
    (path,) = packed.folder.glob("manifests/*.json")
    path.write_text(path.read_text().replace("3.jpg", "4.jpg"))
    manifests.pack(catalog.folder, [path.name])
    assert packed.catalog(replay=True).excluded == catalog.excluded


def test_a_backup_that_packing_overtakes_misses_nothing_and_old_spares_go(packed, tmp_path, monkeypatch):
    catalog = packed.catalog()
    catalog.exclude([(next(iter(catalog.sources)), "3.jpg")])
    listed = [path for path in packed.folder.rglob("*") if path.is_file()]
    manifests.pack(catalog.folder, catalog.state.position.loose)
    for path in filter(lambda path: path.exists(), listed):
        (copy := tmp_path / "backup" / path.relative_to(packed.folder)).parent.mkdir(exist_ok=True, parents=True)
        shutil.copy(path, copy)
    assert manifests.mend(tmp_path / "backup" / "manifests")
    assert Collection(tmp_path / "backup").catalog(replay=True).excluded == catalog.excluded

    monkeypatch.setattr(manifests, "RETIRED_SECONDS", -1)
    catalog.exclude([(next(iter(catalog.sources)), "4.jpg")])
    manifests.pack(catalog.folder, catalog.state.position.loose)
    assert sorted(path.name for path in (packed.folder / manifests.SPARES).iterdir()) == manifests.names_in(
        catalog.folder
    )


def test_damage_in_a_mapped_layer_is_noticed_where_it_is_read_and_then_passed_over(packed, monkeypatch):
    monkeypatch.setattr(layers, "READ_WHOLE", 0)
    before = dict(packed.catalog(replay=True).files)
    path = max(packed.checkpoint.iterdir(), key=lambda path: path.stat().st_size)
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(data.replace(b"7.jpg", b"8.jpg", 1))
    catalog = packed.catalog()
    with pytest.raises(DamagedLayer, match="resight verify"):
        dict(catalog.files)
    publish(packed, catalog=catalog)
    assert dict(packed.catalog().files) == before and packed.catalog().state.layers


def test_a_kill_that_leaves_the_right_count_of_wrong_frames_is_mended(packed, monkeypatch):
    catalog = packed.catalog()
    old = next(iter(catalog.files.values()))
    new = picture(old.source, 9999)
    catalog.record([new], gone=[old.place])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(checkpoint, "save", lambda *_: 1 / 0)
        publish(packed)
    catalog.record([old], gone=[new.place])
    publish(packed)
    assert_is_published(packed, catalog)
