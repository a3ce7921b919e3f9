"""`resight index`, and a collection that follows its sources."""

import json
import os
import shutil
import subprocess
import sys
import time
import unicodedata

import numpy as np
import pytest

from indexer.media.isolation import Worker
from indexer.pipeline import erasure
from indexer.store.collection import Collection
from search_api.service.core import Service
from tests.helpers import SAMPLES, encoded, film, pan, photo, save, turned_crop
from tests.upkeep import indexed, small, watch_extraction


def test_one_image_is_a_collection(resight, search, engine, tmp_path):
    result = resight("index", save(tmp_path / "only.png", photo("astronaut")), "-c", tmp_path / "c", "--engine", engine)
    assert "frames/s" in result.stderr and "left" in result.stderr and result.stdout.startswith("1 files indexed")
    query = save(tmp_path / "q.png", turned_crop(photo("astronaut"), (100, 20, 200, 200)))
    for mode in ("hybrid", "bow", "cnn", "ebow", "sift"):
        (hit,) = search(query, "-c", tmp_path / "c", "--mode", mode)
        assert (hit["path"], hit["verified"]) == ("only.png", mode in ("hybrid", "bow"))
    for other in ("coffee", "brick", "page", "motorcycle_left"):
        assert search(save(query, photo(other)), "-c", tmp_path / "c", "--verified") == []


def test_nothing_and_blank_images_are_collections_too(resight, search, engine, tmp_path):
    (tmp_path / "s").mkdir()
    query = save(tmp_path / "q.png", small("coffee"))
    resight("index", tmp_path / "s", "-c", tmp_path / "c", "--engine", engine)
    assert search(query, "-c", tmp_path / "c") == []
    for name, shape in (("dot", (1, 1, 3)), ("strip", (2, 9000, 3)), ("blank", (300, 300, 3))):
        save(tmp_path / "s" / f"{name}.png", np.zeros(shape, np.uint8))
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    assert len(search(query, "-c", tmp_path / "c")) == 3 and Collection(tmp_path / "c").published().engine == engine
    for mode in ("bow", "ebow", "sift"):
        assert search(query, "-c", tmp_path / "c", "--mode", mode) == []


def test_it_follows_additions_changes_moves_and_deletions(resight, search, engine, tmp_path, monkeypatch):
    source, folder, extracted = tmp_path / "s", tmp_path / "c", watch_extraction(monkeypatch)
    for path, name in (("a/x.png", "coffee"), ("b/x.png", "astronaut"), ("gone.png", "brick"), ("edited.png", "coins")):
        save(source / path, small(name))
    film(source / "clip.mp4", pan("chelsea", 5))
    resight("index", source, "-c", folder, "--engine", engine)
    frame = search(source / "a/x.png", "-c", folder)[0]["frame"]
    assert resight("index", source, "-c", folder).stdout.startswith("0 files indexed (0 frames), 5 unchanged")
    assert len(extracted) == 5

    (source / "gone.png").unlink()
    (source / "a/x.png").rename(source / "moved.png")
    shutil.copy(source / "clip.mp4", source / "copy.mp4")
    save(source / "edited.png", small("page"))
    resight("index", source, "-c", folder)
    assert len(extracted) == 6
    hits = search(source / "moved.png", "-c", folder)
    assert sorted(hit["path"] for hit in hits) == ["b/x.png", "clip.mp4", "copy.mp4", "edited.png", "moved.png"]
    assert (hits[0]["path"], hits[0]["frame"]) == ("moved.png", frame)
    assert search(source / "edited.png", "-c", folder)[0]["verified"]
    for days, thumbnails in ((erasure.KEPT_DAYS - 1, 6), (erasure.KEPT_DAYS + 1, 4)):
        for manifest in folder.glob("manifests/*"):
            os.utime(manifest, (0, time.time() - days * erasure.DAY))
        resight("rebuild", "-c", folder)
        assert len(list(folder.glob("thumbnails/*/*"))) == thumbnails


def test_an_unchanged_run_reads_no_file(resight, tmp_path, monkeypatch):
    save(tmp_path / "s" / "a.png", small("coffee")).with_name("notes.txt").write_text("not media")
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    manifests = sorted(tmp_path.glob("c/manifests/*"))
    monkeypatch.delattr(Worker, "stream")
    monkeypatch.delattr("indexer.store.originals.content_id")
    assert "1 unchanged" in resight("index", tmp_path / "s", "-c", tmp_path / "c").stdout
    assert sorted(tmp_path.glob("c/manifests/*")) == manifests


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_composed(resight, search, copied, media, tmp_path, stored, typed):
    name = unicodedata.normalize(stored, "Été 한")
    (tmp_path / "s" / name).mkdir(parents=True)
    query = shutil.copy(media / "photos/brick.png", tmp_path / "s" / name)
    resight("index", tmp_path / "s", "-c", copied)
    prefix = unicodedata.normalize(typed, "Été 한")
    assert [hit["path"] for hit in search(query, "-c", copied, "--path-prefix", prefix)] == [f"{name}/brick.png"]
    assert resight("remove", prefix, "-c", copied).stdout == "1 files removed\n"


def test_files_that_cannot_be_read_are_named_and_cost_nothing_else(resight, tmp_path):
    source = tmp_path / "s"
    save(source / "good.png", small("coffee"))
    whole = film(tmp_path / "whole.mp4", pan("chelsea", 10)).read_bytes()
    bad = {
        "cut.jpg": encoded(photo("coffee"), "JPEG")[:4000],
        "cut.mp4": whole[:3000],
        "empty.JPG": b"",
        "words\x1b[2J.png": b"hello",
    }
    for name, data in (bad | {"notes.txt": b"not media, and nobody thought so"}).items():
        (source / name).write_bytes(data)
    (source / "dangling.jpg").symlink_to("nowhere")
    os.mkfifo(source / "pipe.jpg")
    for _ in range(2):
        result = resight("index", source, "-c", tmp_path / "c", status=3)
        assert (
            "cut.jpg: image file is truncated" in result.stderr.lower()
            and "empty.JPG: the file is empty" in result.stderr
        )
        assert "words\\x1b[2J.png: not a photograph" in result.stderr and "notes" not in result.stderr
        assert "5 skipped" in result.stdout and indexed(tmp_path / "c") == ["good.png"]
    assert {
        file["path"] for file in json.loads(resight("status", "-c", tmp_path / "c", "--json").stdout)["skipped"]
    } == set(bad)


def test_names_do_not_matter(resight, search, engine, tmp_path):
    source, data = tmp_path / "s", encoded(small("coffee"), "JPEG")
    names = [
        "UPPER.JPG",
        "wrong.mp4",
        "no extension",
        "写真 #1 [bold]%.png",
        "line\nbreak.jpg",
        os.fsdecode(b"caf\xe9.jpg"),
    ]
    for name in (*names, ".hidden.jpg", "._UPPER.JPG", "@eaDir/thumb.jpg", ".cache/a.jpg"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(data)
    film(source / "concat:film|x.jpg", pan("chelsea", 3), format="mp4")
    (source / "loop").symlink_to(source)
    for _ in range(2):  # the second time the collection lies in the source
        resight("index", source, "-c", source / "resight-data", "--engine", engine)
    assert indexed(source / "resight-data") == sorted([*names, "concat:film|x.jpg"])
    assert len(search(source / "UPPER.JPG", "-c", source / "resight-data", "--verified")) == 6
    table = resight("search", source / "UPPER.JPG", "-c", source / "resight-data", "--path-prefix", "写").stdout
    assert "写真 #1 [bold]%.png" in table and len(table.splitlines()) == 2


def test_sources_stay_apart_and_a_vanished_one_loses_nothing(resight, search, tmp_path):
    first, second, folder = tmp_path / "one" / "DCIM", tmp_path / "two" / "DCIM", tmp_path / "c"
    save(first / "x.png", small("coffee"))
    resight("index", first, "-c", folder)
    resight("index", save(second / "x.png", small("astronaut")).parent, "-c", folder)
    assert [hit["document"] for hit in search(second / "x.png", "-c", folder)] == ["DCIM-2/x.png", "DCIM/x.png"]
    moved = first.rename(tmp_path / "elsewhere")
    assert "is kept" in resight("index", first, "-c", folder, status=3).stderr
    first.mkdir()
    assert "not mounted" in resight("index", first, "-c", folder, status=3).stderr
    folder = folder.rename(tmp_path / "moved collection")
    resight("repoint", "DCIM", moved, "-c", folder)
    assert "1 unchanged" in resight("index", moved, "-c", folder).stdout
    frame = search(moved / "x.png", "-c", folder)[0]["frame"]
    assert [hit["document"] for hit in search(frame, "-c", folder)] == ["DCIM/x.png", "DCIM-2/x.png"]


def test_a_folder_that_cannot_be_listed_loses_nothing(resight, tmp_path, monkeypatch):
    for path in ("open/a.png", "shut/b.png"):
        save(tmp_path / "s" / path, small("coffee"))
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    real = os.scandir

    def scandir(path):  # permissions do not stop root
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert "shut: Permission denied" in resight("index", tmp_path / "s", "-c", tmp_path / "c", status=3).stderr
    assert indexed(tmp_path / "c") == ["open/a.png", "shut/b.png"]


def test_remove_erases_and_keeps_out(resight, search, copied, media):
    target, query = media / "photos" / "things", media / "photos/things/coffee.png"
    frame = search(query, "-c", copied)[0]["frame"]
    resight("remove", target, "nowhere.png", "-c", copied, status=2)
    assert len(indexed(copied)) == 9
    assert resight("remove", target, "-c", copied).stdout == "3 files removed\n"
    resight("index", media / "photos", "-c", copied)
    assert not [hit for hit in search(query, "-c", copied) if hit["path"].startswith("things")]
    assert not list(copied.rglob(f"{frame}*")) and query.exists()
    resight("remove", "things/coffee.png", "--undo", "-c", copied)
    resight("remove", "films", "-c", copied)
    resight("index", media / "photos", "-c", copied)
    hits = search(query, "-c", copied)
    assert (hits[0]["document"], len(hits)) == ("things/coffee.png", 6)


def test_the_sampling_rate_is_set_and_kept(resight, tmp_path):
    film(tmp_path / "s" / "a.mp4", pan("chelsea", 20))
    counts = []
    for options in ([], ["--fps", 2], []):
        resight("index", tmp_path / "s", "-c", tmp_path / "c", *options)
        counts.append(len(Service(tmp_path / "c").table()))
    assert counts == [2, 4, 4]


def test_the_vocabulary_is_refitted_only_when_outgrown(resight, search, copied, tmp_path):
    generations = [Collection(copied).published().generation]
    for batch in (["rocket"], ["moon", "grass", "gravel", "retina", "cell", "text", "horse"]):
        for name in batch:
            save(tmp_path / "new" / f"{name}.png", small(name))
        resight("index", tmp_path / "new", "-c", copied)
        generations.append(Collection(copied).published().generation)
        assert search(tmp_path / "new" / "rocket.png", "-c", copied)[0]["path"] == "rocket.png"
    assert generations[0] == generations[1] != generations[2] and len(list(copied.glob("generations/*"))) == 1


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["{tmp}/nowhere"], 2, "does not exist"),
        (["--fps", "0"], 2, "frames a second"),
        (["--shard", "0/2"], 2, "from 1 to N"),
        (["--engine", "localhost:9200"], 2, "http://localhost:9200"),
        (["--engine", "http://elastic:secret@127.0.0.1:1"], 2, "RESIGHT_ES_PASSWORD"),
        (["--engine", "http://127.0.0.1:{port}"], 1, "cannot reach Elasticsearch"),
        (["-c", "{tmp}"], 2, "lies in the collection"),
        (["-c", str(SAMPLES)], 2, "holds other files"),
    ],
)
def test_a_wrong_call_gets_one_line_and_makes_nothing(resight, tmp_path, closed_port, options, status, cause):
    options = [option.format(tmp=tmp_path, port=closed_port) for option in options]
    result = resight("index", save(tmp_path / "a.png", small("coffee")), "-c", tmp_path / "c", *options, status=status)
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1 and "secret" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_an_unreachable_hub_gets_one_line(tmp_path, closed_port):
    away = os.environ | {"HF_HOME": str(tmp_path / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{closed_port}"}
    command = [sys.executable, "-m", "cli", "index", save(tmp_path / "a.png", small("coffee")), "-c", tmp_path / "c"]
    result = subprocess.run(command, env=away, capture_output=True, text=True)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1 and "RESIGHT_MODELS" in result.stderr


def test_a_newer_format_is_refused_by_name(resight, copy_collection):
    folder = copy_collection()
    (folder / "collection.json").write_text('{"format": 99}')
    assert "format version 99" in resight("status", "-c", folder, status=1).stderr


@pytest.mark.parametrize("arguments", [["--help"], ["status"]])
def test_light_commands_load_no_array_library(embedded_collection, arguments):
    environment = os.environ | {"RESIGHT_COLLECTION": str(embedded_collection)}
    command = [sys.executable, "-X", "importtime", "-m", "cli", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert not {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()} & {"numpy", "torch", "av"}
