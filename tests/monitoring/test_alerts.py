"""How alerts are stored, shown and delivered."""

import base64
import hashlib
import hmac
import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.errors import BadInput, Unavailable
from search_api.http.access import Access
from search_api.monitoring import alerts, courier
from search_api.monitoring.alerts import Alerts
from search_api.monitoring.courier import Courier
from search_api.monitoring.inbox import Reading
from search_api.monitoring.outlets import Lines, Webhook, signature
from search_api.monitoring.running import Backoff, Teller, keep_doing
from search_api.service.core import Service
from tests.monitoring.parts import KEY, SECRET, raise_alerts, receiving


@pytest.fixture
def service(copy_collection):
    return Service(copy_collection())


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


def deliver(service, outlet):
    """As a process would that has just started."""
    sender = Courier(service, outlet, Teller(print), threading.Event())
    try:
        sender.send_due()
    finally:
        sender.duty.leave()


def numbers(receiver):
    return [json.loads(body)["data"]["number"] for _, _, body in receiver.posts]


def test_the_signature_is_that_of_the_schemes_own_example():
    key, body = base64.b64decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"), b'{"test": 2432232314}'
    signed = signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", body)
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_alerts_wait_for_a_receiver_that_is_away_and_keep_their_ids(service, receiver, closed_port):
    raised = raise_alerts(service, "cat", "three.mp4", [0.5, 3.0])
    with pytest.raises(Unavailable, match="no answer"):
        deliver(service, Webhook(f"http://127.0.0.1:{closed_port}/", SECRET))
    hook, receiver.answer = Webhook(receiver.url.replace("//", "//ann:p%40ss@") + "?token=hush", SECRET), lambda _: 503
    with pytest.raises(Unavailable, match="503"):
        deliver(service, hook)
    receiver.answer = lambda _: 200
    deliver(service, hook)
    deliver(service, hook)
    assert [headers["webhook-id"] for _, headers, _ in receiver.posts] == [raised[at]["id"] for at in (0, 0, 1)]

    path, headers, body = receiver.posts[-1]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert base64.b64decode(headers["webhook-signature"][3:]) == hmac.new(KEY, signed, hashlib.sha256).digest()
    assert (path, base64.b64decode(headers["Authorization"][6:])) == ("/hook?token=hush", b"ann:p@ss")
    assert json.loads(body) == {"type": "alert.raised", "timestamp": raised[1]["raised"], "data": raised[1]}
    stored = b"".join(path.read_bytes() for path in service.collection.folder.rglob("*.json"))
    assert not any(secret in stored for secret in (SECRET[6:].encode(), KEY, b"hush", b"127.0.0.1"))


@pytest.mark.parametrize("status", [307, 400, 500])
def test_a_refused_alert_holds_up_no_other_and_no_redirect_is_followed(service, receiver, status):
    raise_alerts(service, "cat", "three.mp4", [0.5, 3.0])
    receiver.answer = lambda alert: status if alert["number"] == 1 else 200
    deliver(service, Webhook(receiver.url, SECRET))
    receiver.answer = lambda _: 200
    deliver(service, Webhook(receiver.url, SECRET))
    deliver(service, Webhook(receiver.url, SECRET))
    assert numbers(receiver) == [1, 2, 1] and {path for path, _, _ in receiver.posts} == {"/hook"}


@pytest.mark.parametrize(
    ("url", "secret", "cause"),
    [("file:///hush", SECRET, "https://"), ("hush", SECRET, "https://"), ("http://[hush", SECRET, "https://")]
    + [("http://localhost/", secret, "secret") for secret in ("", "hush", "whsec_é" + 40 * "a")],
)
def test_a_webhook_that_cannot_work_is_refused_without_repeating_it(url, secret, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        Webhook(url, secret)
    assert "hush" not in str(refusal.value)


def test_a_crash_after_sending_repeats_the_line_and_spoils_no_other(service, tmp_path, monkeypatch):
    (raised,), path = raise_alerts(service, "cat", "brick.png"), tmp_path / "alerts.jsonl"
    path.write_text('{"cut sho')
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(courier, "write_json", lambda *_: 1 / 0)
        deliver(service, Lines(path))
    deliver(service, Lines(path))
    assert [json.loads(line) for line in path.read_text().splitlines()[1:]] == [raised, raised]


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_crash_while_raising_leaves_nothing_to_see_and_loses_nothing(service, monkeypatch, writes):
    left, write, stored = iter(range(writes)), alerts.write_json, Alerts(service.collection)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(alerts, "write_json", lambda *arguments: (next(left), write(*arguments)))
        raise_alerts(service, "cat", "three.mp4", [0.5, 3.0])
    assert stored.last() == 0
    raised = raise_alerts(service, "wall", "brick.png") + raise_alerts(service, "cat", "three.mp4", [0.6, 3.0])
    assert raise_alerts(service, "cat", "three.mp4", [1.0]) == []
    assert [stored.get(number) for number in range(1, stored.last() + 1)] == raised and len(raised) == 3


def test_removal_erases_alerts_before_they_are_shown_or_sent(service, receiver, resight, make_client):
    raise_alerts(service, "cup", "things/coffee.png")
    raise_alerts(service, "wall", "brick.png")
    folder = service.collection.folder
    resight("remove", "things/coffee.png", "-c", folder)
    deliver(service, Webhook(receiver.url, SECRET))
    listed = make_client(folder).get("/api/alerts").json
    assert numbers(receiver) == [alert["number"] for alert in listed["alerts"]] == [2] and listed["unread"] == 1
    kept = [path for top in ("alerts", "monitoring") for path in (folder / top).rglob("*.json")]
    assert not any(b"coffee" in path.read_bytes() for path in kept)


def test_the_inbox_pages_filters_and_keeps_what_is_read(service, make_client):
    raise_alerts(service, "cat", "three.mp4", [0.5, 3.0])
    raise_alerts(service, "wall", "brick.png")
    client = make_client(service.collection.folder)

    def listed(**query):
        return [alert["number"] for alert in client.get("/api/alerts", query_string=query).json["alerts"]]

    assert (listed(), listed(before=3, limit=1), listed(after=1), listed(topic="CAT")) == (
        [3, 2, 1],
        [2],
        [2, 3],
        [2, 1],
    )
    assert client.get(client.get("/api/alerts").json["alerts"][1]["thumbnail"], buffered=True).mimetype == "image/jpeg"
    marked = client.post("/api/alerts/read", json={"through": 99, "numbers": [2], "read": False})
    assert marked.json == {"last": 3, "unread": 1}
    raise_alerts(service, "cup", "things/coffee.png")
    assert listed(unread=True) == [4, 2]
    assert client.post("/api/alerts/read", json={"numbers": [5]}).status_code == 404
    reader = make_client(service.collection.folder, Access(read=("a" * 16,)))
    assert reader.post("/api/alerts/read", json={}, headers={"Authorization": f"Bearer {'a' * 16}"}).status_code == 403


@given(st.lists(st.tuples(st.integers(1, 8), st.sampled_from([True, False, "through"]))))
def test_the_read_state_is_that_of_a_plain_set(steps):
    reading, read = Reading(), set()
    for number, step in steps:
        if step == "through":
            reading.mark_read_through(number)
            read |= set(range(1, number + 1))
        else:
            reading.mark(number, step)
            read = read | {number} if step else read - {number}
    assert set(filter(reading.is_read, range(1, 10))) == read


def test_a_chore_outlasts_its_failures_and_waits_ever_longer():
    class Stop:
        def __init__(self):
            self.waits = []
            self.wait = self.waits.append

        def is_set(self):
            return len(self.waits) == 8

    class Chore:
        title = "the chore"

        def step(self):
            if len(stop.waits) != 6:
                raise Unavailable("it is away")
            return 0.5

    stop, said = Stop(), []
    keep_doing(Chore(), stop, Teller(said.append))
    assert stop.waits == [2, 4, 8, 16, 32, 60, 0.5, 2] and len(said) == 2 and Backoff().is_over
