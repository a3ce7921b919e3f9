"""Each format, read back by its own reader, from appearances and footage that are made by hand."""

import csv
import io
import json
from dataclasses import replace
from fractions import Fraction
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import opentimelineio as otio
import pytest
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from indexer.media.content import Content
from search_api.appearances.appearance import Appearance, TrackPoint
from search_api.appearances.exports.clips import named_clips
from search_api.appearances.exports.exposure import Exposure, screen_share
from search_api.appearances.exports.findings import Findings, Footage
from search_api.appearances.exports.formats import FORMATS
from search_api.appearances.exports.timecode import NTSC, Timebase
from search_api.values.regions import Box

FOOTAGE = {
    "pal": (Fraction(25), "10:00:00:00"),
    "drop": (30 * NTSC, "00:00:58;00"),
    "ntsc": (30 * NTSC, "00:00:58:00"),
    "fifty": (Fraction(50), "02:00:00:49"),
    "ten": (Fraction(10), None),
    "late": (Fraction(25), "23:59:58:00"),
}
AWKWARD = '=<b>Café</b> & "日本" --> x\r\n\n002  AX\u2028z'


def seen(start, end, video="pal", topic="logo", box=(10, 10, 20, 10), path=None):
    track = (TrackPoint(start, Box(*box)),)
    return Appearance(topic, "films", path or f"{video}.mov", start, end, 0.9, track, video, 100, 50, start)


def findings_of(*appearances):
    service = SimpleNamespace(table=lambda: SimpleNamespace(copies=lambda content: [0]))
    findings = Findings(service, list(dict.fromkeys(each.topic for each in appearances)), appearances)
    findings.footage = lambda id: Footage(
        Content(id, 100, 50, None, 25.0, end=60.0), Path(f"/films/{id} 1.mov"), *Timebase.of(*FOOTAGE[id])
    )
    return findings


def written(format, *appearances):
    return FORMATS[format].write(findings_of(*appearances)).decode("utf-8-sig")


def notes(format, *appearances):
    return " ".join(FORMATS[format].notes(findings_of(*appearances)))


def edl_clips(text, rate):
    return list(otio.adapters.read_from_string(text, "cmx_3600", rate=float(rate)).find_clips())


def events(text):
    return [line.split()[4:] for line in text.splitlines() if line[:1].isdigit()]


@given(
    st.sampled_from([Timebase(Fraction(25)), Timebase(24 * NTSC), Timebase(30 * NTSC), Timebase(Fraction(60))])
    | st.sampled_from([Timebase(30 * NTSC, True), Timebase(60 * NTSC, True)]),
    st.integers(0, 1400),
)
def test_timecode_agrees_with_opentimelineio_around_every_minute(timebase, minute):
    middle = timebase.number(0, minute, 0, 0)
    for number in range(max(0, middle - 5), middle + 9):
        label = otio.opentime.RationalTime(number, float(timebase.rate)).to_timecode(
            float(timebase.rate), timebase.drop_frame
        )
        assert timebase.label(number) == label
        assert Timebase.of(timebase.rate, label) == (timebase, number)


def test_a_rounded_rate_is_made_exact_and_a_senseless_tag_is_passed_over():
    assert Timebase.of(Fraction(2997, 100), "01:00:00;00") == (Timebase(30 * NTSC, True), 107892)
    assert Timebase.of(Fraction(25), "01:00:00;00") == (Timebase(Fraction(25)), 90000)
    assert {Timebase.of(Fraction(25), tag)[1] for tag in ("", "soon", "01:00:00:25", "01:61:00:00")} == {0}


def test_json_and_csv_keep_text_and_photographs():
    appearances = seen(1.0, 2.5, topic=AWKWARD), seen(None, None, topic=AWKWARD, path="z.jpg")
    film, photograph = json.loads(written("json", *appearances))["appearances"]
    assert (film["topic"], film["start"], film["end"]) == (AWKWARD, 1, 2.5)
    assert photograph["start"] is None and photograph["track"] == [{"time": None, "box": [10, 10, 20, 10]}]
    film, photograph = csv.DictReader(io.StringIO(written("csv", *appearances), newline=""))
    assert (film["topic"], film["seconds"], film["width"]) == ("'" + AWKWARD, "1.5", "20.0")
    assert (photograph["start"], photograph["seconds"], photograph["path"]) == ("", "", "z.jpg")


def test_cues_are_in_order_of_time_and_text_stays_text():
    appearances = seen(3661.5, 3662.0, topic=AWKWARD), seen(1.0, 1.0), seen(None, None, path="a.jpg")
    first, second = webvtt.from_string(written("vtt", *appearances))
    assert (first.start, first.end, first.text) == ("00:00:01.000", "00:00:01.001", "logo (90%)")
    assert second.start == "01:01:01.500"
    assert unescape(second.text).split() == [*AWKWARD.split(), "(90%)"]
    assert "1 appearance in photographs" in notes("vtt", *appearances)


def test_cues_of_several_videos_name_them():
    appearances = seen(2.0, 3.0), seen(1.0, 2.0, "ten")
    cues = webvtt.from_string(written("vtt", *appearances))
    assert [cue.lines[1] for cue in cues] == ["films/ten.mov", "films/pal.mov"]
    assert "2 videos" in notes("vtt", *appearances)


def test_an_edl_is_in_the_timecode_of_the_source():
    text = written("edl", seen(1.0, 2.2, topic=AWKWARD, path="a/é\n1.mov"), seen(4.0, 4.0))
    assert events(text) == [
        ["10:00:01:00", "10:00:02:05", "01:00:00:00", "01:00:01:05"],
        ["10:00:04:00", "10:00:04:01", "01:00:01:05", "01:00:01:06"],
    ]
    assert [clip.name for clip in edl_clips(text, 25)] == ["é 1.mov", "pal.mov"]


def test_drop_frame_is_declared_where_it_starts_and_ends():
    text = written("edl", seen(1.001, 2.002, "drop"), seen(1.001, 2.002, "ntsc"))
    assert [event[:2] for event in events(text)] == [["00:00:59;00", "00:01:00;02"], ["00:00:59:00", "00:01:00:00"]]
    assert [line for line in text.splitlines() if "FCM" in line] == ["FCM: DROP FRAME", "FCM: NON-DROP FRAME"]
    assert [clip.duration().value for clip in edl_clips(text, 30 * NTSC)] == [30, 30]


def test_other_rates_are_converted_to_that_of_the_list():
    appearances = seen(0.0, 1.0, "fifty"), seen(1.0, 2.0), seen(3.0, 4.0)
    text = written("edl", *appearances)
    assert events(text)[0][:2] == ["02:00:00:24", "02:00:02:00"] and "50 fps: 02:00:00:49 02:00:01:49" in text
    assert len(edl_clips(text, 25)) == 3 and "1 event was converted" in notes("edl", *appearances)
    assert events(written("edl", seen(0.5, 1.1, "ten")))[0][:2] == ["00:00:00:15", "00:00:01:03"]


def test_an_edl_runs_past_midnight_and_past_999_events():
    text = written("edl", seen(1.0, 3.0, "late"), seen(4.0, 5.0, "late"))
    assert [clip.duration().value for clip in edl_clips(text, 25)] == [50, 25] and events(text)[1][0] == "00:00:02:00"
    many = [seen(float(second), second + 0.4) for second in range(1001)]
    text = written("edl", *many)
    assert "\n1001  AX" in text and len(events(text)) == 1001 and "past 999" in notes("edl", *many)
    assert len(edl_clips("\n".join(text.splitlines()[-15:]), 25)) == 3


def test_a_timeline_keeps_the_rate_and_the_timecode_of_each_source():
    text = written("otio", seen(2.002, 3.003, "drop", AWKWARD), seen(0.5, 1.1, "ten"), seen(None, None, path="a.jpg"))
    drop, ten = otio.adapters.read_from_string(text).find_clips()
    assert drop.source_range.start_time.to_timecode() == "00:01:00;02" and drop.duration().value == 30
    assert drop.available_range().start_time.to_timecode() == "00:00:58;00"
    assert drop.markers[0].name == AWKWARD and drop.media_reference.target_url == "file:///films/drop%201.mov"
    assert (ten.source_range.start_time.value, ten.duration().value, ten.duration().rate) == (5, 6, 10)


def test_no_appearances_give_files_that_read_as_empty():
    assert json.loads(written("json")) == {"appearances": []} and len(written("csv").splitlines()) == 1
    assert not webvtt.from_string(written("vtt")).captions and not edl_clips(written("edl"), 25)
    assert not list(otio.adapters.read_from_string(written("otio")).find_clips())


@given(st.text(max_size=300), st.text(min_size=1, max_size=300))
def test_any_text_leaves_one_cue_one_event_and_a_safe_name(topic, path):
    appearances = seen(1.0, 2.0, topic=topic, path=path), seen(1.0, 2.0, topic=topic, path=path)
    assert len(webvtt.from_string(written("vtt", *appearances))) == len(events(written("edl", *appearances))) == 2
    names = {name for name, _ in named_clips(findings_of(*appearances))}
    assert len(names) == 2
    assert all(len(name.encode()) < 240 and not set(name[:-4]) & set('/\\.:*?"<>| \n\0') for name in names)


def test_instances_that_overlap_count_once():
    left, middle = seen(0.0, 4.0, box=(0, 0, 50, 50)), seen(2.0, 6.0, box=(25, 0, 50, 50))
    overhanging = seen(10.0, 12.0, box=(90, -10, 50, 100))
    exposure = Exposure.of([left, middle, overhanging])
    assert exposure.seconds == 8 and exposure.screen_share == pytest.approx((0.5 + 0.75 + 0.5 + 0.1) / 4)


@given(st.lists(st.tuples(*[st.integers(0, 110)] * 4), min_size=1, max_size=5))
def test_the_share_of_the_screen_is_that_of_painted_pixels(boxes):
    painted = np.zeros((50, 100))
    for x, y, width, height in boxes:
        painted[y : y + height, x : x + width] = 1
    assert screen_share([seen(0.0, 1.0, box=box) for box in boxes], 0.5) == pytest.approx(painted.mean())


def test_every_format_holds_own_metadata_as_text(monkeypatch):
    monkeypatch.setattr("search_api.appearances.exports.report.still", lambda *_: None)
    monkeypatch.setattr(Findings, "content", lambda self, id: self.footage(id).content)
    fields = {"note": AWKWARD, "year": 2024, "topic": True}
    shown = [replace(seen(1.0, 2.0), metadata=fields), seen(3.0, 4.0, "ten")]
    assert json.loads(written("json", *shown))["appearances"][0]["metadata"] == fields
    rows = csv.DictReader(io.StringIO(written("csv", *shown), newline=""))
    cells = [(row["topic"], row["note"], row["year"], row["metadata.topic"]) for row in rows]
    assert cells == [("logo", f"'{AWKWARD}", "2024", "True"), ("logo", "", "", "")]
    clip = otio.adapters.read_from_string(written("otio", *shown)).find_clips()[0]
    assert dict(clip.metadata["resight"]["metadata"]) == fields
    edl, vtt, html = (written(format, *shown) for format in ("edl", "vtt", "html"))
    assert len(edl_clips(edl, 25)) == len(events(edl)) == 2 and "* METADATA: year: 2024" in edl
    cues = webvtt.from_string(vtt)
    assert len(cues) == 2 and "year: 2024" in cues.header_comments[0] and "2024" not in cues[0].text
    assert "note: =&lt;b&gt;Café" in html and "<b>Café" not in html
