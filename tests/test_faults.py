"""Crashes, full disks, damage and rival writers lose nothing."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from indexer.engines import open_engine
from indexer.engines.base import Document
from indexer.errors import Unavailable, Unreadable
from indexer.media import isolation
from indexer.pipeline import erasure, intake
from indexer.pipeline.publish import publish
from indexer.pipeline.removal import remove
from indexer.pipeline.repair import rebuild
from indexer.store.collection import Collection
from indexer.store.frames import load
from indexer.store.state import State
from search_api.service.core import Service
from tests import misbehaving
from tests.helpers import film, pan, photo, save
from tests.upkeep import holdings, small, stored_bytes


def command(*arguments):
    return subprocess.Popen([sys.executable, "-m", "cli", *map(str, arguments)], stderr=subprocess.PIPE, text=True)


def test_a_decoder_that_hangs_or_crashes_costs_only_its_file(monkeypatch):
    worker = isolation.Worker()
    with pytest.raises(Unreadable, match="crashed"):
        list(worker.stream(misbehaving.crash))
    with pytest.raises(Unreadable, match="ZeroDivisionError"):
        list(worker.stream(misbehaving.count, 0))
    with monkeypatch.context() as patch, pytest.raises(Unreadable, match="gave nothing"):
        patch.setattr(isolation, "PATIENCE", 0.2)
        list(worker.stream(misbehaving.hang))
    assert list(worker.stream(misbehaving.count, 3)) == [1, 2, 3]
    worker.close()


@pytest.mark.parametrize(
    ("sign", "stop"),
    [("thumbnails/*/*.jpg", signal.SIGINT), ("features/*/*/*.npz", signal.SIGKILL), ("generations/*", signal.SIGKILL)],
)
def test_a_killed_index_is_finished_by_the_same_command(
    resight, media, embedded_collection, engine, tmp_path, sign, stop
):
    arguments = ("index", media / "photos", media / "films", "-c", tmp_path / "c", "--engine", engine)
    with command(*arguments) as process:
        while not list((tmp_path / "c").glob(sign)) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    done = {path: path.stat().st_mtime_ns for path in (tmp_path / "c").glob("thumbnails/*/*.jpg")}
    resight("status", "-c", tmp_path / "c")
    resight(*arguments)
    assert holdings(tmp_path / "c") == holdings(embedded_collection)
    assert done == {path: path.stat().st_mtime_ns for path in done}


@pytest.mark.parametrize("job", ["index", "rebuild"])
def test_a_disk_that_fills_at_any_write_loses_nothing(resight, search, copied, media, tmp_path, monkeypatch, job):
    before, new = holdings(copied), save(tmp_path / "new.png", photo("rocket", (120, 90)))
    arguments, real = ("index", new, "-c", copied) if job == "index" else ("rebuild", "-c", copied), os.fsync

    def fsync(descriptor):
        room.pop() if room else misbehaving.fail(OSError(errno.ENOSPC, "No space left on device"))
        real(descriptor)

    for writes in (0, 1, 2, 4, 8, 24, 1000):
        room = [None] * writes
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            result = resight(*arguments, status=None)
        assert result.exit_code == 0 or (result.exit_code == 1 and "No space left" in result.stderr)
        assert search(media / "photos/brick.png", "-c", copied, "--mode", "bow")[0]["path"] == "brick.png"
    assert set(before) <= set(holdings(copied)) and len(holdings(copied)) == len(before) + (job == "index")
    assert not list(copied.rglob("*.tmp"))


def test_shards_are_written_at_once_by_separate_processes(media, embedded_collection, engine, tmp_path):
    arguments = ("index", media / "photos", media / "films", "-c", tmp_path / "c", "--engine", engine, "--shard")
    writers = [command(*arguments, shard) for shard in ("1/2", "2/2", "2/2")]
    assert [(writer.communicate()[1].count("Traceback"), writer.returncode) for writer in writers] == [(0, 0)] * 3
    assert holdings(tmp_path / "c") == holdings(embedded_collection)


@pytest.mark.parametrize("remedy", ["rebuild", "verify", "index"])
def test_a_lost_index_is_built_again_from_the_store(resight, search, copied, media, engine, remedy):
    before, collection = search(media / "photos/brick.png", "-c", copied), Collection(copied)
    open_engine(collection, engine).drop(collection.published().index)
    assert "resight rebuild" in resight("search", media / "photos/brick.png", "-c", copied, status=1).stderr
    resight(remedy, *[media / "films"] * (remedy == "index"), "-c", copied)
    assert search(media / "photos/brick.png", "-c", copied) == before


@pytest.mark.parametrize(
    "pattern",
    [
        "features/sift-*/*/*",
        "features/dinov2-small-1/*/*",
        "thumbnails/*/*",
        "generations/*/generation.npz",
        "features/dinov2-small-parts-1/*/*",
        "index/*/*.segment",
    ],
)
def test_verify_finds_damage_and_repairs_it(resight, search, copy_collection, media, pattern):
    folder = copy_collection()
    before = search(media / "photos/brick.png", "-c", folder)
    assert "0 repairs" in resight("verify", "-c", folder).stdout
    path = min(folder.glob(pattern))
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + bytes(len(data) - len(data) // 2))
    assert "1 repairs, 0 faults left" in resight("verify", "-c", folder).stdout
    assert search(media / "photos/brick.png", "-c", folder) == before


def test_verify_says_what_it_cannot_repair(resight, tmp_path):
    folder = tmp_path / "c"
    for name in ("coffee", "rocket"):
        save(tmp_path / "s" / f"{name}.png", photo(name, (120, 90)))
    resight("index", tmp_path / "s", "-c", folder)
    before = holdings(folder)
    (tmp_path / "s" / "coffee.png").rename(tmp_path / "away.png")
    shutil.rmtree(folder / "features")
    assert "coffee.png: its features are damaged" in resight("verify", "-c", folder, status=1).stdout
    assert holdings(folder) == before[1:]
    (tmp_path / "away.png").rename(tmp_path / "s" / "coffee.png")
    for copies in ("manifests", "spare-manifests"):
        min(folder.glob(f"{copies}/*")).write_text('{"sour')
    assert "resight verify" in resight("rebuild", "-c", folder, status=1).stderr
    assert "resight index" in resight("verify", "-c", folder, status=1).stdout
    resight("index", tmp_path / "s", "-c", folder)
    assert holdings(folder) == before


@pytest.mark.parametrize("fault", ["cut", "altered", "deleted"])
def test_a_damaged_manifest_forgets_no_removal(resight, copy_collection, media, fault):
    folder = copy_collection()
    resight("remove", "brick.png", "-c", folder)
    before, manifest = holdings(folder), max(folder.glob("manifests/*"))
    text = manifest.read_text()
    manifest.unlink()
    if fault != "deleted":
        manifest.write_text(text[:9] if fault == "cut" else text.replace("brick", "brack"))
    assert "restored from its spare" in resight("verify", "-c", folder).stdout
    resight("index", media / "photos", "-c", folder)
    assert holdings(folder) == before


def test_verify_gets_past_a_damaged_published_file(resight, copy_collection):
    folder = copy_collection()
    before = holdings(folder)
    (folder / "published.json").write_text("{")
    assert "published.json was damaged" in resight("verify", "-c", folder, status=1).stdout
    assert holdings(folder) == before


@pytest.mark.parametrize(("pattern", "left"), [("thumbnails/*/*", 3), ("features/sift-*/*/*", 2)])
def test_damage_to_one_frame_of_an_offline_video_costs_only_that(resight, make_client, tmp_path, pattern, left):
    source, folder = tmp_path / "s", tmp_path / "c"
    film(source / "clip.mp4", pan("chelsea", 30))
    resight("index", source, "-c", folder)
    before, stored = holdings(folder), stored_bytes(folder)
    away = source.rename(tmp_path / "away")
    lost = min(folder.glob(pattern))
    lost.unlink()
    for _ in range(2):
        assert "clip.mp4: 1 of its" in resight("verify", "-c", folder, status=1).stdout
    resight("rebuild", "-c", folder)
    assert len(holdings(folder)) == left and stored.keys() - stored_bytes(folder).keys() <= {lost}
    with make_client(folder).get(f"/api/frames/{holdings(folder)[0][1]}/thumbnail") as answer:
        assert answer.status_code == 200
    away.rename(source)
    resight("index", source, "-c", folder)
    assert holdings(folder) == before and "0 repairs, 0 faults" in resight("verify", "-c", folder).stdout
    assert all(path.read_bytes() == data for path, data in stored.items() if path.suffix == ".jpg")


@pytest.mark.parametrize("rival", ["rebuild", "remove"])
def test_a_rival_cannot_erase_what_an_index_has_just_reused(resight, tmp_path, monkeypatch, rival):
    source, folder = tmp_path / "s", tmp_path / "c"
    for name in ("coffee", "rocket", "brick"):
        save(source / f"{name}.png", small(name))
    resight("index", source, "-c", folder)
    away = (source / "coffee.png").rename(tmp_path / "coffee.png")
    if rival == "rebuild":
        resight("index", source, "-c", folder)
        monkeypatch.setattr(erasure, "KEPT_DAYS", -1)
    real, collection = intake._record, Collection(folder)
    rivals = [lambda: rebuild(collection) if rival == "rebuild" else remove(collection, [source / "coffee.png"])]

    def record(*arguments):
        if rivals:
            rivals.pop()()
            assert len(list(folder.glob("thumbnails/*/*"))) == 2
        return real(*arguments)

    monkeypatch.setattr(intake, "_record", record)
    resight("index", away, "-c", folder)
    assert len(holdings(folder)) == 3 and "0 repairs, 0 faults" in resight("verify", "-c", folder).stdout


def test_verify_leaves_an_engine_that_is_unwell_alone(resight, copied, engine, monkeypatch):
    collection = Collection(copied)
    publish(collection)
    opened, before = open_engine(collection, engine), collection.published()
    monkeypatch.setattr(type(opened), "is_intact", lambda *_: misbehaving.fail(Unavailable("its shards are away")))
    assert "its shards are away" in resight("verify", "-c", copied, status=1).stderr
    assert collection.published() == before and opened.names() == [before.index]


def test_verify_finds_an_index_with_the_right_count_of_wrong_frames(resight, copied):
    before, snapshot = holdings(copied), Service(copied).snapshot()
    publish(snapshot.collection)
    table, index = snapshot.table, snapshot.index
    fields = snapshot.generation.fields(load(snapshot.collection, table.frame(0)))
    index.put([Document(1, table.facts(0), fields)])
    index.delete(table.keys[:1])
    resight("verify", "-c", copied)
    assert holdings(copied) == before


@pytest.mark.parametrize("upkeep", ["rebuild", "verify"])
def test_upkeep_parses_each_manifest_once(resight, copy_collection, monkeypatch, upkeep):
    folder, parsed = copy_collection(), []
    real = State.apply
    monkeypatch.setattr(State, "apply", lambda state, manifest: parsed.append(manifest.path) or real(state, manifest))
    resight(upkeep, "-c", folder)
    assert parsed == sorted(folder.glob("manifests/*"))
