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
from indexer.errors import Unreadable
from indexer.media import isolation
from indexer.store.collection import Collection
from search_api.service.core import Service
from tests import misbehaving
from tests.helpers import photo, save


def holdings(folder):
    """Every file's frames, once the index is known to hold exactly those."""
    snapshot = Service(folder).snapshot()
    table = snapshot.table
    assert sorted(snapshot.index.keys().tolist()) == table.keys.tolist()
    return sorted((table.file(row).path, table.frame(row)) for row in range(len(table)))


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
        "features/sift-1/*/*",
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
    min(folder.glob("manifests/*")).write_text('{"sour')
    assert "resight verify" in resight("status", "-c", folder, status=1).stderr
    assert "resight index" in resight("verify", "-c", folder, status=1).stdout
    resight("index", tmp_path / "s", "-c", folder)
    assert holdings(folder) == before
