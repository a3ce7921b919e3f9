import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.errors import BadInput
from search_api.workbench import games
from search_api.workbench.games import MOVES, ROUNDS, Game, Opened

REGION = [123.25, 45.75, 31.5, 29.5]
CLICK = {"x": 5, "y": 6, "foreground": True}


def test_a_task_list_counts_each_worker_and_hides_its_gold(ann, bob):
    cup, truth = ann.frame("coffee"), np.zeros((267, 400), np.uint8)
    truth[:50, :50] = 255
    tasks = [{"image": cup, "description": "corner", "gold": (gold := ann.upload(truth))}]
    made = ann.post("/task-lists", 201, name="one", tasks=[*tasks, {"image": cup, "description": "cup"}])
    traces = f"/task-lists/{made['id']}/traces"
    assert gold not in str(made) and "gold" not in ann.get(traces)
    ann.post(traces, task=0, clicks=[CLICK | {"x": 300}])
    ann.post(traces, task=0, clicks=[CLICK])
    bob.post(traces, task=1, clicks=[CLICK])
    assert bob.post(traces, task=0, clicks=[CLICK | {"x": 300}])["done"] == {"ann": [0], "bob": [0, 1]}
    workers = ann.call("POST", "/crowds/workers", json=ann.get(traces))["workers"]
    assert [(worker["worker"], worker["error"]) for worker in workers] == [("ann", 0), ("bob", 1)]

    assert "outside" in ann.post(traces, 400, task=1, clicks=[CLICK | {"x": 400}])["error"]
    assert "no task 2" in ann.post(traces, 404, task=2, clicks=[CLICK])["error"]
    assert "same image and description" in ann.post("/task-lists", 400, name="two", tasks=tasks * 2)["error"]
    ann.call("DELETE", f"/task-lists/{made['id']}?user=ann", 204)
    assert bob.get("/task-lists")["lists"] == []


def player(desk, seat):
    def play(kind=None, status=200, **move):
        path, headers = f"/games/{seat['game']['id']}", {"X-Player-Key": seat["key"]}
        if not kind:
            return desk.call("GET", path, status, headers=headers)
        return desk.call("POST", f"{path}/moves", status, headers=headers, json={"move": {"kind": kind, **move}})

    return play


def test_a_lost_game_on_two_servers_never_tells_the_seeker_the_region(ann, bob, folder):
    master = player(ann, opened := ann.post("/games", 201, image=ann.frame("coffee")))
    assert "at most 25%" in master("hide", 400, region=[0, 0, 300, 200])["error"]
    assert master("hide", region=REGION)["region"] == REGION
    heard = [bob.get("/games")]
    path = f"/games/{heard[0]['games'][0]['id']}"
    seeker = player(bob, seat := bob.post(f"{path}/seeker"))
    for _ in range(ROUNDS):
        heard += [seeker("guess", 400, x=130, y=50), seeker("ask", object="cup"), seeker("answer", 400, relation="on")]
        master("answer", relation="above")
        heard += [seeker(), seeker("guess", 400, x=400, y=0), seeker("guess", x=9, y=9)]
    assert seeker()["phase"] == "lost" and "over" in seeker("ask", 400, object="cup")["error"]
    heard += [seat, seeker(), bob.get(f"{path}/traces"), traces := bob.get("/game-traces")]
    assert not any(str(number) in str(heard) for number in REGION)
    assert [len(trace["clues"]) for trace in traces["traces"]] == [ROUNDS]
    assert "no player" in player(bob, seat | {"key": "0" * 32})(status=404)["error"]
    assert not any(opened["key"] in file.read_text() for file in folder.glob("work/games/*/*.json"))


def test_one_of_many_gets_the_seat(ann, desk):
    path = f"/api/games/{ann.post('/games', 201)['game']['id']}/seeker"
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda other: other.client.post(path, json={"user": other.user}), list(map(desk, "abcd")))
    assert sorted(answer.status_code for answer in answers) == [200, 400, 400, 400]
    assert ann.get("/games")["games"] == []


def test_the_lobby_drops_games_that_are_left_or_old(ann, monkeypatch):
    first, second = ann.post("/games", 201), ann.post("/games", 201)
    assert player(ann, first)("leave")["phase"] == "left"
    assert [game["id"] for game in ann.get("/games")["games"]] == [second["game"]["id"]]
    monkeypatch.setattr(games, "OPEN_FOR", timedelta(0))
    assert ann.get("/games")["games"] == []


TRIES = st.sampled_from(
    [
        {"kind": "hide", "region": [0, 0, 10, 10]},
        {"kind": "ask", "object": "cup"},
        {"kind": "answer", "relation": "left"},
        {"kind": "guess", "x": 50, "y": 50},
        {"kind": "guess", "x": 5, "y": 5},
    ]
)


@given(st.lists(TRIES, min_size=30, max_size=150))
def test_whatever_the_players_try_each_click_has_its_clue(tries):
    game = Game("", Opened(user="m", key="", image="i", width=100, height=100))
    game.apply(MOVES.validate_python({"kind": "joined", "user": "s", "key": ""}))
    clicks = []
    for move in (MOVES.validate_python(each | {"user": ""}) for each in tries):
        own, other = ("master", "seeker") if move.kind in ("hide", "answer") else ("seeker", "master")
        for role in (other,) if move.kind == game.phase else (own, other):
            with pytest.raises(BadInput):
                game.check(role, move)
        if move.kind == game.phase:
            game.check(own, move)
            game.apply(move)
            clicks += [move.x] if move.kind == "guess" else []
    assert [(clue.x, clue.relation) for trace in game.traces() for clue in trace.clues] == [(x, "left") for x in clicks]
    assert len(clicks) <= ROUNDS and (game.phase == "found") == (5 in clicks)


def test_a_list_and_a_game_of_format_1_are_read(ann, folder):
    task = {"image": ann.frame("coffee"), "description": "cup", "width": 400, "height": 267}
    listed = [
        {"kind": "listed", "name": "old", "tasks": [task], "gold": {}},
        {"kind": "done", "task": 0, "clicks": [CLICK]},
    ]
    game = [
        {"kind": "opened", "key": "", "image": task["image"], "width": 400, "height": 267},
        {"kind": "hide", "region": REGION},
        {"kind": "joined", "key": ""},
        {"kind": "ask", "object": "cup"},
        {"kind": "answer", "relation": "on"},
        {"kind": "guess", "x": 1, "y": 2},
    ]
    for sort, entries in {"task-lists": listed, "games": game}.items():
        (home := folder / "work" / sort / ("a" * 24)).mkdir(parents=True)
        for number, entry in enumerate(entries, 1):
            common = {"format": 1, "at": "2020-01-01T00:00:00Z", "user": "zoe"}
            (home / f"{number:010d}-{'0' * 12}.json").write_text(json.dumps(common | entry))
    view = ann.call("GET", f"/task-lists/{'a' * 24}?user=zoe", headers={"X-Worker-Key": "new"})
    assert (view["done"], view["clicks"]["0"][0]["x"]) == ({"zoe": [0]}, 5)
    assert [clue["y"] for trace in ann.get("/game-traces")["traces"] for clue in trace["clues"]] == [2]
