"""Own metadata, from the table or the upload to hits, filters and exports."""

import csv
import io
import json

import pytest

from indexer.pipeline import library, update
from indexer.pipeline.metadata import Description, describe
from indexer.progress import SILENT
from indexer.store.collection import Collection
from indexer.store.metadata import Entry
from search_api.http.access import Access
from tests.helpers import encoded, finished, photo

TABLE = """Deliveries;;;
Path;Channel;year;source
things\\Coffee.png;BBC1;2019;=1+1
photos/things/coins.png;ITV;2021;
three.mp4;BBC1;2024;<b>x</b>
lost.png;ITV;2000;
"""
SMALL = encoded(photo("rocket", (64, 48)))
COFFEE, COINS, FILM = "things/coffee.png", "things/coins.png", "three.mp4"


def test_a_table_s_fields_filter_a_search_and_change_without_extraction(
    resight, search, media, copied, tmp_path, monkeypatch, make_client
):
    def only_known(collection, catalog, jobs, progress):
        assert not jobs
        yield from ()

    monkeypatch.setattr(update, "take_in", only_known)
    (table := tmp_path / "t.csv").write_text(TABLE)
    indexing = ("index", media / "photos", media / "films", "-c", copied, "--metadata", table)
    assert "t.csv, line 6: no indexed file has the path 'lost.png'" in resight(*indexing, status=3).stderr
    client = make_client(copied)
    example = {"image": client.get("/api/files?contains=brick").json["files"][0]["frame"]}

    def found(top=20, **filter):
        answer = client.post("/api/search", json={"examples": [example], "filter": filter, "top": top, "mode": "cnn"})
        return {hit["path"] for hit in answer.json["hits"]}

    assert found(where={"channel": "itv"}, top=1) == {COINS}
    assert found(where={"channel": ["ITV", "BBC1"], "year": {"gt": 2019}}) == {COINS, FILM}
    [hit] = search(example["image"], "-c", copied, "--where", "channel=BBC1", "--where", "year<2020")
    assert hit["metadata"] == {"Channel": "BBC1", "year": 2019, "source": "=1+1"}
    assert COFFEE in found(added_since=hit["added"], added_until=hit["added"])
    assert not found(added_until="2020-12-31") and found(until="2020-12-31")

    table.write_text(f"path,CHANNEL,source\n{COFFEE},ITV,\n")
    assert "metadata of 1 files changed" in resight(*indexing).stdout
    assert found(where={"channel": "ITV"}) == {COFFEE, COINS} and found(where={"channel": "BBC1"}) == {FILM}
    assert client.get("/api/files?where=year=2019").json["files"][0]["metadata"] == {"Channel": "ITV", "year": 2019}


@pytest.fixture(scope="module")
def described(copy_collection, make_client):
    client = make_client(folder := copy_collection())
    job = finished(client, client.patch("/api/files/metadata", data={"table": (io.BytesIO(TABLE.encode()), "t.csv")}))
    assert job["result"]["described"] == 3 and [own["path"] for own in job["problems"]] == ["t.csv, line 6"]
    return client, folder


@pytest.mark.parametrize("mode", ["hybrid", "bow", "sift"])
def test_a_filter_applies_before_the_ranking(described, search, mode):
    client, folder = described
    frame = client.get("/api/files?contains=coins").json["files"][0]["frame"]
    hits = search(frame, "-c", folder, "--mode", mode, "--top", 1, "--where", "channel=BBC1")
    assert [hit["metadata"]["Channel"] for hit in hits] == ["BBC1"]


def test_the_fields_are_listed_and_an_unknown_one_is_named(described, resight, media):
    client, folder = described
    channel, _, year = client.get("/api/metadata").json["fields"]
    assert (channel["values"], channel["files"], year["kind"]) == (["BBC1", "ITV"], 3, "number")
    message = "no file has a field named 'chanel'; the collection has: Channel, source, year"
    assert message in client.post("/api/search", data={"image": (io.BytesIO(SMALL), "a"), "where": "chanel=1"}).text
    for command in (["search"], ["find", "-o", folder.parent / "found.json"]):
        assert message in resight(*command, media / "photos/ihc.png", "-c", folder, "--where=chanel=1", status=2).stderr


def test_exported_hits_hold_the_fields_as_text(described):
    client, _ = described
    hits = [{"frame": file["frame"]} for file in client.get("/api/files?where=channel=BBC1").json["files"]]
    table, report = (client.post("/api/exports", json={"format": own, "hits": hits}).data for own in ("csv", "report"))
    rows = csv.DictReader(io.StringIO(table.decode("utf-8-sig")))
    assert [(row["source"], row["metadata.source"], row["year"]) for row in rows] == [
        ("films", "<b>x</b>", "2024"),
        ("photos", "'=1+1", "2019"),
    ]
    assert b"source: &lt;b&gt;x&lt;/b&gt;" in report


def test_refused_changes_change_nothing(described, make_client):
    client, folder = described
    before = client.get("/api/metadata").json
    for status, file in (
        (404, {"path": "lost.png", "metadata": {"a": 1}}),
        (404, {"source": "films", "path": COINS, "metadata": {"a": 1}}),
        (400, {"path": COINS, "metadata": {"a": [1]}}),
        (413, {"path": COINS, "metadata": {f"f{number}": 1 for number in range(98)}}),
    ):
        assert client.patch("/api/files/metadata", json={"files": [file]}).status_code == status
    reader, token = make_client(folder, Access(("r" * 16,))), {"Authorization": f"Bearer {'r' * 16}"}
    table = {"table": (io.BytesIO(TABLE.encode()), "t.csv")}
    assert reader.patch("/api/files/metadata", data=table, headers=token).status_code == 403
    assert client.get("/api/metadata").json == before


def test_paths_as_people_write_them(described, media):
    catalog = Collection(described[1]).catalog()
    for path in (f"./{COINS}", f"/{COINS.upper()}", "photos\\things\\coins.png", str(media / "photos" / COINS)):
        assert [place[1] for place in Description([Entry(path, {})]).match(catalog)] == [COINS]
    wrong = Description([Entry(path, {}) for path in ("coins.png", f"films/{COINS}", "", "..")])
    assert not wrong.match(catalog) and len(wrong.unmatched) == 4
    assert not Description([Entry(COINS, {})], [media / "films"]).match(catalog)
    rivals = Description([Entry(COINS, {"a": 1}), Entry(COINS.upper(), {"a": 2})])
    assert list(rivals.match(catalog).values()) == [{"a": 1}] and "other values" in rivals.unmatched[0][1]


def test_an_upload_keeps_its_fields_also_across_a_restart(copy_collection, make_client):
    collection = Collection(folder := copy_collection())
    client = make_client(folder)
    files = [(io.BytesIO(SMALL), name) for name in ("a.png", "b.png")]
    form = {"file": files, "channel": "BBC1", "take": ["01", "02"], "metadata": json.dumps({"year": 2024})}
    finished(client, client.post("/api/files", data=form))
    library.keep(collection, "c.png", io.BytesIO(SMALL), metadata={"Channel": "ITV"})
    assert library.is_behind(collection)
    library.index_all(collection, SILENT)
    assert not library.is_behind(collection)
    assert describe(collection, [Entry("b.png", {"year": None, "take": "02"})]).described == 1
    assert [file["metadata"] for file in client.get("/api/files?source=library").json["files"]] == [
        {"channel": "BBC1", "take": "01", "year": 2024},
        {"channel": "BBC1", "take": "02"},
        {"channel": "ITV"},
    ]
