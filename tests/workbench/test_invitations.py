"""A link allows its own work and nothing else."""

import io

import numpy as np
import pytest

from search_api.http.access import Access
from tests.helpers import encoded

CLICKS = [{"x": 5, "y": 6, "foreground": True}]


@pytest.fixture
def stranger(desk):
    """Has no token, on a second server that asks for one."""
    return desk("sam", Access((), ("w" * 16,)))


def answering(client, headers, id):
    """The routes that do not refuse these headers, when every id in their paths is `id`."""
    found = set()
    for rule in client.application.url_map.iter_rules():
        path = rule.build({name: 1 if name == "number" else id for name in rule.arguments})[1]
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            if client.open(path, method=method, headers=headers, buffered=True).status_code not in (401, 403):
                found.add((method, rule.rule))
    return found - answering(client, {}, id) if headers else found


def test_a_list_s_link_opens_its_tasks_and_their_images_alone(ann, stranger):
    cup, gold = ann.frame("coffee"), ann.upload(np.full((267, 400), 255, np.uint8))
    made = ann.post("/task-lists", 201, name="a", tasks=[{"image": cup, "description": "cup", "gold": gold}])
    other = ann.post("/task-lists", 201, name="b", tasks=[{"image": ann.frame("coins"), "description": "coin"}])
    path = f"/task-lists/{made['id']}"
    invitation = ann.post(f"{path}/invitation")["invitation"]
    assert ann.post(f"{path}/invitation")["invitation"] == invitation
    headers = {"X-Invitation": invitation}
    own = {("GET", "/api/task-lists/<id>"), ("POST", "/api/task-lists/<id>/traces")}
    assert answering(stranger.client, headers, made["id"]) == own
    assert answering(stranger.client, headers, cup) == {("GET", "/api/images/<id>"), ("GET", "/api/frames/<id>")}
    for id in (gold, other["id"], ann.frame("coins")):
        assert answering(stranger.client, headers, id) == set()
    for body in ({"image": gold, "clicks": CLICKS}, {"image": cup, "clicks": CLICKS, "source": "sam"}, [cup]):
        stranger.call("POST", "/segment", 403, headers=headers, json=body)
    stranger.call(
        "POST", "/images", 403, headers=headers, data={"image": (io.BytesIO(encoded(np.zeros((9, 9), "u1"))), "a")}
    )
    assert invitation not in str(ann.get("/task-lists")) + str(ann.get(path))

    ann.call("DELETE", f"{path}/invitation?user=ann", 204)
    assert "revoked" in stranger.call("GET", path, 403, headers=headers)["error"]
    renewed = ann.post(f"{path}/invitation")["invitation"]
    stranger.get(path, 403, invitation=invitation)
    stranger.get(path, invitation=renewed)
    ann.call("DELETE", f"{path}?user=ann", 204)
    for wrong in (renewed, made["id"], f"{made['id']}.", "é", "../.."):
        stranger.get(f"/images/{cup}", 403, invitation=wrong)


def test_a_game_s_link_opens_that_game_alone(ann, stranger):
    id = ann.post("/games", 201)["game"]["id"]
    headers = {"X-Invitation": ann.post(f"/games/{id}/invitation")["invitation"]}
    own = {("GET", "/api/games/<id>"), ("POST", "/api/games/<id>/seeker"), ("POST", "/api/games/<id>/moves")}
    assert answering(stranger.client, headers, id) == own
    assert answering(stranger.client, headers, ann.post("/games", 201)["game"]["id"]) == set()


def test_namesakes_keep_their_own_clicks_and_see_no_others(ann, stranger):
    made = ann.post("/task-lists", 201, name="a", tasks=[{"image": ann.frame("coffee"), "description": "cup"}])
    path = f"/task-lists/{made['id']}"
    invited = {"X-Invitation": ann.post(f"{path}/invitation")["invitation"]}

    def hand_in(key, x, user="sam", status=200):
        body = {"user": user, "task": 0, "clicks": [CLICKS[0] | {"x": x}]}
        return stranger.call("POST", f"{path}/traces", status, headers=invited | {"X-Worker-Key": key}, json=body)

    assert "X-Worker-Key" in hand_in("", 1, status=400)["error"]
    for key, x, user in (("one", 1, "sam"), ("two", 2, "sam"), ("three", 3, "sam (2)")):
        hand_in(key, x, user)
    answer = hand_in("one", 4)
    assert (answer["done"], answer["clicks"]["0"][0]["x"]) == ({}, 4)
    campaign = ann.get(f"{path}/traces")
    assert {t["worker"]: t["clicks"][0]["x"] for t in campaign["traces"]} == {"sam": 4, "sam (3)": 2, "sam (2)": 3}
    assert list(campaign["names"].values()) == ["things/coffee.png"]
