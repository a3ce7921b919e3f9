"""From a file that arrives to its alert, on a collection that starts empty."""

import io
import json
import os
import shutil
import threading

import pytest

from indexer.errors import Unavailable
from indexer.pipeline import update
from indexer.pipeline.run import Options
from indexer.store.catalog import Catalog
from indexer.store.originals import Signature
from indexer.store.records import File
from search_api.appearances import finder
from search_api.monitoring import watcher
from search_api.monitoring.alerts import Alerts, up_to_date
from search_api.monitoring.checker import Checker
from search_api.monitoring.outlets import Webhook
from search_api.monitoring.running import Teller
from search_api.monitoring.settling import Settling
from search_api.monitoring.watch import watch
from search_api.monitoring.watcher import Watcher, Watching
from search_api.service.core import Service
from tests.helpers import encoded, film, finished, overlap, pasted, photo, save
from tests.monitoring.parts import SECRET, receiving

FACE = photo("astronaut")[20:180, 100:260]
SCENE = photo("rocket", (320, 240))


def raised(folder):
    service = Service(folder)
    alerts = Alerts(service.collection)
    return [up_to_date(alerts.get(number), service.table()) for number in range(1, alerts.last() + 1)]


def test_a_file_is_read_once_it_has_stayed_as_it_is():
    settling, small, large = Settling(10), Signature(1, 5, "a"), Signature(2, 5, "b")
    rounds = [(0, small), (9, small), (10, large), (19, large), (20, large)]
    verdicts = [settling.judge({"a.mp4": seen, "b.mp4.part": small}, {}, set(), now) for now, seen in rounds]
    assert [verdict.ready for verdict in verdicts] == [[], [], [], [], ["a.mp4"]]
    assert settling.judge({"moved.mp4": large}, {}, {(2, 5)}, 21).renamed == ["moved.mp4"]

    known = {"a.mp4": File("source", "a.mp4", 2, 5, problem="broken", stamp="b")}
    assert settling.judge({"a.mp4": large}, known, set(), 22).ready == ["a.mp4"]
    settling.note_read("a.mp4", large)
    assert settling.judge({"a.mp4": large}, known, set(), 23).held == {"a.mp4"}


def test_a_table_that_is_edited_while_it_is_first_read_is_read_again(tmp_path, monkeypatch):
    path, read = tmp_path / "table.csv", watcher.read_metadata
    path.write_text("path,channel\na.mp4,BBC1\n")
    with monkeypatch.context() as patch:
        patch.setattr(watcher, "read_metadata", lambda _: (read(path), path.write_text("path,channel\nb,ITV\n"))[0])
        table = watcher._Table(path, [tmp_path], Teller(print))
    assert table.refresh() and not table.refresh()


def test_a_backlog_is_read_the_newest_first_and_an_engine_that_is_away_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "ROUND_FILES", 1)
    source, folder = tmp_path / "in", tmp_path / "collection"
    os.utime(save(source / "old.png", SCENE[:64, :64]), (0, 0))
    save(source / "new.png", FACE[:64, :64])
    watching = Watcher(folder, [source], Options(), Watching(0), Teller(print))

    def paths():
        return {file.path for file, _ in Service(folder).table().entries()}

    assert watching.step() == 0 and paths() == {"new.png"}
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(update, "publish", lambda *_, **__: (_ for _ in ()).throw(Unavailable("it is away")))
        watching.step()
    assert watching.step() > 0 and paths() == {"new.png", "old.png"}
    source.rename(tmp_path / "away")
    watching.step()
    assert paths() == {"new.png", "old.png"}


def test_an_arrival_reads_no_other_record_and_a_deletion_is_still_seen(tmp_path, monkeypatch):
    source, folder = tmp_path / "in", tmp_path / "collection"
    first = save(source / "a.png", SCENE[:64, :64])
    watching = Watcher(folder, [source], Options(), Watching(0), Teller(print))
    watching.step()
    watching.step()
    with monkeypatch.context() as patch:
        patch.delattr(Catalog, "files_of")
        for name in "b.png", "c.png.part", "c.png":
            shutil.copy(first, source / name)
            watching.step()
    (source / "b.png").unlink()
    watching.step()
    assert {file.path for file, _ in Service(folder).table().entries()} == {"a.png", "c.png"}


def test_a_clip_in_an_empty_collection_raises_one_alert_whatever_becomes_of_it(resight, tmp_path):
    source, folder, table = tmp_path / "in", tmp_path / "collection", tmp_path / "table.csv"
    small = FACE[::2, ::2]
    example = save(tmp_path / "face.png", pasted(SCENE, small, 120, 100))
    resight("standing", "add", "Eileen", example, "--box", "120,100,80,80", "-c", folder)
    example.unlink()
    film(source / "a.mp4", [pasted(SCENE, small, 30, 40) if 4 <= number < 8 else SCENE for number in range(10)], rate=4)
    table.write_text("path,channel\na.mp4,BBC1\n")
    stop, said = threading.Event(), []
    teller = Teller(said.append)
    with receiving() as receiver:
        receiver.answer = lambda _: stop.set() or 200
        (timeout := threading.Timer(120, stop.set)).start()
        how = Watching(0.05, 0.05, table)
        watch(
            folder,
            lambda: Watcher(folder, [source], Options(), how, teller),
            [Webhook(receiver.url, SECRET)],
            teller,
            stop,
        )
        timeout.cancel()
    (alert,) = (json.loads(body)["data"] for _, _, body in receiver.posts)
    assert (alert["topic"], alert["path"], alert["start"], alert["end"]) == ("Eileen", "a.mp4", 1, 2), said
    assert alert["metadata"] == {"channel": "BBC1"} and overlap(alert["box"], (30, 40, 80, 80)) > 0.6

    (source / "a.mp4").rename(source / "b.mp4")
    table.write_text("path,channel\nb.mp4,ITV\n")
    once = "watch", source, "-c", folder, "--once", "--settle", 0, "--alerts", "-", "--metadata", table
    assert json.loads(resight(*once).stdout) == alert | {"path": "b.mp4", "metadata": {"channel": "ITV"}}
    os.utime(source / "b.mp4", (0, 0))
    assert resight(*once).stdout == "" and len(raised(folder)) == 1


def test_only_what_comes_while_a_topic_stands_is_checked_however_it_comes(resight, make_client, tmp_path):
    source, folder = tmp_path / "in", tmp_path / "collection"
    save(source / "before.png", pasted(SCENE, FACE, 0, 0))
    resight("index", source, "-c", folder)
    client, said = make_client(folder), []
    image = client.post("/api/images", data={"image": (io.BytesIO(encoded(FACE)), "a.png")}).json["id"]
    topic = client.post("/api/topics", json={"user": "ann", "name": "Eileen", "examples": [{"image": image}]}).json
    assert client.put(f"/api/topics/{topic['id']}/standing", json={"user": "ann"}).json["standing"]["since"]
    checker, idle = (Checker(Service(folder), Teller(said.append), threading.Event()) for _ in range(2))

    upload = {"file": (io.BytesIO(encoded(pasted(SCENE, FACE, 150, 60))), "sent.png"), "channel": "ITV"}
    finished(client, client.post("/api/files", data=upload))
    save(source / "without.png", photo("coffee", (320, 240)))
    shutil.copy(folder / "library" / "sent.png", source / "twin.png")
    resight("index", source, "-c", folder)
    source.rename(tmp_path / "away")
    assert checker.duty.take() and not idle.check_due() and checker.check_due() and idle.check_due()
    assert [(alert["path"], alert["metadata"]) for alert in raised(folder)] == [("sent.png", {"channel": "ITV"})]

    (tmp_path / "away").rename(source)
    resight("standing", "stop", "eileen", "-c", folder)
    shutil.copy(source / "before.png", source / "after.png")
    resight("index", source, "-c", folder)
    assert checker.check_due() and len(raised(folder)) == 1
    assert json.loads(resight("standing", "list", "--json", "-c", folder).stdout) == {"topics": []}

    resight("standing", "add", "Eileen", "-c", folder)
    shutil.copy(source / "before.png", source / "again.png")
    resight("index", source, "-c", folder)
    source.rename(tmp_path / "away")
    assert checker.check_due() and (raised(folder)[1]["path"], raised(folder)[1]["keyframes_only"]) == (
        "again.png",
        True,
    )
    assert sum("are ready" in line for line in said) == 2  # once each time that it began to stand
    checker.duty.leave()


def test_files_wait_for_a_topic_that_has_lost_its_example(resight, copy_collection, media, tmp_path):
    folder = copy_collection()
    resight("standing", "add", "cup", media / "photos/things/coffee.png", "-c", folder)
    (upload,) = (folder / "uploads").iterdir()
    upload.rename(tmp_path / "example")
    resight("index", shutil.copy(media / "photos/things/coffee.png", tmp_path), "-c", folder)
    assert "new files wait" in resight("watch", "--once", "-c", folder, status=3).stderr
    (tmp_path / "example").rename(upload)
    assert json.loads(resight("watch", "--once", "--alerts", "-", "-c", folder).stdout)["path"] == "coffee.png"


def test_a_search_and_a_find_may_name_a_stored_topic(make_client, copy_collection, monkeypatch):
    client, asked = make_client(copy_collection()), []
    cup, wall = (client.get(f"/api/files?contains={name}").json["files"][0]["frame"] for name in ("coffee", "brick"))
    work = {"examples": [{"image": cup}], "not_relevant": [{"frame": wall}]}
    topic = client.post("/api/topics", json={"user": "ann", "name": "Café", **work}).json
    paths = [hit["path"] for hit in client.post("/api/search", json={"topic": "CAFÉ", "mode": "bow"}).json["hits"]]
    assert paths[0] == "things/coffee.png" and "brick.png" not in paths
    monkeypatch.setattr(finder, "find", lambda _, sought, *__: (found for found in asked.extend(sought) or ()))
    topics = [{"topic": topic["id"]}, {"topic": "Café", "name": "plain", "relevant": []}]
    finished(client, client.post("/api/appearances", json={"topics": topics}))
    assert [(own.name, own.feedback.not_relevant) for own in asked] == [("Café", [wall]), ("plain", [])]

    words = client.post("/api/topics", json={"user": "ann", "name": "words", "text": "a cup"}).json["id"]
    assert client.post("/api/search", json={"topic": "tea"}).status_code == 404
    assert "no example" in client.post("/api/appearances", json={"topic": "words"}).json["error"]
    assert "needs an example" in client.put(f"/api/topics/{words}/standing", json={"user": "ann"}).json["error"]
    hook = {"user": "ann", "webhook": "http://localhost/"}
    assert client.put(f"/api/topics/{topic['id']}/standing", json=hook).status_code == 400
