"""A copy of a collection leaves its original's indexes alone, and a collection that moves keeps its own."""

import os
import shutil
from functools import partial

import pytest

from indexer.engines import open_engine
from indexer.store import home
from indexer.store.collection import Collection
from tests.upkeep import holdings


@pytest.fixture
def claimed(tmp_path):
    collection = Collection.create(tmp_path / "c")
    home.claim(collection)
    return collection


def is_at_home(folder):
    return home.is_at_home(Collection(folder))


@pytest.mark.parametrize("copy_file", [shutil.copy, shutil.copy2, os.link])
def test_a_copy_is_told_from_its_original(claimed, tmp_path, copy_file):
    copy = partial(shutil.copytree, copy_function=copy_file)
    (claimed.folder / "collection.json").chmod(0o600)
    assert not is_at_home(copy(claimed.folder, tmp_path / "copy")) and is_at_home(claimed.folder)


def test_a_restore_in_the_place_of_a_moved_original_is_a_copy(claimed, tmp_path):
    moved = claimed.folder.rename(tmp_path / "moved")
    assert is_at_home(moved) and not is_at_home(shutil.copytree(moved, claimed.folder))


def test_another_machines_mount_is_at_home_and_a_snapshot_is_not(claimed, tmp_path, monkeypatch):
    id, real = claimed.id, home.Home.of(claimed.folder)
    snapshot = shutil.copytree(claimed.folder, tmp_path / "snapshot")
    monkeypatch.setattr(home.Home, "of", lambda folder: real._replace(folder=str(folder)))
    assert not is_at_home(snapshot)
    monkeypatch.undo()
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    mounted = Collection(claimed.folder.rename(tmp_path / "mount"))
    home.claim(mounted)
    assert mounted.id == id


@pytest.mark.parametrize("command", [["verify"], ["rebuild"], ["rebuild", "--engine", "embedded"], ["remove", "films"]])
def test_upkeep_of_a_copy_leaves_the_original_in_elasticsearch(
    resight, copy_collection, elasticsearch, tmp_path, command
):
    original = copy_collection(elasticsearch)
    before, published = holdings(original), Collection(original).published()
    copy = shutil.copytree(original, tmp_path / "copy")
    resight(*command, "-c", copy)
    of_copy = holdings(copy)
    assert holdings(original) == before and Collection(original).published() == published
    moved = original.rename(tmp_path / "moved")
    id = Collection(moved).id
    resight("rebuild", "-c", moved)
    assert holdings(copy) == of_copy and Collection(moved).id == id
    assert len(open_engine(Collection(moved), elasticsearch).names()) == 1
