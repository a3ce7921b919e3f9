"""What `resight.open` and `resight.connect` both promise."""

import io
import os
from dataclasses import asdict
from datetime import date

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import resight
from resight import BadInput, Example, NotFound, TooLarge, Unreadable
from search_api.client import uploading
from tests.helpers import encoded, overlap, pan, photo, save

CUP = (110, 10, 170, 200)
QUICK = {"mode": "bow", "top": 2}  # needs no network
TINY = np.zeros((8, 8), np.uint8)


def test_hits_are_those_of_the_command(archive, folder, search, coffee):
    hits = archive.search(coffee, box=CUP, top=3, offset=0)
    printed = search(coffee, "--box", ",".join(map(str, CUP)), "--top", 3, "-c", folder)
    assert [asdict(hit) for hit in hits] == [hit | {"rank": rank} for rank, hit in enumerate(printed, 1)]
    assert hits[0].path == "things/coffee.png" and overlap(hits[0].box, CUP) > 0.8


def test_a_picture_in_any_form_finds_the_same(archive, coffee):
    pixels, expected = photo("coffee"), archive.search(str(coffee), box=CUP, **QUICK)
    for picture in coffee.read_bytes(), Image.fromarray(pixels), pixels / 255, [pixels]:
        assert archive.search(picture, box=np.array(CUP), **QUICK) == expected


def test_masks_hits_and_several_examples(archive, coffee):
    mask = np.zeros(photo("coffee").shape[:2], bool)
    mask[10:210, 110:280] = True
    (cup,) = archive.search(coffee, mask=mask, verified=True, **QUICK)
    assert overlap(cup.box, CUP) > 0.8
    (again,) = archive.search(cup, verified=True, **QUICK)
    assert again.frame == cup.frame and overlap(again.box, CUP) > 0.7
    both = archive.search([Example(coffee, mask=Image.fromarray(mask)), photo("astronaut")], **QUICK)
    assert {hit.path for hit in both} == {"things/coffee.png", "people/astronaut.png"}


def test_filters_paging_and_feedback(archive, coffee):
    bikes = archive.search(photo("motorcycle_left"), **QUICK)
    assert [hit.path for hit in bikes] == ["motorcycle_left.png", "things/motor bike.jpg"]
    old = archive.search(bikes[0], until=date(2016, 1, 1), source=["photos"], added_since="2000-01-01", **QUICK)
    assert [hit.path for hit in old] == ["things/motor bike.jpg"]
    assert archive.search(photo("motorcycle_left"), mode="bow", top=np.int64(1), offset=1) == bikes[1:]
    assert archive.search(bikes[0], relevant=bikes[1], not_relevant=[bikes[0].frame], **QUICK)[0].path == old[0].path


def test_a_batch_has_boxes_and_times(archive, coffee, tmp_path):
    cat = save(tmp_path / "cat.png", pan("chelsea", 20)[10])
    batch = archive.search_many({"cup": Example(coffee, CUP), "cat": resight.Topic(cat)}, mode="bow", top=1)
    cup_row, cat_row = batch.to_pandas().itertuples()
    assert (cup_row.topic, cup_row.path) == ("cup", "things/coffee.png")
    assert overlap((cup_row.x, cup_row.y, cup_row.width, cup_row.height), CUP) > 0.8
    assert cat_row.path == "three.mp4" and 0 <= cat_row.start <= cat_row.time < cat_row.end <= 2
    (tmp_path / "topics.csv").write_text(f'topic,image,box\ncup,{coffee},"{CUP}"\ncat,cat.png,\n')
    assert archive.search_many(tmp_path / "topics.csv", mode="bow", top=1) == batch


def test_appearances_are_found_and_can_be_examples(archive, coffee):
    found = archive.find(coffee, box=CUP, path_prefix="things/coffee")
    assert (found[0].topic, found[0].path, found[0].start) == ("coffee", "things/coffee.png", None)
    assert overlap(found[0].box, CUP) > 0.6 and found[0].track == [(None, found[0].box)]
    assert found.to_pandas().x[0] == found[0].box[0] and "<img" in found._repr_html_()
    assert archive.search(found[0], **QUICK)[0].path == "things/coffee.png"
    assert archive.picture(found[0], 100).size == (100, 67)


def test_a_cutout_is_an_array_and_a_mask(archive):
    pixels = np.full((40, 60, 3), 30, np.uint8)
    pixels[10:30, 20:45] = 220, 40, 40
    cutout = archive.segment(pixels, on=(30, 20), off=[(2, 2)], method="grabcut")
    assert (cutout.box, cutout.area) == ([20, 10, 25, 20], 500)
    assert np.array_equal(cutout, pixels[:, :, 0] > 100) and "<img" in cutout._repr_html_()
    with pytest.raises(BadInput, match="the mask is 60×40"):
        archive.search(photo("coffee"), mask=cutout)


def test_a_stored_topic_is_asked_by_its_name(archive, folder, make_client):
    client = make_client(folder)
    image = client.post("/api/images", data={"image": (io.BytesIO(encoded(photo("coffee"))), "a.png")}).json["id"]
    client.post("/api/topics", json={"user": "ann", "name": "Cup", "examples": [{"image": image, "box": CUP}]})
    expected = archive.search(photo("coffee"), box=CUP, **QUICK)
    assert archive.search(topic="Cup", **QUICK) == expected
    assert archive.search_many(["Cup"], **QUICK) == {"Cup": expected}


def test_files_are_indexed_with_their_metadata_which_can_then_change(own_archive, tmp_path):
    grass = save(tmp_path / "new" / "deep" / 'gräs "1".png', photo("grass", (96, 96)))
    os.utime(grass, (0, 1e9))
    (tmp_path / "new" / "broken.jpg").write_text("not a picture")
    (tmp_path / "new" / "notes.txt").write_text("not meant as one")
    (tmp_path / "new" / "README").write_text("nor this")
    path = 'deep/gräs "1".png'
    table = pd.DataFrame({"path": [path, "gone.png"], "year": [2020, 2021], "score": [np.nan, 1]})

    report = own_archive.index(tmp_path / "new", metadata=table)
    assert (report.indexed, report.frames, report.unchanged, report.described) == (1, 1, 0, 1)
    assert [problem.path for problem in report.problems] == [str(tmp_path / "new" / "broken.jpg")]
    assert report.unmatched == [("gone.png", "no indexed file has the path 'gone.png'")]
    (hit,) = own_archive.search(grass, where={"year": {"gte": np.int64(2020)}}, mode="bow")
    assert (hit.path, hit.metadata, hit.date[:7]) == (path, {"year": 2020}, "2001-09")

    assert own_archive.describe({path: {"year": None, "score": date(2024, 5, 1)}}).described == 1
    hits = own_archive.search(grass, where={"score": {date(2024, 5, 1)}}, mode="bow")
    assert hits[0].metadata == {"score": "2024-05-01"} and list(hits.to_pandas())[-1] == "metadata.score"
    assert own_archive.index(tmp_path / "new").unchanged == 1


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda c: c.search(), BadInput, "at least one example"),
        (lambda c: c.search("absent.png"), NotFound, "absent.png"),
        (lambda c: c.search(__file__), Unreadable, "test_contract.py: not an image"),
        (lambda c: c.search("s3://archive/a.png"), BadInput, "not fetched from s3://"),
        (lambda c: c.search(b"words"), Unreadable, "not an image"),
        (lambda c: c.search("0" * 24 + "-0"), NotFound, "no frame"),
        (lambda c: c.search(TINY, box=(50, 50, 5, 5)), BadInput, "outside the 8×8 image"),
        (lambda c: c.search(TINY, box=(1, 2, 3)), BadInput, "four finite numbers"),
        (lambda c: c.search([TINY, TINY], box=(1, 1, 2, 2)), BadInput, "resight.Example"),
        (lambda c: c.search(TINY, mask=TINY), BadInput, "mask is empty"),
        (lambda c: c.search(TINY, mask="absent.png"), Unreadable, "absent.png"),
        (lambda c: c.search([TINY] * 33), TooLarge, "32"),
        (lambda c: c.search(text="a" * 1001), TooLarge, "1,?000"),
        (lambda c: c.search(text="cup", mode="bow"), BadInput, "only the mode hybrid"),
        (lambda c: c.search(TINY, mode="best"), BadInput, "best"),
        (lambda c: c.search(TINY, top=0), BadInput, "top is at least 1"),
        (lambda c: c.search(TINY, top="many"), BadInput, "top must be a whole number"),
        (lambda c: c.search(TINY, group="film"), BadInput, "group must be"),
        (lambda c: c.search(TINY, kind="film"), BadInput, "kind"),
        (lambda c: c.search(TINY, since="May"), BadInput, "a date is written"),
        (lambda c: c.search(TINY, source="tapes"), NotFound, "tapes"),
        (lambda c: c.search(TINY, where={"colour": "red"}), BadInput, "no file has a field named 'colour'"),
        (lambda c: c.search(TINY, where={"colour": object()}), BadInput, "is not text"),
        (lambda c: c.search(topic="unheard of"), NotFound, "no topic"),
        (lambda c: c.search(TINY, channel="One"), TypeError, "channel"),
        (lambda c: c.search_many({"a": 7}), BadInput, "the topic 'a'"),
        (lambda c: c.find(), BadInput, "give an example"),
        (lambda c: c.find(TINY, min_confidence=2), BadInput, "at most 1"),
        (lambda c: c.find(TINY, where={"colour": "red"}), BadInput, "no file has a field"),
        (lambda c: c.find(topics={"a": resight.Topic(text="cup")}), BadInput, "words alone"),
        (lambda c: c.segment(TINY), BadInput, "no foreground"),
        (lambda c: c.segment(TINY, on=[(1, 1)] * 101), TooLarge, "100"),
        (lambda c: c.segment(TINY, on=(1, 1), method="magic"), BadInput, "magic"),
        (lambda c: c.picture("../status"), BadInput, "not a hit"),
        (lambda c: c.index(), BadInput, "at least one source"),
        (lambda c: c.index("absent"), NotFound, "absent does not exist"),
        (lambda c: c.describe({"a.png": "One"}), BadInput, "each path's fields"),
    ],
)
def test_a_fault_raises_the_same_class_in_both(local, remote, call, kind, cause):
    raised = []
    for archive in local, remote:
        with pytest.raises(kind, match=cause) as caught:
            call(archive)
        raised.append(caught.type)
    assert raised[0] is raised[1]


def test_a_server_refuses_what_its_token_or_its_limits_do_not_allow(url, remote, coffee, closed_port, monkeypatch):
    with pytest.raises(resight.Denied, match="needs a token"):
        resight.connect(url, "a wrong token")
    with pytest.raises(NotFound, match="no Resight at this address"):
        resight.connect(f"{url}/api", "r" * 16)
    with pytest.raises(BadInput, match=r"call resight\.connect"):
        resight.open(url)
    with pytest.raises(resight.Denied, match="write token"):
        remote.index(coffee)
    with pytest.raises(resight.Unavailable, match="does not answer"):
        resight.connect(f"http://127.0.0.1:{closed_port}")
    with pytest.raises(BadInput, match="written like") as caught:
        resight.connect(f"http://ann:secret@127.0.0.1:{closed_port}")
    assert "secret" not in str(caught.value)
    with pytest.raises(BadInput, match="`fps` cannot be chosen"):
        remote.index(coffee, fps=2)
    with pytest.raises(NotFound, match="no source at s3://archive/news"):
        remote.index("s3://archive/news")
    monkeypatch.setattr(uploading, "MOST_BYTES", 1000)
    assert "at most" in remote.index(coffee).problems[0].cause
