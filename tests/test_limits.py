"""What one client can make a server spend: memory, disk, threads and cores."""

import http.client
import io
import json
import os
import socket
import struct
import threading
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
from apiflask import APIFlask
from flask import send_file
from hypothesis import given
from hypothesis import strategies as st

from indexer.errors import Busy, Full, NotFound, TooLarge, Unreadable
from indexer.media.photos import read_photo
from indexer.parallel import cpu_quotas
from indexer.store.collection import Collection
from search_api.http import app, server
from search_api.http.access import Access
from search_api.service import uploads
from search_api.service.core import Service
from search_api.values.budget import BUDGET, MB, Account
from search_api.values.decoding import decode, isolated, read_format
from search_api.values.originals import from_bytes
from search_api.values.regions import decode_rle, read_mask
from tests.helpers import encoded, photo

DAY = 24 * 3600


def dot(shade):
    return encoded(np.full((4, 4, 3), shade, np.uint8))


def plain_webp(side):
    """A few dozen bytes whose header claims this many pixels a side."""
    data = bytearray(encoded(np.zeros((64, 64, 3), np.uint8), "WEBP", lossless=True))
    data[21:25] = struct.pack("<I", (side - 1) | (side - 1) << 14)
    return bytes(data)


@pytest.fixture
def client(tmp_path):
    return app.create_app(Service(Collection.create(tmp_path / "c").folder), Access()).test_client()


class TestMemory:
    """Under a budget that gives one image 256 MB, and masks and bodies 128 MB."""

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def guarded(cls):
        with isolated(1, 448 * MB):
            yield

    def test_a_worker_gives_the_same_pixels(self):
        data = encoded(photo("coffee", (1500, 1000)), "JPEG")
        for longest in (None, 100):
            assert np.array_equal(from_bytes(data).read(longest).pixels, read_photo(data, longest).pixels)
        assert np.array_equal(read_mask(encoded(np.eye(5, 7, dtype=bool))), np.eye(5, 7))
        assert read_format(data) == "JPEG"

    @pytest.mark.parametrize(
        ("route", "field"), [("/api/images", "image"), ("/api/search", "image"), ("/api/search", "mask")]
    )
    def test_a_tiny_file_of_many_pixels_is_refused(self, client, route, field):
        files = {"image": dot(0)} | {field: plain_webp(5000)}
        response = client.post(route, data={name: (io.BytesIO(data), "f") for name, data in files.items()})
        assert response.status_code == 413 and "RESIGHT_DECODE_MB" in response.json["error"]

    def test_a_decoder_is_held_to_what_it_was_granted(self):
        assert len(decode(1, np.zeros, 8 * MB)) == 8 * MB  # 64 MB, which it gets at the second try
        with pytest.raises(TooLarge, match="could not be decoded"):
            decode(10**8, np.zeros, 1024 * MB)
        with pytest.raises(Unreadable):
            from_bytes(encoded(photo("coffee"), "JPEG")[:3000]).read(64)
        assert from_bytes(dot(7)).read(None).pixels[0, 0, 0] == 7

    def test_masks_are_paid_for_while_any_view_of_them_lives(self):
        corner = decode_rle((10_000, 7_000), [70_000_000])[:1]
        with pytest.raises(TooLarge, match="masks"):
            decode_rle((10_000, 7_000), [70_000_000])
        del corner
        assert decode_rle((10_000, 7_000), [70_000_000]).shape == (10_000, 7_000)
        with pytest.raises(TooLarge, match="runs"):
            decode_rle((2, 2), "0" * 4_000_000)

    def test_a_large_picture_is_paid_for_while_it_is_in_use(self):
        picture = from_bytes(encoded(np.zeros((2500, 2500), np.uint8))).read(None)
        with pytest.raises(TooLarge), BUDGET.pictures.taken(100 * MB, "more"):
            pass
        del picture
        with BUDGET.pictures.taken(256 * MB, "all"):
            pass

    def test_json_is_paid_for_before_it_is_parsed(self, client):
        for count, status in ((1_000_000, 413), (200_000, 400), (200_000, 400)):
            response = client.post("/api/search", data=f"[{'[],' * count}0]", content_type="application/json")
            assert response.status_code == status


@given(st.lists(st.integers(1, 10), min_size=2, max_size=8))
def test_threads_never_hold_more_than_the_account(amounts):
    account, holding, totals = Account(12, 10), [], []

    def use(amount):
        with account.taken(amount, "it"):
            holding.append(amount)
            time.sleep(0.001)
            totals.append(sum(holding))
            holding.remove(amount)

    threads = [threading.Thread(target=use, args=(amount,)) for amount in amounts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(totals) == len(amounts) and max(totals) <= 12


def test_waiting_for_memory_ends():
    account = Account(10, 20)
    with account.taken(8, "one"), pytest.raises(Busy), account.taken(8, "another", patience=0):
        pass


def test_each_limit_of_a_form_is_named(client):
    def refusal(form):
        response = client.post("/api/files", data=form, content_type="multipart/form-data")
        response.request.environ["wsgi.input"].close()
        assert response.status_code == 413
        return response.json["error"]

    assert "1,000 files" in refusal({"file": [(io.BytesIO(b"x"), "f") for _ in range(1001)]})
    assert "text fields" in refusal({"file": "x" * 600_000})


@pytest.fixture
def folder(tmp_path):
    return uploads.Uploads(Collection.create(tmp_path / "c"))


def aged(folder, shade, seconds):
    name = folder.keep(dot(shade)).id
    os.utime(folder.collection.upload(name), (time.time() - seconds,) * 2)
    return name


def left(folder):
    return {path.name for path in folder.collection.folder.glob("uploads/*")}


def test_uploads_expire_unless_they_are_used_or_part_of_someones_work(folder):
    old, used, sent_again, in_work = (aged(folder, shade, 8 * DAY) for shade in range(4))
    young = aged(folder, 9, 6 * DAY)
    folder.original(used)
    folder.keep(dot(2))
    (entry := folder.collection.folder / "work" / "any" / "thing" / "1.json").parent.mkdir(parents=True)
    entry.write_text(json.dumps({"deep": [{"note": f"see\f{in_work}"}]}))
    folder.sweep()
    assert left(folder) == {used, sent_again, in_work, young}
    with pytest.raises(NotFound, match="send it again"):
        folder.original(old)


def test_the_quota_evicts_the_longest_unused_and_keeps_room_for_writers(folder, monkeypatch):
    monkeypatch.setattr(uploads, "RECOUNT", 0)
    folder.quota = 4 * uploads.LEAST_SIZE
    aged(folder, 0, DAY)
    fresh = {folder.keep(dot(shade), uploads.READERS_SHARE).id for shade in (1, 2, 3)}
    with pytest.raises(Full, match="RESIGHT_UPLOADS_MB"):
        folder.keep(dot(4), uploads.READERS_SHARE)
    assert left(folder) == fresh
    fresh.add(folder.keep(dot(4)).id)
    with pytest.raises(Full):
        folder.keep(dot(5))
    assert left(folder) == fresh


def test_paused_players_hold_no_thread_and_make_way(tmp_path, monkeypatch):
    with (tmp_path / "film").open("wb") as film:
        film.write(bytes(range(256)))
        film.truncate(100 * MB)
    site = APIFlask(__name__)
    site.add_url_rule("/", "film", lambda: send_file(tmp_path / "film"))
    site.after_request(app._hand_range_to_server)
    listener = socket.create_server(("127.0.0.1", 0))
    monkeypatch.setattr(server, "turns", lambda: 2)
    waitress = server.http_server(site, listener)
    (loop := threading.Thread(target=waitress.run, daemon=True)).start()
    with ExitStack() as players:

        def ask(span):
            player = players.enter_context(closing(http.client.HTTPConnection(*listener.getsockname(), timeout=30)))
            player.request("GET", "/", headers={"Range": f"bytes={span}"})
            return players.enter_context(player.getresponse())

        assert [ask("5-").read(2) for _ in range(40)] == [b"\x05\x06"] * 40
        assert ask("100-102").read() == bytes([100, 101, 102])
        monkeypatch.setattr(server, "CROWDED", 0)
        monkeypatch.setattr(server, "CROWDED_IDLE_SECONDS", 0)
        deadline = time.monotonic() + 30
        while waitress.active_channels and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not waitress.active_channels
    waitress.task_dispatcher.shutdown()
    waitress.trigger.pull_trigger(waitress.close)
    loop.join()


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a/b:c", {"a/b:c/cpu.max": "800000 100000", "a/cpu.max": "50000 100000"}, [8, 1]),
        ("3:cpu,cpuacct:/docker/x\n2:memory:/", {"cpu/cpu.cfs_quota_us": "250", "cpu/cpu.cfs_period_us": "100"}, [3]),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
    ],
)
def test_cpu_quotas(tmp_path, membership, files, quotas):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{n}": t for n, t in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(cpu_quotas(tmp_path)) == quotas
