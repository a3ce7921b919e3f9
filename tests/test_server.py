"""A running server: live changes, limits, logs, and requests that are made up from its OpenAPI document."""

import io
import resource
import socket
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from scripts.resight_server import serving
from search_api.http.access import Access
from search_api.http.bodies import MAX_BODY
from tests.helpers import encoded, film, finished, pan, photo, save

MEMORY_CAP = 4 << 30  # bytes of data; torch reserves about 2 GB that it never touches


@pytest.fixture(scope="module")
def server(copy_collection):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    with serving(copy_collection(), preexec_fn=cap) as running:
        yield running


def paths(client, pixels, **options):
    response = client.post(
        "/api/search", data={"image": (io.BytesIO(encoded(pixels)), "q"), "verified": "true"} | options
    )
    return [(hit["source"], hit["path"]) for hit in response.json["hits"]]


def test_it_sees_other_writers_without_a_restart(resight, make_client, copied, tmp_path):
    client, rocket = make_client(copied), photo("rocket")
    assert paths(client, rocket) == []
    resight("index", save(tmp_path / "more" / "new.png", rocket).parent, "-c", copied)
    assert paths(client, rocket) == [("more", "new.png")]
    (tmp_path / "more" / "new.png").rename(tmp_path / "more" / "renamed.png")
    finished(client, client.post("/api/index", json={"source": "more"}))
    assert paths(client, rocket) == [("more", "renamed.png")]
    resight("remove", "more", "-c", copied)
    assert paths(client, rocket) == []


def test_searches_go_on_through_rebuilds(resight, make_client, copied):
    client = make_client(copied)
    with ThreadPoolExecutor(1) as thread:
        rebuilds = thread.submit(lambda: [resight("rebuild", "-c", copied) for _ in range(3)])
        while not rebuilds.done():
            assert paths(client, photo("coffee"), mode="bow") == [("photos", "things/coffee.png")]
    assert len(rebuilds.result()) == 3


def test_files_are_added_and_removed_as_jobs(make_client, copied, tmp_path):
    client, rocket = make_client(copied), encoded(photo("rocket"))
    clip = film(tmp_path / "clip.mp4", pan("gravel", 5)).read_bytes()
    sent = [
        (rocket, "../../rocket.png"),
        (encoded(photo("grass")), "C:\\pictures\\rocket.png"),
        (clip, "clip.mp4"),
        (b"no", "bad.jpg"),
    ]
    job = finished(client, client.post("/api/files", data={"file": [(io.BytesIO(data), name) for data, name in sent]}))
    assert job["result"]["indexed"] == 3 and [Path(problem["path"]).name for problem in job["problems"]] == ["bad.jpg"]
    assert paths(client, photo("rocket")) == [("library", "rocket.png")] and len(paths(client, photo("grass"))) == 1
    assert client.delete("/api/files?source=library&path=nothing.png").status_code == 404
    finished(client, client.delete("/api/files?source=library&path=rocket.png"))
    assert paths(client, photo("rocket")) == []
    client = make_client(copied.rename(tmp_path / "moved"))
    finished(client, client.post("/api/files", data={"file": (io.BytesIO(rocket), "rocket.png")}))
    assert paths(client, photo("rocket")) == [("library", "rocket.png")]


def test_an_original_that_has_changed_is_not_served(resight, search, make_client, tmp_path):
    path = save(tmp_path / "s" / "a.png", photo("rocket", (90, 60)))
    resight("index", path.parent, "-c", tmp_path / "c")
    client, (hit,) = make_client(tmp_path / "c"), search(path, "-c", tmp_path / "c")
    path.unlink()
    path.symlink_to(save(tmp_path / "private.png", photo("coffee")))
    response = client.get(f"/api/frames/{hit['frame']}")
    assert response.status_code == 503 and "has changed" in response.json["error"]
    assert client.get(hit["thumbnail"], buffered=True).status_code == 200


def test_a_read_token_changes_nothing(make_client, embedded_collection):
    client = make_client(embedded_collection, Access(("r" * 16,), ("w" * 16,)))
    for method, path in (
        ("POST", "/api/files"),
        ("DELETE", "/api/files"),
        ("POST", "/api/index"),
        ("POST", "/api/comparisons"),
    ):
        statuses = [
            client.open(path, method=method, headers={"Authorization": f"Bearer {key * 16}"}).status_code
            for key in "xrw"
        ]
        assert statuses == [401, 403, 400]
    open_routes = [
        rule.rule
        for rule in client.application.url_map.iter_rules()
        if rule.rule.startswith(("/api", "/metrics"))
        and client.open(rule.rule, method=min(rule.methods)).status_code != 401
    ]
    assert set(open_routes) <= {"/api/health", "/api/session"}


def test_a_read_token_uploads_and_searches_but_builds_nothing(make_client, copy_collection):
    folder = copy_collection()
    client = make_client(folder, Access(("r" * 16,), ("w" * 16,)))

    def post(key, path, **body):
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {key * 16}"
        return client.post(path, **body)

    def form(**fields):
        return {"image": (io.BytesIO(encoded(photo("coffee"))), "q")} | fields

    assert post("x", "/api/images", data=form()).status_code == 401
    question = {"examples": [{"image": post("r", "/api/images", data=form()).json["id"]}]}
    assert post("r", "/api/search", json=question).json["hits"][0]["path"] == "things/coffee.png"
    before = set(folder.rglob("*"))
    for mode in ("ebow", "sift", "cnn:vectors=local:padding=0.3"):
        for body in ({"json": question | {"mode": mode}}, {"data": form(mode=mode)}):
            refusal = post("r", "/api/search", **body)
            assert refusal.status_code == 403 and "write token" in refusal.json["error"]
    assert client.get("/api/jobs").json == {"jobs": []} and set(folder.rglob("*")) == before
    finished(client, post("w", "/api/search", json=question | {"mode": "ebow"}))
    assert post("r", "/api/search", json=question | {"mode": "ebow"}).json["hits"][0]["path"] == "things/coffee.png"


def test_past_a_limit_it_refuses_under_a_memory_cap(server):
    small = encoded(photo("coffee"))
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + small[24:29]
    image = {"image": server.upload(small)}
    refusals = {
        "250 megapixels": server.send_image(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]),
        "100 MB": server.request("POST", "/api/images", content_length=str(MAX_BODY + 1)),
        "32": server.post("/api/search", {"examples": [image] * 33}),
        "1000": server.post("/api/search", {"examples": [image], "relevant": ["0" * 24 + "-0"] * 1001}),
        "100": server.post("/api/segment", image | {"clicks": [{"x": 1, "y": 1, "foreground": True}] * 101}),
    }
    assert [
        (limit, status)
        for limit, (status, body) in refusals.items()
        if status not in (400, 413) or limit not in body["error"]
    ] == []
    with ThreadPoolExecutor(32) as clients:
        answers = list(clients.map(lambda _: server.post("/api/search", {"examples": [image], "top": 1}), range(32)))
    assert {(status, status == 429 or body["hits"][0]["path"]) for status, body in answers} == {
        (200, "things/coffee.png"),
        (429, True),
    }


def test_200_megapixels_are_indexed_and_searched_under_the_cap(resight, server, tmp_path):
    Image.fromarray(photo("coffee")).convert("L").resize((17_320, 11_560), Image.Resampling.NEAREST).save(
        tmp_path / "huge.jpg"
    )
    image = server.upload((tmp_path / "huge.jpg").read_bytes())
    assert (
        server.search({"examples": [{"image": image, "box": [4000, 400, 9000, 8000]}]})[0]["path"]
        == "things/coffee.png"
    )
    resight("index", tmp_path / "huge.jpg", "-c", tmp_path / "c")
    assert (
        "17320" in resight("search", save(tmp_path / "q.png", photo("coffee")), "-c", tmp_path / "c", "--json").stdout
    )


def test_logs_and_metrics(server):
    server.request("GET", "/api/status?token=hush", authorization="Bearer hush")
    server.request("GET", "/a%0Aforged")
    metrics, log = server.request("GET", "/metrics")[1].decode(), server.log.read_text()
    assert 'resight_request_seconds_count{route="GET /api/status",status="200"} 1.0' in metrics
    assert "resight_frames 14.0" in metrics and "process_resident_memory_bytes" in metrics
    assert "127.0.0.1 GET /api/status 200" in log and "/a%0Aforged 404" in log and "hush" not in log


def test_a_port_that_is_taken_gets_one_line(resight, embedded_collection):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "another --port"
            in resight("serve", "-c", embedded_collection, "--port", taken.getsockname()[1], status=1).stderr
        )


def test_no_request_from_the_openapi_document_gives_a_5xx(server, tmp_path):
    options = (
        "--checks not_a_server_error --phases coverage,fuzzing --max-examples 15 --seed 1 --generation-database none"
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/api/openapi.json",
        *options.split(),
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0 and "POST /api/search" in server.log.read_text(), result.stdout[-6000:]
