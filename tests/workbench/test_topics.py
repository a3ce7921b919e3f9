import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core._pydantic_core import list_all_errors

from search_api.http.access import Access
from search_api.values.faults import WORDING
from search_api.workbench import journal, topics
from search_api.workbench.topic import Kept, Timer
from search_api.workbench.topics import topic_id
from tests.workbench.sightings import sighting


def test_work_outlives_the_server_and_a_rebuild(ann, folder, resight):
    topic, cup = ann.topic("9099", description="A cup\nof coffee", category="object"), ann.frame("coffee")
    ann.judge(topic, True, cup)
    ann.post(f"{topic}/saved", hits=[{"frame": cup, "box": [10, 20, 30, 40]}], saved=True)
    ann.post(f"{topic}/timer", action="start")
    before = ann.post(f"{topic}/timer", action="pause")
    resight("rebuild", "-c", folder)
    resight("verify", "-c", folder)
    program = """import sys, pathlib
from search_api.http.app import Access, Service, create_app
print(create_app(Service(pathlib.Path(sys.argv[1])), Access()).test_client().get(sys.argv[2]).text)"""
    fresh = subprocess.run([sys.executable, "-c", program, folder, f"/api{topic}"], capture_output=True, check=True)
    assert json.loads(fresh.stdout) == before
    assert (before["description"], before["relevant"], before["saved"]) == ("A cup\nof coffee", 1, 1)
    assert before["timers"]["ann"]["elapsed"] > 0 and not before["timers"]["ann"]["running"]


def test_people_on_several_servers_lose_nothing(ann, desk):
    topic, frames = ann.topic("busy"), [file["frame"] for file in ann.get("/files")["files"]]
    people = [desk(f"user {number}") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda person: [person.judge(topic, True, frame) for frame in frames], people))
    assert [len(kept["votes"]) for kept in ann.get(topic)["kept"]] == [4] * len(frames)


def test_a_judgement_is_changed_and_taken_back_by_its_user_alone(ann, bob):
    topic, cup = ann.topic("cup"), ann.frame("coffee")
    ann.judge(topic, True, cup)
    assert bob.judge(topic, False, cup)["kept"][0]["votes"] == {"ann": True, "bob": False}
    assert bob.judge(topic, None, cup)["kept"][0]["relevant"] is True
    assert ann.judge(topic, None, cup)["kept"] == []


def test_two_people_change_the_examples_and_the_description(ann, bob):
    topic = ann.topic("cup", category="object")
    [first] = ann.get(topic)["examples"]
    bob.post(f"{topic}/examples", add=[{"image": bob.frame("coins"), "box": [1, 2, 30, 40]}] * 2)
    assert [each["box"] for each in ann.post(f"{topic}/examples", remove=[first["key"]])["examples"]] == [
        [1, 2, 30, 40]
    ]
    changed = bob.call("PATCH", topic, json={"user": "bob", "minutes": 5})
    assert (changed["category"], changed["minutes"]) == ("object", 5)


def test_a_deleted_topic_frees_its_name(ann):
    ann.judge(topic := ann.topic("é b"), True, ann.frame("coffee"))
    assert "already" in ann.post("/topics", 400, name="e\u0301%20b")["error"]
    ann.call("DELETE", f"{topic}?user=ann", 204)
    assert ann.get("/topics")["topics"] == []
    ann.post(f"{topic}/timer", 404, action="start")
    assert ann.get(ann.topic("é b"))["kept"] == []


def test_a_judgement_outlives_its_file(ann, folder, media, resight):
    ann.judge(topic := ann.topic("cup"), True, cup := ann.frame("coffee"))
    resight("remove", media / "photos" / "things" / "coffee.png", "-c", folder)
    [kept] = ann.get(topic)["kept"]
    assert (kept["indexed"], kept["hit"]["path"]) == (False, "things/coffee.png")
    assert ann.get("/exports", format="qrels") == b"cup 0 photos/things/coffee.png 1\n"
    assert b"things/coffee.png" in ann.get("/exports", format="report")
    assert ann.judge(topic, None, cup)["kept"] == []


def test_bad_calls_name_their_cause_and_change_nothing(ann, folder, monkeypatch):
    topic, cup = ann.topic("cup"), ann.frame("coffee")
    files = sorted(folder.glob("work/**/*.json"))
    monkeypatch.setattr(topics, "MAX_KEPT", 0)
    monkeypatch.setattr(topics, "MAX_TOPICS", 1)
    boxes = [{"image": cup, "box": [0, 0, 10 + number, 10]} for number in range(32)]
    for path, body, status, cause in [
        ("/topics", {"name": " "}, 400, "name"),
        ("/topics", {"name": "a\nb"}, 400, "name"),
        ("/topics", {"name": "\ud800"}, 400, "name"),
        ("/topics", {"name": "x", "examples": [{"image": cup, "box": [900, 0, 5, 5]}]}, 400, "outside"),
        ("/topics", {"name": "another"}, 413, "at most 1 topics"),
        ("/topics/%2E%2E/timer", {"action": "start"}, 404, "no topic"),
        (f"{topic}/timer", {"action": "start", "user": ""}, 400, "user"),
        (f"{topic}/examples", {"add": boxes}, 413, "at most 32 examples"),
        (f"{topic}/judgements", {"hits": [{"frame": "x"}], "relevant": True}, 404, "no indexed frame"),
        (f"{topic}/judgements", {"hits": [{"frame": cup}], "relevant": True}, 413, "judged or saved"),
    ]:
        assert cause in ann.post(path, status, **body)["error"]
    monkeypatch.setattr(journal, "MAX_ENTRIES", 1)
    assert "limit of 1 changes" in ann.post(f"{topic}/timer", 413, action="start")["error"]
    assert sorted(folder.glob("work/**/*.json")) == files


def test_a_read_token_changes_nothing(desk):
    reader = desk("eve", Access(("r" * 16,), ("w" * 16,)))
    reader.get("/topics", 401)
    assert {reader.client.get(path, buffered=True).status_code for path in ("/", "/static/main.js")} == {200}
    cookie = reader.client.post("/api/session", json={"token": "r" * 16}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie
    paths = reader.get("/openapi.json")["paths"]
    changes = [
        (method, path.removeprefix("/api"))
        for path in paths
        for method in paths[path]
        if method != "get" and path.startswith(("/api/topic", "/api/task", "/api/game"))
    ]
    assert len(changes) == 20
    for method, path in changes:
        assert reader.call(method, path, 403)["error"] == "this needs a write token"


FORMAT_1 = [
    {"kind": "described", "name": "old", "description": "d", "category": "c", "minutes": 3},
    {"kind": "examples", "added": [{"image": "a" * 24, "box": None, "mask": None, "width": 4, "height": 3}]},
    {"kind": "timer", "action": "start"},
    {"kind": "timer", "action": "pause", "at": "2020-01-01T00:01:30Z"},
    {
        "kind": "judged",
        "relevant": True,
        "hits": [
            dict.fromkeys(("box", "time", "start", "end"))
            | {"frame": f"{'b' * 24}-0", "score": 1, "verified": False, "source": "s", "path": "a b.jpg"}
            | {"document": "a%20b.jpg", "date": "2020-01-01T00:00:00", "kind": "photo", "width": 4, "height": 3}
        ],
    },
]


def write_entries(folder, entries):
    shutil.rmtree(folder / "work", ignore_errors=True)
    (home := folder / "work" / "topics" / topic_id("old")).mkdir(parents=True)
    for number, entry in enumerate(entries, 1):
        common = {"format": 1, "at": "2020-01-01T00:00:00Z", "user": "zoe"}
        (home / f"{number:010d}-{'0' * 12}.json").write_text(json.dumps(common | entry))
    (home / ".half-written.tmp").write_text("{")


def test_format_1_is_read(ann, folder):
    write_entries(folder, FORMAT_1)
    topic = ann.get("/topics/cba06b5736faf67e54b07b56")
    assert (topic["minutes"], topic["timers"]["zoe"]["elapsed"], len(topic["examples"])) == (3, 90, 1)
    assert ann.get("/exports", format="qrels") == b"old 0 a%20b.jpg 1\n"


@pytest.mark.parametrize(
    ("entry", "cause"), [({"format": journal.FORMAT + 1}, "upgrade it"), ({"kind": "judged"}, "is damaged")]
)
def test_an_entry_that_cannot_be_read_is_named(ann, folder, entry, cause):
    write_entries(folder, [FORMAT_1[0], entry])
    error = ann.get("/topics", 500)["error"]
    assert cause in error and "0000000002-" in error


@given(st.lists(st.tuples(st.sampled_from(["start", "pause", "reset"]), st.integers(0, 100))))
def test_a_timer_counts_the_seconds_in_which_it_ran(steps):
    timer, moment, seconds = Timer(), datetime(2020, 1, 1, tzinfo=UTC), 0
    for action, wait in steps:
        timer, moment = timer.after(action, moment), moment + timedelta(seconds=wait)
        seconds = {"start": seconds + wait, "pause": seconds, "reset": 0}[action]
    assert timer.elapsed(moment) == seconds


@given(st.lists(st.booleans(), min_size=1))
def test_the_majority_decides_and_else_the_latest(votes):
    verdict = Kept(None, {str(user): vote for user, vote in enumerate(votes)}).verdict()
    assert (votes.count(verdict), verdict == votes[-1]) > (votes.count(not verdict), False)


def test_a_renamed_topic_keeps_its_work_and_frees_its_name(ann):
    ann.judge(topic := ann.topic("cup"), True, ann.frame("coffee"))
    assert ann.call("PATCH", topic, json={"user": "ann", "name": "Mug"})["relevant"] == 1
    other = ann.topic("cup")
    assert other != topic and ann.get(other)["kept"] == []
    assert "'Mug' already" in ann.call("PATCH", other, 400, json={"user": "ann", "name": "mug"})["error"]
    assert ann.call("PATCH", topic, json={"user": "ann", "name": "mug"})["name"] == "mug"
    assert ann.get("/exports", format="qrels").startswith(b"mug 0 ")


def test_a_search_becomes_a_topic_whole_or_not_at_all(ann, folder):
    cup = {"frame": ann.frame("coffee"), "verified": True, "box": [1, 2, 30, 40]}
    work = {"name": "cup", "examples": [{"image": cup["frame"]}], "relevant": [cup]}
    ann.post("/topics", 400, **work, not_relevant=[{"frame": ann.frame("coins"), "box": [900, 0, 5, 5]}])
    assert ann.get("/topics")["topics"] == []
    [kept] = ann.post("/topics", 201, **work, not_relevant=[{"frame": f"{'0' * 24}-0"}])["kept"]
    assert kept["hit"] | cup == kept["hit"] and len(list(folder.glob("work/topics/*/*.json"))) == 1


def test_stored_judgements_of_one_shot_all_stay(ann, folder):
    """Only a new judgement replaces older ones of its appearance."""
    hits = [sighting(time, 0, 6).model_dump(exclude={"confidence"}) for time in (1, 4)]
    judged = [{"kind": "judged", "hits": [hit], "relevant": hit is hits[0]} for hit in hits]
    write_entries(folder, [FORMAT_1[0], *judged])
    assert [kept["votes"] for kept in ann.get(f"/topics/{topic_id('old')}")["kept"]] == [{"zoe": True}, {"zoe": False}]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"name": " "}, "name cannot be empty"),
        ({"name": "a\tb"}, "name cannot hold a line break, a tab or another control character"),
        ({}, "name is missing"),
        ({"name": "a", "minutes": 0}, "minutes must be at least 1"),
        ({"name": "a", "Minutes": 5}, "Minutes is not a known field"),
        ({"name": "a", "examples": [{"image": "i", "box": [1]}]}, "examples.0.box needs at least 4 items"),
        (
            {"name": "a", "examples": [{"image": "i", "mask": 5}]},
            "examples.0.mask must be a JSON object; examples.0.mask must be text",
        ),
    ],
)
def test_a_value_that_does_not_fit_is_explained_in_plain_words(client, body, said):
    assert client.post("/api/topics", json={"user": "ann"} | body).json == {"error": said}


def test_every_wording_can_be_filled_in():
    for error in list_all_errors():
        assert "{" not in WORDING.get(error["type"], "").format_map(error["example_context"] or {})
    assert WORDING.keys() <= {error["type"] for error in list_all_errors()}
