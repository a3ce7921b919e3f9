"""POST /api/appearances and its downloads. The finder is replaced by appearances that are made by hand."""

import io
import threading
import time
import zipfile

import av
import pytest

from search_api.appearances import finder
from search_api.appearances.exports.formats import FORMATS
from search_api.http import appearance_files, appearances
from search_api.http.access import Access
from search_api.http.context import MAX_DOWNLOADS
from tests.appearances.by_hand import hand_made
from tests.helpers import finished

READ, WRITE = ({"Authorization": f"Bearer {letter * 16}"} for letter in "rw")


@pytest.fixture
def gate(monkeypatch):
    """While this is cleared, the finder waits after its first appearance."""
    gate = threading.Event()

    def find(service, sought, conditions, min_confidence, progress):
        for topic in sought:
            for appearance in hand_made(service, topic.name):
                yield appearance
                while topic.name != "quick" and not gate.wait(0.01):
                    progress.advance(1)

    monkeypatch.setattr(finder, "find", find)
    gate.set()
    return gate


@pytest.fixture
def reader(make_client, embedded_collection, gate):
    """A client with a read token. No job of its outlives the test, to start the real finder."""
    client = make_client(embedded_collection, Access(("r" * 16,), ("w" * 16,)))
    client.environ_base["HTTP_AUTHORIZATION"] = READ["Authorization"]
    yield client
    for job in client.application.extensions["resight"].jobs.recent():
        job.stop()


@pytest.fixture
def body(reader):
    frame = hand_made(reader.application.extensions["resight"].service, "")[2].frame
    return {"examples": [{"image": frame, "box": [10, 10, 90, 90]}]}


def until(client, response, holds):
    while not holds(job := client.get(response.headers["Location"]).json):
        time.sleep(0.01)
    return job


def fetch(client, address, **named):
    return client.get(f"/api/appearances/{address}", buffered=True, **named)


def test_the_result_grows_and_can_be_read_in_parts(reader, body, gate):
    gate.clear()
    response = reader.post("/api/appearances", json={"topics": [body | {"name": "a"}, body | {"name": "b"}]})
    early = until(reader, response, lambda job: job["result"]["appearances"])
    assert early["state"] == "running" and early["result"]["appearances"][0]["start"] == 0.5
    assert fetch(reader, f"{early['id']}/export/csv").status_code == 409
    gate.set()
    assert [each["topic"] for each in finished(reader, response)["result"]["appearances"]] == [*"aaabbb"]
    assert len(reader.get(f"/api/jobs/{early['id']}?after=4").json["result"]["appearances"]) == 2
    assert reader.get("/api/jobs").json["jobs"][0]["result"] is None


def test_every_format_and_the_clips_download(reader, body, gate):
    job = finished(reader, reader.post("/api/appearances", json=body))
    for format, known in FORMATS.items():
        response = fetch(reader, f"{job['id']}/export/{format}")
        assert response.mimetype == known.media_type and b"object" in response.data
        assert response.headers["Content-Disposition"] == f"attachment; filename=appearances.{format}"
    assert fetch(reader, f"{job['id']}/export/json?source=films").json == {
        "appearances": job["result"]["appearances"][:2]
    }
    assert b"file://" not in fetch(reader, f"{job['id']}/export/otio").data
    assert b"file://" in fetch(reader, f"{job['id']}/export/otio", headers=WRITE).data
    with av.open(io.BytesIO(fetch(reader, f"{job['id']}/clips/1").data)) as clip:
        assert len(list(clip.decode(video=0))) == 10
    names = zipfile.ZipFile(io.BytesIO(fetch(reader, f"{job['id']}/clips").data)).namelist()
    assert names == ["001-object-three-0m00s.mp4", "002-object-three-0m01s.mp4"]
    assert {fetch(reader, f"{job['id']}/{rest}").status_code for rest in ("clips/2", "clips/3", "export/xml")} == {404}


def test_readers_hold_up_no_writer(reader, body, gate):
    gate.clear()
    answers = [reader.post("/api/appearances", json=body) for _ in range(appearances.READERS.queued + 1)]
    assert [answer.status_code for answer in answers] == [202] * appearances.READERS.queued + [429]
    jobs = reader.application.extensions["resight"].jobs
    main = jobs.submit("Indexing", lambda job: 1)
    while main.is_active:
        time.sleep(0.01)
    own = finished(reader, reader.post("/api/appearances", json=body | {"name": "quick"}, headers=WRITE))
    assert reader.delete(f"/api/appearances/{own['id']}").status_code == 403
    assert reader.delete(f"/api/appearances/{main.id}", headers=WRITE).status_code == 404

    unread = [reader.get(f"/api/appearances/{own['id']}/export/csv") for _ in range(MAX_DOWNLOADS)]
    assert fetch(reader, f"{own['id']}/export/csv").status_code == 429
    assert fetch(reader, f"{own['id']}/export/csv", headers=WRITE).status_code == 200
    for response in unread:
        response.close()
    assert fetch(reader, f"{own['id']}/export/csv").status_code == 200


def test_a_stopped_job_keeps_what_it_found(reader, body, gate):
    gate.clear()
    response = reader.post("/api/appearances", json=body)
    running = until(reader, response, lambda job: job["result"]["appearances"])
    for _ in range(appearances.READERS.kept + 1):  # one that waits gives up its place at once
        waiting = reader.post("/api/appearances", json=body).json["job"]
        assert reader.delete(f"/api/appearances/{waiting['id']}").json["job"]["state"] == "failed"
    assert reader.delete(f"/api/appearances/{running['id']}").status_code == 202
    job = until(reader, response, lambda job: job["state"] == "failed")
    assert job["error"] == "it was stopped" and len(job["result"]["appearances"]) == 1


def test_what_jobs_hold_is_bounded(reader, body, gate, monkeypatch):
    kept = appearances.READERS.kept
    done = [finished(reader, reader.post("/api/appearances", json=body))["id"] for _ in range(kept + 1)]
    assert [job["id"] for job in reader.get("/api/jobs").json["jobs"]] == done[:0:-1]
    monkeypatch.setattr(appearance_files, "MAX_CLIP_SECONDS", 1.5)
    assert fetch(reader, f"{done[-1]}/clips").status_code == 413
    monkeypatch.setattr(appearances, "MAX_POINTS", 8)
    job = until(reader, reader.post("/api/appearances", json=body), lambda job: job["state"] == "failed")
    assert "incomplete" in job["error"] and len(job["result"]["appearances"]) == 2


def test_a_wrong_request_makes_no_job(reader, body):
    topic = body | {"name": "a"}
    for wrong, cause in (
        ({}, "give `examples`"),
        (body | {"topics": [topic]}, "beside `topics`"),
        ({"topics": [topic, topic]}, "two topics"),
        ({"topics": [{"name": "a"}]}, "no example"),
        ({"topics": [{"name": str(n), "examples": body["examples"] * 30} for n in range(7)]}, "200 examples"),
        (body | {"min_confidence": 50}, "min_confidence"),
        (body | {"name": "\ud800"}, "name"),
        (body | {"relevant": ["x"]}, "not the id of a frame"),
        (body | {"filter": {"source": "nowhere"}}, "nowhere"),
    ):
        response = reader.post("/api/appearances", json=wrong)
        assert 400 <= response.status_code < 500 and cause in response.json["error"]
    assert reader.get("/api/jobs").json == {"jobs": []}
