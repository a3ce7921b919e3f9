import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from typer.testing import CliRunner

import cli
from search_api.segmentation.methods import segment
from search_api.segmentation.prompts import Click
from search_api.values.regions import decode_rle, mask_png, read_mask

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # within pycocotools


@pytest.fixture
def run(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scene.png").write_bytes(scene.file)
    return lambda line: CliRunner().invoke(cli.app, line.split())


def test_segment_writes_png_and_coco(run, scene, tmp_path, jaccard):
    result = run("segment scene.png --on 70,80 --off 10,10 --method combine -o out/m.png --coco m.json --json")
    mask, coco = read_mask(tmp_path / "out/m.png"), COCO("m.json")
    assert result.exit_code == 0 and jaccard(mask, scene.disc) > 0.9
    assert np.array_equal(coco.annToMask(coco.anns[1]), mask)
    assert np.array_equal(decode_rle(**json.loads(result.stdout)["mask"]), mask)


@pytest.mark.parametrize(
    "clicks", ["--on 180,55 --off 10,10 --on 180,105 --on 70,80", "--on=180,55 --off=10,10 --on 180,105 70,80"]
)
def test_clicks_keep_their_order_however_they_are_spelt(run, scene, tmp_path, clicks):
    assert run(f"segment {clicks} scene.png --method combine -o m.png").exit_code == 0
    made = [Click(180, 55, True), Click(10, 10, False), Click(180, 105, True), Click(70, 80, True)]
    assert np.array_equal(read_mask(tmp_path / "m.png"), segment(scene.original, made, method="combine").mask.mask())


def test_an_indexed_frame_is_cut_out_and_searched_for(run, scene, tmp_path, jaccard):
    assert run("index scene.png -c collection").exit_code == 0
    frame = json.loads(run("search scene.png -c collection --json").stdout)["hits"][0]["frame"]
    assert run(f"segment {frame} -c collection --box 27,37,86,86 --method grabcut -o m.png").exit_code == 0
    assert jaccard(read_mask(tmp_path / "m.png"), scene.disc) > 0.9
    assert frame in run("search scene.png --mask m.png -c collection --json").stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scene.png --on 999,1 -o m.png", "outside"),
        ("scene.png --on nan,1 -o m.png", "outside"),
        ("scene.png --on 5,5 --off 5,5 -o m.png", "contradict"),
        ("scene.png --off 5,5 -o m.png", "no foreground"),
        ("scene.png --box 5,5,0,0 -o m.png", "empty"),
        ("scene.png --on 5 -o m.png", "two numbers"),
        ("scene.png --on 5,5 -o scene.png", "overwritten"),
        ("scene.png --on 5,5 -o m.jpg", ".png"),
        ("gone.png --on 5,5 -o m.png", "gone.png"),
    ],
)
def test_a_wrong_call_has_status_2(run, tmp_path, line, cause):
    result = run(f"segment {line}")
    assert result.exit_code == 2 and cause in result.stderr and not (tmp_path / "m.png").exists()


def test_the_crowd_commands(run, scene, tmp_path, jaccard):
    clues = [{"x": 180, "y": 80, "relation": "on"}, {"x": 200, "y": 80, "relation": "left"}]
    traces = [
        {"worker": "a", "object": "disc", "clicks": [{"x": 70, "y": 80, "foreground": False}]},
        {"worker": "a", "object": "nothing"},
        {"worker": "b", "object": "../Bar", "box": [155, 28, 50, 104], "clues": clues},
    ]
    (tmp_path / "t.json").write_text(json.dumps([trace | {"image": "scene.png"} for trace in traces]))
    (tmp_path / "g.json").write_text(json.dumps({"gold": [{"image": "scene.png", "object": "disc", "mask": "d.png"}]}))
    (tmp_path / "d.png").write_bytes(mask_png(scene.disc))
    assert json.loads(run("crowd clean t.json").stdout)["traces"][2]["clues"] == clues[:1]
    assert run("crowd workers t.json g.json").stdout.split()[-7:] == ["a", "1", "100%", "flipped", "b", "0", "untested"]
    assert "155,28,50,104" in run("crowd boxes t.json g.json").stdout
    result = run("crowd fuse t.json g.json -o out --method best-candidate")
    assert result.exit_code == 3 and "'nothing' in scene.png" in result.stderr
    assert result.stdout == "out/1-scene-bar.png: '../bar' in scene.png\n"
    mask, coco = read_mask(tmp_path / "out/1-scene-bar.png"), COCO("out/coco.json")
    assert jaccard(mask, scene.bar) > 0.9 and np.array_equal(coco.annToMask(coco.anns[1]), mask)
    run("crowd fuse t.json g.json -o out --maps")
    assert (tmp_path / "out/1-scene-bar.map.png").exists()
    (tmp_path / "d.png").write_bytes(mask_png(scene.disc[1:]))
    result = run("crowd workers t.json g.json")
    assert result.exit_code == 2 and "the mask is 240×159" in result.stderr
