"""A collection that a release stored opens, whole, in every later one.

`stored/format-N.zip` is never made again. It holds small copies of photographs that scikit-image ships: coffee (Rachel
Michetti), camera (Lav Varshney) and chelsea (Stefan van der Walt), all CC0, and rocket (SpaceX, public domain).
"""

import io
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from indexer.features import parts
from indexer.ids import frame_id
from indexer.pipeline.carrying import Link
from indexer.pipeline.describe import extract_frame
from indexer.pipeline.erasure import DAY
from indexer.pipeline.migration import raise_format
from indexer.store import home
from indexer.store.collection import FORMAT, Collection
from indexer.store.files import write_arrays
from indexer.store.records import File
from search_api.service.core import Service
from tests.helpers import encoded, film, pan, save
from tests.upkeep import holdings, indexed, small, stored_bytes, watch_extraction

STORED = sorted((Path(__file__).parent / "stored").glob("format-*.zip"))
EARLIER = [path for path in STORED if path.stem != f"format-{FORMAT}"]


def hits(client, name):
    answer = client.post("/api/search", data={"image": (io.BytesIO(encoded(small(name))), "q")}).json
    return [(hit["document"], hit["verified"]) for hit in answer["hits"]]


def assert_whole(client):
    assert hits(client, "coffee")[0] == ("coffee.jpg", True)
    assert hits(client, "chelsea")[0] == ("clip.mp4#t=0.000,0.300", True)
    assert len(hits(client, "camera")) == 3  # its file was removed
    assert client.get("/api/exports?format=qrels").text == "cup 0 coffee.jpg 1\n"


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_a_stored_collection_opens_whole_without_its_originals(resight, make_client, tmp_path, stored):
    shutil.unpack_archive(stored, tmp_path)
    shutil.rmtree(tmp_path / "library")
    before, client = stored_bytes(tmp_path), make_client(tmp_path)
    assert_whole(client)
    assert Collection(tmp_path).format == Collection(tmp_path).published().format == FORMAT
    assert "3 frames checked, 0 repairs, 0 faults" in resight("verify", "-c", tmp_path).stdout
    resight("rebuild", "-c", tmp_path)
    assert_whole(client)
    assert stored_bytes(tmp_path) == before


@pytest.mark.parametrize("upkeep", ["rebuild", "verify"])
@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_upkeep_completes_a_stored_collection(resight, make_client, tmp_path, stored, upkeep):
    shutil.unpack_archive(stored, tmp_path)
    collection = Collection(tmp_path)
    before = collection.published()
    if upkeep == "verify":
        min(tmp_path.glob("features/sift-*/*/*")).write_bytes(b"")
    result = resight(upkeep, "-c", tmp_path)
    assert "skipped" not in result.stderr and (upkeep == "rebuild" or "1 repairs, 0 faults" in result.stdout)
    after = collection.published()
    assert after.format == collection.format == FORMAT
    assert after.generation != before.generation or (upkeep == "verify" and stored not in EARLIER)
    assert [path.name for path in tmp_path.glob("index/*")] == [after.index]
    assert all(content.is_current for _, content in collection.catalog().indexed())
    assert all(collection.features(parts.FAMILY, frame).exists() for _, frame in holdings(tmp_path))
    assert_whole(make_client(tmp_path))


@pytest.mark.parametrize("stored", EARLIER, ids=lambda path: path.stem)
def test_a_read_only_collection_is_told_that_it_needs_upgrading(resight, tmp_path, monkeypatch, stored):
    shutil.unpack_archive(stored, tmp_path)
    monkeypatch.setattr(os, "access", lambda _, mode, **__: mode != os.W_OK)  # permissions do not stop root
    refusal = resight("search", tmp_path / "library/coffee.jpg", "-c", tmp_path, status=1).stderr
    assert "must be upgraded, but it is read-only" in refusal
    assert "is read-only" in resight("rebuild", "-c", tmp_path, status=1).stderr
    assert "3 frames" in resight("status", "-c", tmp_path).stdout


def test_an_empty_collection_gets_the_new_number_before_any_manifest(resight, tmp_path, monkeypatch):
    (tmp_path / "c/manifests").mkdir(parents=True)
    (tmp_path / "c/collection.json").write_text('{"format": 1, "id": "0123456789ab"}')
    (tmp_path / "s").mkdir()
    formats = []
    with monkeypatch.context() as patch:
        patch.setattr(
            "indexer.store.manifests.write", lambda *_: formats.append(Collection(tmp_path / "c").format) or 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            resight("index", tmp_path / "s", "-c", tmp_path / "c")
    assert formats == [FORMAT]


def as_format_1(folder):
    """The features are what format 1 left. Of what was derived, only the lack of a number says so."""
    shutil.rmtree(folder / "features" / parts.FAMILY)
    settings, published = (json.loads((folder / name).read_text()) for name in ("collection.json", "published.json"))
    del published["format"], published["owner"]
    (folder / "collection.json").write_text(json.dumps(settings | {"format": 1}))
    (folder / "published.json").write_text(json.dumps(published))


def test_a_search_migrates_and_a_rebuild_completes_it(resight, search, copied, media):
    asked = (media / "photos/things/coffee.png", "-c", copied)
    before, index = search(*asked), Collection(copied).published().index
    as_format_1(copied)
    assert "format 1" in resight("status", "-c", copied).stdout
    migrated = search(*asked)
    assert (migrated[0]["path"], migrated[0]["verified"], len(migrated)) == ("things/coffee.png", True, len(before))
    assert Collection(copied).format == FORMAT and Collection(copied).published().index != index
    resight("rebuild", "-c", copied)
    assert [hit["score"] for hit in search(*asked)][:2] == pytest.approx([hit["score"] for hit in before][:2], abs=0.3)
    assert len(list(copied.glob(f"features/{parts.FAMILY}/*/*"))) == len(Service(copied).table())


@pytest.mark.parametrize("command", ["index", "rebuild"])
def test_what_an_earlier_release_misread_is_read_again(resight, search, tmp_path, monkeypatch, command):
    source, offline, folder = tmp_path / "s", tmp_path / "offline", tmp_path / "c"
    for path in (source / "coffee.png", source / "brick.png", offline / "rocket.png"):
        save(path, small(path.stem))
    shutil.copy(film(source / "clip.mp4", pan("chelsea", 20)), offline)
    resight("index", source, offline, "-c", folder)
    right, collection = holdings(folder), Collection(folder)

    files = {(file.path, file.source): file for file in collection.catalog().files.values()}
    for manifest in sorted(folder.glob("*manifests/*"), key=lambda path: path.name)[2:]:  # all but the sources
        manifest.unlink()
    earlier = []
    for (path, _), file in files.items():
        content = replace(file.content, reader=0, times=[0.0, 0.5] if path == "clip.mp4" else [0.0])
        earlier.append(File(file.source, path, file.size, file.modified, None if path == "brick.png" else content))
    collection.catalog().record(earlier)
    clip = next(file.content for file in earlier if file.path == "clip.mp4")
    for frame in clip.frames:
        extract_frame(collection, frame, small("page"), Link())
    write_arrays(further := collection.features("resnet50-1", clip.frames[0]), {})
    shutil.rmtree(offline)

    extracted = watch_extraction(monkeypatch)
    resight(command, *[source] * (command == "index"), "-c", folder)
    assert extracted == [frame_id(clip.id, 0)] and not further.exists()
    assert holdings(folder) == right and len(indexed(folder)) == 5
    assert not search(save(tmp_path / "q.png", small("page")), "-c", folder, "--verified")
    assert "rocket.png is gone" in resight("rebuild", "-c", folder).stderr
    assert holdings(folder) == right and not list(folder.rglob(f"{frame_id(clip.id, 0.5)}.*"))


@pytest.mark.parametrize("upkeep", ["rebuild", "verify"])
def test_a_frame_whose_original_is_gone_stays_searchable(resight, search, tmp_path, upkeep):
    paths = [save(tmp_path / "s" / f"{name}.png", small(name)) for name in ("coffee", "rocket")]
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    as_format_1(tmp_path / "c")
    query = paths[0].rename(tmp_path / "q.png")
    assert "coffee.png is gone" in resight(upkeep, "-c", tmp_path / "c").stderr
    assert len(list(tmp_path.glob(f"c/features/{parts.FAMILY}/*/*"))) == 1
    assert search(query, "-c", tmp_path / "c", "--mode", "cnn")[0]["path"] == "coffee.png"


@pytest.mark.parametrize("stored", EARLIER, ids=lambda path: path.stem)
def test_an_upgrade_fixes_when_each_file_was_added(tmp_path, stored):
    shutil.unpack_archive(stored, tmp_path / "c")
    for day, manifest in enumerate(sorted(tmp_path.glob("c/manifests/*")), 1):
        os.utime(manifest, (0, day * DAY))
    raise_format(Collection(tmp_path / "c"))
    shutil.copytree(tmp_path / "c", tmp_path / "copy", copy_function=shutil.copyfile)
    added = {file.path: file.added for file, _ in Collection(tmp_path / "copy").catalog().indexed()}
    assert added == {"clip.mp4": 2 * DAY, "coffee.jpg": 3 * DAY}


def test_an_upgrade_is_not_taken_for_a_copy(tmp_path):
    """Or the index that it replaces would be left behind in Elasticsearch."""
    shutil.unpack_archive(EARLIER[-1], tmp_path)
    collection = Collection(tmp_path)
    (tmp_path / home.HOME).write_text(json.dumps(home.Home.of(collection.folder)._asdict()))
    raise_format(collection)
    assert collection.format == FORMAT and home.is_at_home(collection)


def test_stored_metadata_is_read_from_the_checkpoint_and_from_the_manifests(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored" / "format-4.zip", tmp_path)
    for replay in (False, True):
        catalog = Collection(tmp_path).catalog(replay)
        assert bool(catalog.state.layers) != replay
        described = {file.path: file.metadata for file, _ in catalog.indexed()}
        assert described == {"clip.mp4": {}, "coffee.jpg": {"drink": "espresso", "cups": 1}}
