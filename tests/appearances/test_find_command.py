"""`resight find`. The finder is replaced by appearances that are made by hand, except in the first test."""

import base64
import io
import json
import re
import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from search_api.appearances import finder
from tests.appearances.by_hand import hand_made
from tests.helpers import difference, pan


@pytest.fixture
def asked(monkeypatch):
    """The arguments of each call of the finder."""
    calls = []

    def find(service, sought, conditions, min_confidence, progress):
        calls.append((sought, conditions, min_confidence))
        return hand_made(service, sought[0].name)

    monkeypatch.setattr(finder, "find", find)
    return calls


@pytest.fixture
def run(resight, embedded_collection):
    return lambda *arguments, **named: resight("find", "-c", embedded_collection, *arguments, **named)


@pytest.fixture
def coffee(media):
    return media / "photos/things/coffee.png"


def test_a_photograph_is_found(run, coffee, tmp_path):
    run(coffee, "--box", "100,20,180,200", "--path-prefix", "things/coffee", "-o", tmp_path / "new" / "found.JSON")
    found = json.loads((tmp_path / "new" / "found.JSON").read_text())["appearances"][0]
    assert (found["topic"], found["path"], found["start"]) == ("coffee", "things/coffee.png", None)


def test_topics_and_filters_reach_the_finder_and_clips_are_cut(run, asked, coffee, tmp_path):
    (tmp_path / "topics.csv").write_text(f"topic,image\n../cat,{coffee}\ncup,{coffee}\ncup,{coffee}\n")
    arguments = "--topics", tmp_path / "topics.csv", "--source", "films", "--min-confidence", 0.2
    said = run(*arguments, "-o", tmp_path / "a.edl", "--clips", tmp_path / "clips").stderr
    ((sought, conditions, least),) = asked
    assert [(topic.name, len(topic.examples)) for topic in sought] == [("../cat", 1), ("cup", 2)]
    assert (conditions.sources, least) == (["films"], 0.2)
    assert "3 appearances in 2 files" in said and "not found: cup" in said and "1 appearance in photographs" in said
    first, second = sorted((tmp_path / "clips").iterdir())
    assert (first.name, second.name) == ("001-cat-three-0m00s.mp4", "002-cat-three-0m01s.mp4")
    with av.open(str(first)) as clip:
        frames = [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]
    assert len(frames) == 10 and np.argmin([difference(frames[0], each) for each in pan("chelsea", 20)]) == 5


def test_the_report_counts_overlaps_once_and_holds_its_stills(run, asked, coffee, tmp_path):
    run(coffee, "--name", "<script>é", "-o", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "<script" not in page and "&lt;script&gt;é" in page
    assert "1.5 s on screen" in page and "25.0% of the video" in page and "25.0% of the screen" in page
    stills = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', page)
    assert len(stills) == page.count("src=") == 3
    red, green, _ = Image.open(io.BytesIO(base64.b64decode(stills[0]))).getpixel((160, 61))
    assert green > red + 60


def test_without_the_original_it_says_so_and_writes_what_it_can(
    resight, copy_collection, media, coffee, monkeypatch, tmp_path
):
    collection, films = copy_collection(), shutil.copytree(media / "films", tmp_path / "films")
    resight("repoint", "films", films, "-c", collection)
    (films / "three.mp4").unlink()

    def find(service, *_):
        cat = replace(hand_made(service, "coffee")[0], start=0.0, end=2.0)
        return [replace(cat, keyframes_only=True)]

    monkeypatch.setattr(finder, "find", find)
    arguments = "find", coffee, "-c", collection, "-o"
    said = resight(*arguments, tmp_path / "a.otio", "--clips", tmp_path / "clips", status=3).stderr
    assert "1 appearance came from keyframes only" in said and "counted from 00:00:00:00" in said
    assert "0 clips" in said and '"target_url": "films/three.mp4"' in (tmp_path / "a.otio").read_text()
    resight(*arguments, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "original could not be read" in page and page.count("<img") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("IMAGE -o a.xml", "names no format"),
        ("IMAGE -o taken/a.json", "not a folder"),
        ("IMAGE -o a.json --clips taken", "not a folder"),
        ("IMAGE -o a.json --clips a.json", "both the file"),
        ("IMAGE -o a.json --min-confidence nan", "from 0 to 1"),
        ("IMAGE -o a.json --topics topics.csv", "not both"),
        ("-o a.json", "images or --topics"),
        ("--topics topics.csv -o topics.csv", "is an input"),
        ("--topics topics.csv -o a.json --box 1,1,9,9", "go with images"),
        ("--topics topics.csv -o a.json", "words alone"),
    ],
)
def test_a_wrong_call_is_refused_before_the_work(run, asked, coffee, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    (tmp_path / "topics.csv").write_text("topic,text\ncup,a cup\n")
    said = run(*(coffee if word == "IMAGE" else word for word in arguments.split()), status=2).stderr
    assert cause in said and not asked and not (tmp_path / "a.json").exists()
