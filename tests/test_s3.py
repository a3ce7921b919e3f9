"""Sources in buckets, against a real S3 server. Faults are put in by a proxy in front of it."""

import http.client
import io
import json
import os
import random
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from indexer.errors import BadInput, Unavailable
from indexer.ids import content_id
from indexer.media import files
from indexer.media.locations import BucketPath, located
from indexer.media.s3 import reading, requests
from indexer.media.stills import jpeg
from indexer.media.versions import ObjectVersion
from indexer.media.video import read_frame
from indexer.pipeline.walk import walk
from indexer.store.collection import MANIFESTS, SETTINGS, Collection
from indexer.store.originals import Signature, for_indexing
from indexer.store.sources import check_exists, parse_location, restored_root, stored_root
from scripts.s3_server import ACCESS_KEY, SECRET_KEY, seaweedfs
from search_api.http import media as routes
from tests.helpers import difference, encoded, film, photo

ODD_KEY = "a b+c%41?d#é.png"


class Forwarding(BaseHTTPRequestHandler):
    """Passes each request on. The server's `fault` may answer "busy", "cut" or "drop" to it."""

    def do_GET(self):
        self.server.seen.append((self.command, self.path))
        fault = self.server.fault(self)
        if fault == "busy":
            self.send_error(503)
        if fault in ("busy", "drop"):
            return
        connection = http.client.HTTPConnection(self.server.behind)
        connection.request(self.command, self.path, headers=dict(self.headers))
        answer = connection.getresponse()
        body = answer.read()
        connection.close()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        self.server.sent += len(body) if "Range" in self.headers else 0
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(bucket, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarding) as server:
        server.behind = bucket.server.url.removeprefix("http://")
        server.seen, server.sent, server.fault = [], 0, lambda _: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        yield server
        server.shutdown()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", 4096)
    monkeypatch.setattr(reading, "LONGEST_RUN", 8)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """A film of 30 seconds that cannot be compressed much, with a key frame each second."""
    frames = list(np.random.default_rng(0).integers(0, 256, (300, 48, 64, 3), np.uint8))
    path = tmp_path_factory.mktemp("noise") / "noise.mp4"
    return film(path, frames, prepare=lambda stream: setattr(stream.codec_context, "gop_size", 10))


def paths(folder):
    return sorted(file.path for file, _ in Collection(folder).catalog().indexed())


def test_a_source_in_a_bucket_works_like_one_on_disk(
    resight, search, make_client, copy_collection, media, bucket, proxy, tmp_path, monkeypatch
):
    folder, video = copy_collection(), media / "films" / "three.mp4"
    resight("remove", "photos", "-c", folder)
    picture = photo("coffee", (200, 150))
    bucket.put(f"news/sub/{ODD_KEY}", encoded(picture))
    bucket.put("news/three.mp4", video)
    bucket.put("news/empty/", b"")
    bucket.put("newsroom/other.png", encoded(picture))
    source = f"{bucket.url}/news"

    resight("repoint", "films", f"{source}/", "-c", folder)
    assert "1 files indexed (1 frames), 1 unchanged" in resight("index", source, "-c", folder).stdout
    assert proxy.sent == len(encoded(picture)) + video.stat().st_size  # each is fetched once
    assert paths(folder) == [f"sub/{ODD_KEY}", "three.mp4"]
    assert [each["root"] for each in json.loads(resight("status", "--json", "-c", folder).stdout)["sources"]] == [
        source
    ]
    proxy.seen.clear()
    table = bucket.put("fields.csv", b"path,channel\nthree.mp4,BBC1\n")
    said = resight("index", source, "--metadata", table, "-c", folder).stdout
    assert "2 unchanged" in said and "metadata of 1 file" in said
    assert not [path for _, path in proxy.seen if "three.mp4" in path or "sub/" in path]

    client = make_client(folder)
    frame = f"{content_id(encoded(picture))}-0"
    assert search(frame, "-c", folder)[0]["path"] == f"sub/{ODD_KEY}"
    assert difference(np.asarray(Image.open(io.BytesIO(client.get(f"/api/frames/{frame}").data))), picture) < 6
    moment = f"/api/frames/{content_id(video)}-2500"
    shown = np.asarray(Image.open(io.BytesIO(client.get(moment).data)))
    assert difference(shown, read_frame(video, 2.5).pixels) < 6

    monkeypatch.setattr(routes, "PIECE", 20_000)
    data = video.read_bytes()
    for asked, start, end in ("10-19", 10, 20), ("-7", len(data) - 7, len(data)), ("5-", 5, 20_005):
        answer = client.get(f"{moment}/video", headers={"Range": f"bytes={asked}"})
        assert (answer.status_code, answer.mimetype, answer.data) == (206, "video/mp4", data[start:end])
        assert answer.headers["Content-Range"] == f"bytes {start}-{end - 1}/{len(data)}"
    assert client.get(f"{moment}/video", headers={"Range": f"bytes={len(data)}-"}).status_code == 416
    downloads = [client.get(f"{moment}/video") for _ in range(routes.MAX_DOWNLOADS)]
    assert client.get(f"{moment}/video").status_code == 429
    for download in downloads:
        download.close()
    with client.get(f"{moment}/video") as whole:
        assert whole.data == data

    bucket.put(f"news/sub/{ODD_KEY}", encoded(picture[::-1]))
    assert "has changed" in client.get(f"/api/frames/{frame}").json["error"]
    resight("remove", f"{source}/sub", "-c", folder)
    resight("index", source, "-c", folder)
    assert paths(folder) == ["three.mp4"]
    assert "0 faults left" in resight("verify", "-c", folder).stdout
    resight("repoint", source, video.parent, "-c", folder)
    assert "0 files indexed (0 frames), 1 unchanged" in resight("index", video.parent, "-c", folder).stdout

    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert not any(secret.encode() in stored for secret in (ACCESS_KEY, SECRET_KEY, os.environ["AWS_ENDPOINT_URL"]))


def test_no_failure_of_a_bucket_loses_anything(
    resight, make_client, copy_collection, media, bucket, proxy, closed_port, monkeypatch
):
    folder, source = copy_collection(), bucket.put_folder("films", media / "films")
    resight("repoint", "films", source, "-c", folder)
    before = paths(folder)

    def complaint(**settings):
        with monkeypatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(name, value)
            said = resight("index", source, "-c", folder, status=3).output
        assert paths(folder) == before and "kept" in said and "secret" not in said and ACCESS_KEY not in said
        return said

    assert "cannot be reached" in complaint(AWS_ENDPOINT_URL=f"http://user:secret@127.0.0.1:{closed_port}")
    assert "endpoint" in complaint(AWS_ENDPOINT_URL="user:secret@")
    assert "no AWS credentials" in complaint(AWS_ACCESS_KEY_ID="")
    assert "profile" in complaint(AWS_PROFILE="absent")
    if seaweedfs():  # moto takes any credentials
        assert "refuses the credentials" in complaint(AWS_SECRET_ACCESS_KEY="wrong-secret")
    proxy.fault = lambda request: "busy" if "Range" in request.headers else None  # it lists, but sends no object
    assert "503" in complaint()
    proxy.fault = lambda _: "busy"
    assert "503" in complaint()
    answer = make_client(folder).get(f"/api/frames/{content_id(media / 'films' / 'three.mp4')}-0")
    assert answer.status_code == 503 and "cannot be read just now" in answer.json["error"]
    proxy.fault = lambda _: None
    bucket.delete("films/three.mp4")
    assert "--confirm-deletions" in complaint()
    assert "1 removed" in resight("index", source, "-c", folder, "--confirm-deletions").stdout
    resight("index", bucket.put_folder("films", media / "films"), "-c", folder)
    bucket.delete("films/three.mp4")
    bucket.server.client.delete_bucket(Bucket=bucket.name)
    assert "the bucket does not exist" in complaint()


def test_a_new_source_that_is_not_there_makes_no_collection(resight, bucket, tmp_path):
    bucket.put("newsroom/a.txt", b"a")
    assert "news does not exist" in resight("index", f"{bucket.url}/news", "-c", tmp_path / "c", status=2).output
    assert "bucket does not exist" in resight("index", "s3://absent/news", "-c", tmp_path / "c", status=1).output
    assert not (tmp_path / "c").exists()


def test_a_marked_folder_exists_before_anything_arrives(bucket):
    root = parse_location(bucket.put("news/", b""))
    check_exists(root)
    assert not root.is_file() and not walk(root).files and not walk(root).failures


def test_a_profile_names_the_server_and_the_credentials(bucket, monkeypatch, tmp_path):
    address = bucket.put("one.txt", b"abc")
    lines = f"endpoint_url={bucket.server.url}\naws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}"
    (tmp_path / "config").write_text(f"[profile archive]\n{lines}\n")
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "archive")
    with requests._client() as client:
        assert client.meta.endpoint_url == bucket.server.url  # before anything is sent
    assert walk(located(address)).files["one.txt"].size == 3


def test_a_listing_comes_in_pages_and_counts_only_if_it_is_whole(bucket, proxy, monkeypatch):
    monkeypatch.setattr(requests, "PAGE", 2)
    names = [f"{number}/{ODD_KEY}" for number in range(5)]
    for name in names:
        bucket.put(name, b"x")
    listed = walk(located(bucket.url)).files
    assert sorted(listed) == names and len(proxy.seen) >= 3
    assert listed[names[0]] == Signature.of(BucketPath(bucket.name, names[0]).stat())
    proxy.fault = lambda request: "busy" if "continuation-token" in request.path else None
    broken = walk(located(bucket.url))
    assert not broken.files and broken.hidden_by(names[0]) == ""


def test_odd_keys_are_listed_or_named(monkeypatch):
    """Amazon keeps such keys as they are, while SeaweedFS tidies them."""
    kept = ["/a.jpg", "b//c.jpg", "d/e.jpg", "f", "f/g.jpg"]
    named = ["../h.jpg", "i/./j.jpg"]
    passed_over = [".k.jpg", ".l/m.jpg", "@eaDir/n.jpg", f"o/{SETTINGS}", f"o/{MANIFESTS}/1", "o/p.jpg"]
    sizes = dict.fromkeys([*kept, *named, *passed_over, "q.jpg"], 1) | {"": 0, "d": 0, "r/": 0}
    monkeypatch.setattr(BucketPath, "is_file", lambda _: False)
    listed = [(f"news/{path}", ObjectVersion(size, 0, "")) for path, size in sizes.items()]
    monkeypatch.setattr(requests, "objects", lambda *_: listed)
    listing = walk(BucketPath("b", "news"), lambda location: location == "s3://b/news/q.jpg")
    assert (list(listing.files), list(listing.failures), listing.kept_out) == (kept, named, {"q.jpg"})


@pytest.mark.parametrize("is_read_whole", [False, True])
def test_an_object_reads_and_seeks_like_a_file(bucket, proxy, small_blocks, monkeypatch, is_read_whole):
    monkeypatch.setattr(reading, "REMEMBERED_BYTES", 0)  # so that a whole one is copied to disk
    chance = random.Random(0)
    data = chance.randbytes(100_001)
    path = located(bucket.put("data", data))
    path = for_indexing(path, Signature.of(path.stat())) if is_read_whole else path
    with path.open("rb") as file:
        for _ in range(60):
            start, size = chance.randrange(len(data) + 100), chance.choice([1, 4096, 20_000])
            assert (file.seek(start), file.read(size)) == (start, data[start : start + size])
    assert content_id(path) == content_id(data)
    assert proxy.sent == len(data)


def test_a_frame_needs_only_a_part_of_its_video(bucket, proxy, small_blocks, noise):
    path = located(bucket.put("noise.mp4", noise))
    assert (read_frame(path, 21.3).pixels == read_frame(noise, 21.3).pixels).all()
    assert proxy.sent < noise.stat().st_size / 2


@pytest.mark.parametrize("fault", ["busy", "cut", "drop"])
def test_a_passing_fault_is_tried_again(bucket, proxy, monkeypatch, fault):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    path, faults = located(bucket.put("data", b"0123456789")), [fault]
    proxy.fault = lambda request: faults.pop() if faults and request.command == "GET" else None
    assert path.read_range(2, 8) == b"234567" and not faults


def test_a_silent_server_is_left_alone_for_a_moment(bucket, proxy, monkeypatch):
    path = located(bucket.put("data", b"abc"))
    proxy.fault = lambda _: "drop"
    for _ in range(3):
        with pytest.raises(ConnectionError):
            path.stat()
    assert len(proxy.seen) == 1
    proxy.fault = lambda _: None
    monkeypatch.setattr(requests, "REST_SECONDS", 0)
    assert path.stat().st_size == 3


@pytest.mark.parametrize("mishap", ["replaced", "shortened", "deleted", "offline"])
def test_a_video_that_fails_midway_is_not_taken_for_a_damaged_one(bucket, proxy, small_blocks, noise, capfd, mishap):
    path = located(bucket.put("noise.mp4", noise))
    decoded = files.decode(path, files.Identity("id", True, None, None), 1.0, 1)
    next(decoded)
    if mishap == "offline":
        proxy.fault = lambda _: "drop"
    elif mishap == "deleted":
        bucket.delete("noise.mp4")
    else:
        bucket.put("noise.mp4", noise.read_bytes()[::-1] if mishap == "replaced" else b"x")
    with pytest.raises(Unavailable, match={"offline": "reached", "deleted": "no such"}.get(mishap, "changed")):
        list(decoded)
    assert not capfd.readouterr().err


@given(st.text("a /.+%?#é\\\n", max_size=12).map(lambda key: key.rstrip("/")))
def test_a_key_is_kept_letter_for_letter(key):
    root = parse_location(f"s3://news/{key}/")
    assert root == BucketPath("news", key) == restored_root(Path("/top"), stored_root(Path("/top"), root))


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("s3://key:hush@bucket/news", "neither credentials"),
        ("s3://key:hu/sh@bucket/news", "neither credentials"),
        ("s3://bucket/a.mp4?X-Amz-Signature=hush", "neither credentials"),
        ("https://key:hush@server/news", "https:// addresses cannot be read"),
        ("gs://bucket", "gs:// addresses cannot be read"),
        ("s3:///hush", "a bucket's name"),
        ("s3://bucket/\udcff", "UTF-8"),
        (Path("s3://bucket/news"), "two slashes"),
    ],
)
def test_a_wrong_address_is_refused_and_not_repeated(argument, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        parse_location(argument)
    assert "hush" not in str(refusal.value) and "hu/sh" not in str(refusal.value)


@given(st.lists(st.sampled_from(b"\xff\xd8\x00"), max_size=30).map(bytes), st.integers(0, 30), st.integers(1, 5))
def test_a_marker_is_found_across_chunks(data, within, chunk):
    file = io.BytesIO(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jpeg, "SEARCHED_AT_ONCE", chunk)
        found = file.tell() if jpeg._move_to(file, jpeg.START, within) else -1
    assert found == data.find(jpeg.START, 0, within)


def test_a_source_on_disk_does_not_load_the_library(tmp_path):
    program = (
        "import sys; from indexer.pipeline.walk import walk; from indexer.store.sources import parse_location;"
        "import indexer.media.files; walk(parse_location(sys.argv[1])); sys.exit('botocore' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
