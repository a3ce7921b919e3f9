"""What `resight remove` takes out stays out, and nothing of it stays behind."""

import io
import shutil

import pytest

from indexer.store.collection import Collection
from tests.helpers import finished, save
from tests.upkeep import holdings, indexed, small


@pytest.fixture
def nested(resight, copy_collection, media, tmp_path):
    """The source `photos`, whose folder `things` is a source too, and a collection that has both."""
    source, folder = shutil.copytree(media / "photos", tmp_path / "photos"), copy_collection()
    resight("repoint", "photos", source, "-c", folder)
    resight("index", source / "things", "-c", folder)
    return source, folder


def test_an_ambiguous_name_is_refused(resight, copy_collection, media, tmp_path, monkeypatch):
    folder = copy_collection()
    before = indexed(folder)
    for name in ("films", "people"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    for target in ("films", "people"):
        assert str(tmp_path / target) in resight("remove", target, "-c", folder, status=2).stderr
    for target in ("./films", "./people", ".", ""):
        resight("remove", target, "-c", folder, status=2)
    assert indexed(folder) == before
    said = resight("remove", media / "films", "-c", folder).stderr
    assert f"removed the source films at {media / 'films'}: 1 files" in said


def test_a_removed_source_goes_from_the_one_around_it_until_it_is_named(resight, nested, media):
    source, folder = nested
    before = indexed(folder)
    assert resight("remove", source / "things", "-c", folder).stdout == "3 files removed\n"
    shutil.copy(source / "brick.png", source / "things" / "new.png")
    resight("index", source, "-c", folder)
    assert len(indexed(folder)) == len(before) - 6
    resight("index", source, source / "things", "-c", folder)
    assert indexed(folder) == sorted([*before, "new.png", "things/new.png"])


def test_a_removed_folder_stays_out_by_every_way_to_it(resight, nested):
    source, folder = nested
    (source / "link.png").symlink_to(source / "people" / "camera.png")
    resight("index", source, "-c", folder)
    assert resight("remove", "people", "-c", folder).stdout == "3 files removed\n"
    before = indexed(folder)
    shutil.copy(source / "brick.png", source / "people" / "new.png")
    (source / "later.png").symlink_to(source / "people" / "new.png")
    assert "it was removed" in resight("index", source, source / "people", "-c", folder).stderr
    assert indexed(folder) == before
    resight("index", source.parent, "-c", folder)
    assert not [path for path in indexed(folder) if "people" in path or "later" in path]
    resight("remove", "--undo", source / "people" / "new.png", "-c", folder)
    resight("index", source, "-c", folder)
    assert [path for path in indexed(folder) if "people" in path] == ["people/new.png"]


def test_removal_erases_earlier_versions_and_the_rows_in_the_index(resight, nested):
    source, folder = nested
    old = dict(holdings(folder))["brick.png"]
    save(source / "brick.png", small("rocket"))
    (source / "people" / "camera.png").unlink()
    vanished = dict(holdings(folder))["people/camera.png"]
    resight("index", source, "-c", folder)
    new = dict(holdings(folder))["brick.png"]
    resight("remove", "brick.png", "people", "-c", folder)
    assert not [path for frame in (old, new, vanished) for path in folder.rglob(f"{frame}.*")]
    segments = [path.read_bytes() for path in folder.glob("index/*/*.segment")]
    assert any(b"ihc.png" in data for data in segments) and not any(b"brick.png" in data for data in segments)


def test_a_removed_upload_is_deleted_but_not_with_the_folder_around_the_collection(
    resight, make_client, media, tmp_path
):
    folder = tmp_path / "s" / "c"
    resight("index", save(tmp_path / "s" / "a.png", small("coffee")).parent, "-c", folder)
    client = make_client(folder)

    def send():
        sent = [(io.BytesIO((tmp_path / "s" / "a.png").read_bytes()), name) for name in ("x.png", "y.png")]
        finished(client, client.post("/api/files", data={"file": sent}))

    send()
    finished(client, client.delete("/api/files?source=library&path=x.png"))
    resight("remove", tmp_path, "-c", folder)
    assert [path.name for path in folder.glob("library/*")] == indexed(folder) == ["y.png"]
    send()
    assert indexed(folder) == ["x.png", "y.png"]
    assert "2 uploads are deleted" in resight("remove", "library", "-c", folder).stderr
    assert not list(folder.glob("library/*")) and not list(folder.glob("thumbnails/*/*"))


def test_a_stored_report_loses_the_pictures_of_a_removed_file(resight, make_client, copy_collection):
    folder = copy_collection()
    client, frames = make_client(folder), dict(holdings(folder))
    coffee, brick = frames["things/coffee.png"], frames["brick.png"]
    asked = {
        "topics": f"topic,image\ncup,{coffee}\nwall,{brick}\n",
        "judgements": "cup 0 photos/things/coffee.png 1\nwall 0 photos/brick.png 1\n",
        "modes": ["cnn"],
    }
    address = finished(client, client.post("/api/comparisons", json=asked))["result"]["files"]["report.html"]
    (stored,) = Collection(folder).comparisons.glob("*/report.html")
    rules, whole = [f".f{coffee} {{", ".e0-0 {", f".f{brick} {{", ".e1-0 {"], stored.read_text()
    assert [rule in client.get(address).text for rule in rules] == [True] * 4
    resight("remove", "things", "-c", folder)
    assert [rule in stored.read_text() for rule in rules] == [False, False, True, True]
    stored.write_text(whole)  # as when the report was being written during the removal
    assert [rule in client.get(address).text for rule in rules] == [False, False, True, True]
