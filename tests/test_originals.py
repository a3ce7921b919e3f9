"""Originals that go offline, are replaced, or only seem to be."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.errors import Unreadable
from indexer.pipeline import extract
from indexer.pipeline.absences import doubts
from indexer.store.originals import Signature
from tests.helpers import encoded, save
from tests.misbehaving import fail
from tests.upkeep import holdings, indexed, small, stored_bytes, watch_extraction

PATHS = st.sets(st.sampled_from([f"{folder}{name}" for folder in ("", "a/", "a/b/", "c/") for name in "xyz"]))


@pytest.fixture
def archive(resight, copy_collection, media, tmp_path):
    """A source that may be changed, and a collection that has it."""
    source, folder = shutil.copytree(media / "photos", tmp_path / "s"), copy_collection()
    resight("repoint", "photos", source, "-c", folder)
    return source, folder


@given(PATHS, PATHS)
def test_a_run_never_drops_most_files_or_empties_a_folder(present, lost):
    lost -= present
    found = doubts(present | lost, present, lost, {"", "a", "a/b", "c"}, set())
    kept = {path for doubt in found for path in doubt.paths}
    dropped = lost - kept
    assert kept <= lost and 2 * len(dropped) <= len(present | lost)
    assert all(any(other.startswith(path.rpartition("/")[0]) for other in present) for path in dropped)
    again = doubts(present | kept | {"a/b/stray"}, present | {"a/b/stray"}, kept, {"", "a", "a/b", "c"}, kept)
    assert {path for doubt in again for path in doubt.paths} == kept


@pytest.mark.parametrize("mount", ["people", ""])
def test_an_empty_mount_point_loses_nothing_even_with_a_stray_file(resight, archive, media, tmp_path, mount):
    source, folder = archive
    before, stored = indexed(folder), stored_bytes(folder)
    disk = (source / mount).rename(tmp_path / "disk")
    (source / mount).mkdir()
    stray = shutil.copy(media / "films/three.mp4", source / mount / "stray.mp4")
    for _ in range(2):
        assert "--confirm-deletions" in resight("index", source, "-c", folder, status=3).stderr
    assert set(before) < set(indexed(folder)) and "are missing" in resight("status", "-c", folder).stdout

    stray.unlink()
    disk.replace(source / mount)
    resight("index", source, "-c", folder)
    assert indexed(folder) == before and "are missing" not in resight("status", "-c", folder).stdout
    assert stored_bytes(folder) == stored


def test_a_confirmed_deletion_can_still_come_back_for_nothing(resight, archive, tmp_path, monkeypatch):
    source, folder = archive
    before, extracted = holdings(folder), watch_extraction(monkeypatch)
    disk = (source / "people").rename(tmp_path / "disk")
    (source / "people").mkdir()
    assert "2 removed" in resight("index", source, "-c", folder, "--confirm-deletions").stdout
    resight("rebuild", "-c", folder)
    disk.replace(source / "people")
    resight("index", source, "-c", folder)
    assert holdings(folder) == before and not extracted


def test_a_restored_original_is_served_and_not_extracted_again(resight, make_client, archive, monkeypatch):
    source, folder = archive
    frame, extracted = dict(holdings(folder))["brick.png"], watch_extraction(monkeypatch)
    (source / "brick.png").chmod(0o444)
    os.utime(source / "brick.png", (0, 0))
    assert make_client(folder).get(f"/api/frames/{frame}").status_code == 200
    assert "0 files indexed (0 frames), 8 unchanged" in resight("index", source, "-c", folder).stdout
    assert not extracted


@pytest.mark.parametrize("command", ["index", "verify"])
def test_a_replacement_of_equal_size_and_time_is_noticed(resight, make_client, tmp_path, monkeypatch, command):
    if command == "verify":  # as on a file system that keeps no change time
        monkeypatch.setattr(Signature, "of", lambda facts: Signature(facts.st_size, facts.st_mtime_ns, "same"))
    path, folder = save(tmp_path / "s" / "a.bmp", small("coffee")), tmp_path / "c"
    resight("index", path.parent, "-c", folder)
    ((_, old),), facts, client = holdings(folder), path.stat(), make_client(folder)
    assert client.get(f"/api/frames/{old}").status_code == 200
    path.write_bytes(encoded(small("rocket"), "BMP"))
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    if command == "index":
        assert client.get(f"/api/frames/{old}").status_code == 503
        assert "1 files indexed" in resight("index", path.parent, "-c", folder).stdout
    else:
        assert "a.bmp has changed" in resight("verify", "-c", folder).stdout
    ((_, new),) = holdings(folder)
    assert [client.get(f"/api/frames/{frame}").status_code for frame in (old, new)] == [404, 200]


def test_a_file_that_changes_while_it_is_read_leaves_no_features(resight, tmp_path, monkeypatch):
    path, folder = save(tmp_path / "s" / "a.bmp", small("coffee")), tmp_path / "c"

    def replace_after_hashing(*_):
        save(path, small("rocket"))

    monkeypatch.setattr(extract.Extraction, "_reusable", replace_after_hashing)
    assert "changed while it was being read" in resight("index", path.parent, "-c", folder, status=3).stderr
    assert not stored_bytes(folder)


def test_a_file_that_cannot_be_read_for_now_stays_searchable(resight, archive, monkeypatch):
    source, folder = archive
    resight("index", source, "-c", folder)
    before, extracted = holdings(folder), watch_extraction(monkeypatch)
    (source / "brick.png").chmod(0o600)
    with monkeypatch.context() as patch:  # permissions do not stop root
        patch.setattr(extract.Worker, "stream", lambda *_, **__: fail(Unreadable("Permission denied")))
        patch.setattr(extract, "content_id", lambda _: fail(PermissionError()))
        assert "what was indexed from it is kept" in resight("index", source, "-c", folder, status=3).stderr
    assert holdings(folder) == before
    resight("index", source, "-c", folder)
    assert holdings(folder) == before and not extracted
