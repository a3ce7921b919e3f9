"""Searching from the command line, on both engines."""

import numpy as np
import pytest
from PIL import Image

from indexer.media.video import read_frame
from search_api.retrieval import search as ranking
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.modes.cnn import grid_of
from search_api.values.originals import from_bytes
from search_api.values.regions import Box
from tests.helpers import encoded, film, overlap, pasted, photo, save, turned_crop


@pytest.mark.parametrize("mode", ["hybrid", "bow"])
def test_a_turned_crop_finds_its_photograph(search, collection, tmp_path, mode):
    box = (100, 20, 200, 200)
    first = search(save(tmp_path / "q.png", turned_crop(photo("astronaut"), box)), "-c", collection, "--mode", mode)[0]
    assert (first["source"], first["path"], first["verified"]) == ("photos", "people/astronaut.png", True)
    assert overlap(first["box"], box) > 0.9
    assert (first["time"], first["start"], first["end"], first["date"]) == (None, None, None, "2020-03-04T05:06:07")


def test_a_turned_crop_finds_its_shot(search, collection, media, tmp_path):
    box = (40, 60, 160, 120)
    hits = search(
        save(tmp_path / "q.png", turned_crop(read_frame(media / "films/three.mp4", 3).pixels, box)), "-c", collection
    )
    first = hits[0]
    assert (first["path"], first["start"], first["end"], first["verified"]) == ("three.mp4", 2, 4, True)
    assert overlap(first["box"], (40 + 20 * (3 - first["time"]), 60, 160, 120)) > 0.8
    assert sorted(hit["start"] for hit in hits if hit["path"] == "three.mp4") == [0, 2, 4]


@pytest.mark.parametrize("mode", ["hybrid", "bow", "cnn"])
def test_another_view_is_found(search, collection, media, mode):
    hits = search(media / "photos/motorcycle_left.png", "--box", "60,40,280,200", "-c", collection, "--mode", mode)
    assert {hit["path"] for hit in hits[:2]} == {"motorcycle_left.png", "things/motor bike.jpg"}
    assert [hit["verified"] for hit in hits[:4]] == [mode != "cnn"] * 2 + [False] * 2


def test_a_small_object_is_found_in_the_opposite_contrast(search, embedded_collection, tmp_path):
    query = save(tmp_path / "q.png", 255 - photo("astronaut")[20:220, 100:300])
    first = search(query, "-c", embedded_collection, "--mode", "bow")[0]
    assert (first["path"], first["verified"]) == ("people/astronaut.png", True)
    assert overlap(first["box"], (100, 20, 200, 200)) > 0.9


def test_parts_place_an_object_without_keypoints_help(resight, search, tmp_path):
    cat, box = photo("chelsea", (150, 100)), (230, 20, 150, 100)
    save(tmp_path / "s" / "with.png", pasted(photo("motorcycle_left", (400, 300)), cat, *box[:2]))
    save(tmp_path / "s" / "without.png", photo("motorcycle_right", (400, 300)))
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    first = search(save(tmp_path / "q.png", photo("chelsea")), "-c", tmp_path / "c", "--mode", "cnn")[0]
    assert first["path"] == "with.png" and overlap(first["box"], box) > 0.6


def test_several_examples_and_a_frame_as_one(search, collection, media):
    frame = search(media / "photos/things/coffee.png", "-c", collection)[0]["frame"]
    hits = search(frame, media / "photos/people/camera.png", "-c", collection, "--verified")
    assert {hit["path"] for hit in hits} == {"things/coffee.png", "people/camera.png"}


def test_nothing_outside_a_mask_matters(search, collection, tmp_path):
    inside = np.hypot(*np.ogrid[-200:200, -200:200]) < 120
    mask, results = save(tmp_path / "mask.png", inside), []
    for other in ("coffee", "coins"):
        image = save(tmp_path / "q.png", np.where(inside[:, :, None], photo("astronaut"), photo(other, (400, 400))))
        results.append(search(image, "--mask", mask, "-c", collection))
    assert results[0] == results[1] and [hit["path"] for hit in results[0] if hit["verified"]] == [
        "people/astronaut.png"
    ]
    assert overlap(results[0][0]["box"], (80, 80, 240, 240)) > 0.9


@pytest.mark.parametrize(
    "box", [Box(0, 0, 3000, 2000), Box(1203, 7, 1500, 900), Box(2950, 1900, 50, 100), Box(5, 5, 1, 1)]
)
def test_a_box_is_cut_from_the_right_place_at_any_scale(box):
    across, down = np.meshgrid(np.linspace(0, 255, 3000), np.linspace(0, 255, 2000))
    pixels = crop(Example(from_bytes(encoded(np.dstack([across, down, down]).astype(np.uint8), "BMP")), box)).pixels
    corners = np.array([[box.x / 3000, box.y / 2000], [(box.x + box.width) / 3000, (box.y + box.height) / 2000]]) * 255
    np.testing.assert_allclose([pixels[0, 0, :2], pixels[-1, -1, :2]], corners, atol=1.6)
    assert max(pixels.shape) <= 768


@pytest.mark.parametrize("mode", ["hybrid", "bow", "cnn"])
def test_a_query_without_keypoints_still_answers(search, collection, tmp_path, mode):
    hits = search(save(tmp_path / "q.png", np.full((1, 1, 3), 90, np.uint8)), "-c", collection, "--mode", mode)
    assert len(hits) == 11 and not any(hit["verified"] for hit in hits)


@pytest.mark.parametrize(
    ("options", "paths"),
    [
        (["--source", "films"], ["three.mp4"] * 3),
        (["--kind", "video", "--group", "video"], ["three.mp4"]),
        (["--path-prefix", "people/"], ["people/astronaut.png", "people/camera.png"]),
        (["--path-prefix", "things/motor b", "--kind", "photo"], ["things/motor bike.jpg"]),
        (["--since", "2015-06-01", "--until", "2015-06-01"], ["things/motor bike.jpg"]),
        (["--until", "2015-06-01T18:29:59"], []),
    ],
)
def test_filters_apply_before_ranking(search, collection, media, options, paths):
    hits = search(media / "photos/things/coffee.png", "-c", collection, "--top", 3, *options)
    assert sorted(hit["path"] for hit in hits) == paths


def test_pages_fit_together_even_when_the_shortlist_must_deepen(search, collection, media, tune):
    tune(depths=(2, 6, 100))
    asked = (media / "photos/things/coffee.png", "-c", collection, "--mode", "bow")
    whole = search(*asked)
    assert [hit for offset in (0, 2, 4, 6) for hit in search(*asked, "--top", 2, "--offset", offset)] == whole[:8]
    assert len({hit["document"] for hit in whole}) == len(whole) > 8


def test_a_shortlist_that_holds_all_there_is_is_scored_once(search, embedded_collection, media, monkeypatch, tune):
    pools, real = [], ranking.Pool
    tune(depths=(4, 12))
    monkeypatch.setattr(
        ranking, "Pool", lambda *arguments, **named: pools.append(arguments) or real(*arguments, **named)
    )
    hits = search(
        media / "photos/things/coffee.png", "-c", embedded_collection, "--mode", "bow", "--path-prefix", "things"
    )
    assert (len(hits), len(pools)) == (3, 1)


def test_the_engines_agree(search, embedded_collection, copy_collection, elasticsearch, media):
    on_server = copy_collection(elasticsearch)
    for mode in ("hybrid", "bow", "cnn"):
        asked = (media / "photos/things/motor bike.jpg", "--mode", mode, "-c")
        assert search(*asked, on_server) == search(*asked, embedded_collection)


def test_a_fixed_camera_gives_a_hit_for_each_appearance(resight, search, tmp_path):
    scene, thing = photo("motorcycle_left", (480, 360)), photo("astronaut", (96, 96))
    frames = [pasted(scene, thing, 300, 40) if 4 <= second < 8 or 30 <= second < 33 else scene for second in range(40)]
    resight("index", film(tmp_path / "yard.mp4", np.repeat(frames, 2, axis=0), rate=2), "-c", tmp_path / "c")
    asked = (save(tmp_path / "q.png", photo("astronaut")), "-c", tmp_path / "c")
    hits = search(*asked)
    assert sorted((hit["start"], hit["end"], hit["verified"]) for hit in hits) == [(4, 8, True), (30, 33, True)]
    assert all(overlap(hit["box"], (300, 40, 96, 96)) > 0.8 for hit in hits)
    assert [(hit["start"], hit["end"]) for hit in search(*asked, "--group", "shot")] == [(0, 40)]
    assert [len(hit["more"]) for hit in search(*asked, "--group", "video")] == [1]


def test_the_table_and_the_contact_sheet(resight, embedded_collection, media, tmp_path):
    result = resight(
        "search",
        media / "photos/things/coffee.png",
        "-c",
        embedded_collection,
        "--top",
        7,
        "--sheet",
        tmp_path / "s.png",
    )
    header, first, *rest = result.stdout.splitlines()
    assert header.split()[:3] == ["#", "score", "verified"] and "things/coffee.png" in first and len(rest) == 6
    green = (np.asarray(Image.open(tmp_path / "s.png")) == (0x2E, 0xE6, 0x7A)).all(axis=2)
    assert green[:224, :304].sum() > 1500 and not green[:, 304:].any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--box", "1,2,3"], "four numbers"),
        (["--box", "900,0,5,5"], "outside the 400×267 image"),
        (["--box", "0,0,9,9", "--box", "0,0,9,9"], "one --box for each"),
        (["--mask", "{media}/photos/brick.png"], "the mask is 400×400, but the image is 400×267"),
        (["--mask", "nowhere.png"], "the mask nowhere.png"),
        (["--mode", "magic"], "no mode 'magic'"),
        (["--mode", "bow:speed=3"], "speed"),
        (["--top", "0"], "top is at least 1"),
        (["--source", "attic"], "the collection has: photos, films"),
        (["--since", "1/2/2020"], "2024-12-31"),
        (["--sheet", "{media}/photos/things/coffee.png"], "would be overwritten"),
        (["nowhere.jpg"], "nowhere.jpg: No such file"),
        (["{media}/films/three.mp4"], "not an image"),
        (["-c", "{media}"], "is not a collection"),
    ],
)
def test_a_wrong_call_gets_one_line(resight, embedded_collection, media, options, cause):
    options = [option.format(media=media) for option in options]
    result = resight("search", media / "photos/things/coffee.png", "-c", embedded_collection, *options, status=2)
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1 and not result.stdout


@pytest.mark.parametrize(("aspect", "grid"), [(4 / 3, (10, 12)), (0.5, (15, 8)), (3, (6, 20)), (1000, (1, 120))])
def test_an_example_is_seen_in_a_fixed_number_of_patches(aspect, grid):
    assert grid_of(120, aspect) == grid
