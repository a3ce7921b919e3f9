import io
import threading

import numpy as np
import pytest
from openapi_spec_validator import validate
from PIL import Image

from indexer.errors import BadInput
from search_api.http.access import Access
from search_api.values.regions import encode_rle
from tests.helpers import difference, encoded, overlap, pan, photo


def upload(client, pixels):
    return client.post("/api/images", data={"image": (io.BytesIO(encoded(pixels)), "q.png")})


@pytest.fixture(scope="module")
def coffee(client):
    return upload(client, photo("coffee")).json["id"]


@pytest.fixture(scope="module")
def shot(client):
    return client.post("/api/search", json={"examples": [{"image": upload(client, photo("page")).json["id"]}]}).json[
        "hits"
    ][0]


def test_json_form_and_command_give_the_same_hits(make_client, collection, search, media):
    client, path = make_client(collection), media / "photos/things/coffee.png"
    uploaded = upload(client, photo("coffee")).json
    assert (uploaded["width"], uploaded["height"]) == (400, 267)
    body = {"examples": [{"image": uploaded["id"], "box": [90, 10, 200, 190]}], "top": 3, "filter": {"kind": "photo"}}
    form = {"image": path.open("rb"), "box": "90,10,200,190", "top": "3", "kind": "photo"}
    hits = search(path, "--box", "90,10,200,190", "--top", 3, "--kind", "photo", "-c", collection)
    assert client.post("/api/search", json=body).json == client.post("/api/search", data=form).json == {"hits": hits}
    assert hits[0]["path"] == "things/coffee.png" and len(hits) == 3


def test_a_mask_as_rle_as_an_upload_and_in_a_form(client, coffee):
    mask = np.zeros((267, 400), bool)
    mask[10:200, 90:290] = True
    answers = [
        client.post("/api/search", json={"examples": [{"image": coffee, "mask": form}]}).json
        for form in (encode_rle(mask), upload(client, mask).json["id"])
    ]
    files = {name: (io.BytesIO(encoded(pixels)), "f") for name, pixels in (("image", photo("coffee")), ("mask", mask))}
    assert answers[0] == answers[1] == client.post("/api/search", data=files).json
    assert overlap(answers[0]["hits"][0]["box"], (90, 10, 200, 190)) > 0.9


def test_a_video_frame_at_any_time_is_an_example(client, shot):
    frame = shot["frame"].partition("-")[0] + "-500"
    first = client.post("/api/search", json={"examples": [{"image": frame, "box": [60, 40, 200, 160]}]}).json["hits"][0]
    assert (first["path"], first["start"], first["verified"]) == ("three.mp4", 0, True)


def test_pictures_and_video_are_served_by_id(client, shot, media):
    assert Image.open(io.BytesIO(client.get(shot["thumbnail"], buffered=True).data)).size == (288, 216)
    frame = np.asarray(Image.open(io.BytesIO(client.get(f"/api/frames/{shot['frame']}").data)))
    assert difference(frame, pan("page", 20)[round((shot["time"] - 2) * 10)]) < 5
    assert Image.open(io.BytesIO(client.get(f"/api/frames/{shot['frame']}?size=80").data)).size == (80, 60)
    part = client.get(f"/api/frames/{shot['frame']}/video", headers={"Range": "bytes=100-199"}, buffered=True)
    assert (part.status_code, part.mimetype, part.data) == (
        206,
        "video/mp4",
        (media / "films/three.mp4").read_bytes()[100:200],
    )
    assert client.get(f"/api/frames/{shot['frame']}/video", headers={"Range": "bytes=99999999-"}).status_code == 416


@pytest.mark.parametrize("name", ["..%2Fcollection.json", "..", "0" * 24, "0" * 24 + "-0", "%00"])
@pytest.mark.parametrize(
    "route", ["/api/images/{}", "/api/frames/{}/thumbnail", "/api/frames/{}/video", "/api/jobs/{}"]
)
def test_anything_but_a_known_id_is_not_found(client, route, name):
    response = client.get(route.format(name))
    assert response.status_code == 404 and response.json["error"]


@pytest.mark.parametrize(
    ("example", "rest", "status", "cause"),
    [
        ({"image": "/etc/hostname"}, {}, 404, "no uploaded image"),
        ({"box": [0, 0, 0, 5]}, {}, 400, "empty"),
        ({"box": [0, 0, 5]}, {}, 400, "box"),
        ({"box": [0, 0, float("nan"), 5]}, {}, 400, "finite"),
        ({"mask": {"size": [2, 2], "counts": [1, 3]}}, {}, 400, "the mask is 2×2"),
        ({"mask": {"size": [267, 400], "counts": [267 * 400]}}, {}, 400, "empty"),
        ({"mask": {"size": [99999, 99999], "counts": "0"}}, {}, 413, "megapixels"),
        ({}, {"examples": []}, 400, "at least one example"),
        ({}, {"mode": "magic"}, 400, "hybrid"),
        ({}, {"top": 10**6}, 400, "10,000"),
        ({}, {"filter": {"since": "soon"}}, 400, "date"),
        ({}, {"filter": {"path_prefix": "\ud800"}}, 400, "path_prefix"),
        ({}, {"fliter": {}}, 400, "fliter"),
    ],
)
def test_bad_searches(client, coffee, example, rest, status, cause):
    response = client.post("/api/search", json={"examples": [{"image": coffee} | example]} | rest)
    assert response.status_code == status and cause in response.json["error"]


def test_bad_bodies(client):
    broken = encoded(photo("coffee"), "JPEG")[:3000]
    responses = [
        (client.post("/api/search", data="{", content_type="application/json"), 400),
        (client.post("/api/search", data="[" * 100_000, content_type="application/json"), 400),
        (client.post("/api/search", data={"top": "3"}, content_type="multipart/form-data"), 400),
        (client.post("/api/search", data={"image": (io.BytesIO(encoded(photo("coffee"))), "q"), "top": "x"}), 400),
        (client.post("/api/images", data={"image": (io.BytesIO(b"words"), "q.jpg")}), 400),
        (client.post("/api/images", data={"image": (io.BytesIO(broken), "q.jpg")}), 400),
        (client.get("/api/search"), 405),
    ]
    assert [(response.status_code, "error" in response.json) for response, _ in responses] == [
        (s, True) for _, s in responses
    ]


def test_health_waits_for_warmth(make_client, embedded_collection):
    client = make_client(embedded_collection)
    assert client.get("/api/health").status_code == 200
    client.application.extensions["resight"].warm.clear()
    assert client.get("/api/health").status_code == 503


def test_work_past_the_queue_is_refused_at_once(make_client, embedded_collection):
    client = make_client(embedded_collection)
    client.application.extensions["resight"].admitted = threading.Semaphore(0)
    response = upload(client, photo("coffee"))
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")


def test_the_openapi_document(client):
    spec = client.get("/api/openapi.json").json
    validate(spec)
    assert set(spec["paths"]["/api/search"]["post"]["requestBody"]["content"]) == {
        "application/json",
        "multipart/form-data",
    }


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_another_site_cannot_drive_the_server(client, headers, status):
    assert client.get("/api/status", headers=headers).status_code == status


def test_tokens(make_client, embedded_collection, monkeypatch):
    with pytest.raises(BadInput, match="RESIGHT_READ_TOKENS"):
        Access.from_environment("0.0.0.0")
    monkeypatch.setenv("RESIGHT_READ_TOKENS", "r" * 16)
    client = make_client(embedded_collection, Access.from_environment("0.0.0.0"))
    tried = [
        client.get("/api/status", headers={"Authorization": f"Bearer {token}", "Host": "team.example"})
        for token in ("", "é", "r" * 16)
    ]
    assert [response.status_code for response in tried] == [401, 401, 200]
    assert client.get("/api/health").status_code == 200
