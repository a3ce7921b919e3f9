import io

import numpy as np
import pytest
from openapi_spec_validator import validate
from PIL import Image

from search_api.values.regions import bounds, decode_rle, mask_png, read_mask

ON = {"x": 70, "y": 80, "foreground": True}
OFF = {"x": 10, "y": 10, "foreground": False}
PNG = {"Accept": "image/png"}


def test_the_mask_comes_as_rle_or_png_and_a_search_takes_it(api, scene, jaccard):
    body = {"image": api.upload(scene.file), "method": "combine"}
    assert api.post("/api/segment/prepare", json=body).json == {"image": body["image"], "width": 240, "height": 160}
    answer = api.post("/api/segment", json=body | {"clicks": [ON]}).json
    mask = decode_rle(**answer["mask"])
    assert jaccard(mask, scene.disc) > 0.9 and (answer["box"], answer["area"]) == (list(bounds(mask)), mask.sum())
    assert [other["mask"]["size"] for other in answer["alternatives"]] == [[160, 240]] * 3
    assert np.array_equal(read_mask(api.post("/api/segment", json=body | {"clicks": [ON]}, headers=PNG).data), mask)
    assert (
        api.post("/api/search", json={"examples": [{"image": body["image"], "mask": answer["mask"]}]}).status_code
        == 200
    )


def test_clicks_are_in_pixels_of_the_upright_image(api, scene, jaccard):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene.pixels)).save(file, "JPEG", exif=exif, quality=95)
    answer = api.post("/api/segment", json={"image": api.upload(file.getvalue()), "clicks": [ON], "method": "combine"})
    assert jaccard(decode_rle(**answer.json["mask"]), scene.disc) > 0.9


def test_candidates_are_listed_and_filtered_by_a_box(api, scene, jaccard):
    path = f"/api/images/{api.upload(scene.file)}/candidates"
    everywhere, boxed = api.get(f"{path}?top=5").json, api.get(f"{path}?top=1&box=155,28,50,104").json
    assert len(everywhere["candidates"]) == 5 and everywhere["total"] > boxed["total"]
    assert jaccard(decode_rle(**boxed["candidates"][0]["mask"]), scene.bar) > 0.9
    assert [api.get(f"{path}?{query}").status_code for query in ("top=0", "top=1001", "source=x", "box=1")] == [400] * 4


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"clicks": [ON | {"x": 240}]}, 400, "outside the 240×160 image"),
        ({"clicks": [ON | {"y": -0.5}]}, 400, "outside"),
        ({"clicks": [ON, ON | {"x": 70.9, "foreground": False}]}, 400, "contradict"),
        ({"clicks": [OFF]}, 400, "no foreground"),
        ({"clicks": []}, 400, "no foreground"),
        ({"clicks": [ON] * 101}, 400, "100"),
        ({"box": [5, 5, 0, 10]}, 400, "empty"),
        ({"box": [500, 5, 10, 10]}, 400, "outside"),
        ({"method": "magic"}, 400, "grabcut"),
        ({"source": "magic"}, 400, "hierarchy"),
        ({"image": "0" * 24}, 404, "no uploaded image"),
    ],
)
def test_bad_requests_name_the_cause(api, scene, change, status, cause):
    answer = api.post("/api/segment", json={"image": api.upload(scene.file), "clicks": [ON]} | change)
    assert answer.status_code == status and cause in answer.json["error"]


def test_a_campaign_goes_through_every_route(api, scene, jaccard):
    image = api.upload(scene.file)
    bar = [{"x": 180, "y": y, "foreground": True} for y in (45, 70, 95, 120)]
    clicks = [*bar, *(OFF | {"x": x, "y": y} for x in (150, 210) for y in (20, 80, 140))]
    swapped = [click | {"foreground": not click["foreground"]} for click in (ON, OFF, *clicks)]
    clues = [{"x": 180, "y": 80, "relation": "on"}, {"x": 200, "y": 80, "relation": "left"}]
    campaign = {
        "traces": [
            {"worker": "a", "image": image, "object": "disc", "clicks": swapped[:2]},
            {"worker": "a", "image": image, "object": "bar", "clicks": swapped[2:], "box": [155, 28, 50, 104]},
            {"worker": "b", "image": image, "object": "bar", "clues": clues},
        ],
        "gold": [{"image": image, "object": "disc", "mask": api.upload(mask_png(scene.disc))}],
    }

    def post(route, **options):
        return api.post(f"/api/crowds/{route}", json=campaign, **options)

    assert post("clean").json["traces"][2]["clues"] == clues[:1]
    assert [worker["verdict"] for worker in post("workers").json["workers"]] == ["flipped", "untested"]
    assert post("boxes").json == {"boxes": [{"image": image, "object": "bar", "box": [155, 28, 50, 104]}]}
    (annotation,) = post("fuse").json["annotations"]
    mask = decode_rle(**annotation["segmentation"])
    assert jaccard(mask, scene.bar) > 0.9 and np.array_equal(read_mask(post("fuse", headers=PNG).data), mask)
    chances = np.asarray(Image.open(io.BytesIO(post("map").data)))
    assert chances[60, 180] > 200 > 50 > chances[80, 70]
    del campaign["gold"]
    assert "one object" in post("map").json["error"]


def test_the_routes_are_in_a_valid_openapi_document(api):
    document = api.get("/api/openapi.json").json
    validate(document)
    answers = document["paths"]["/api/segment"]["post"]["responses"]["200"]["content"]
    assert set(answers) == {"application/json", "image/png"} and "SegmentResult" in document["components"]["schemas"]
