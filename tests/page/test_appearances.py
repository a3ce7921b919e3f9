"""The button that finds every appearance."""

import json
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from scripts.browser import press
from search_api.appearances import finder
from search_api.appearances.appearance import Appearance, TrackPoint
from search_api.values.regions import Box
from tests.helpers import pan
from tests.page.steps import PHONE, api, cards, deed, downloaded, fits_the_screen, search_for

LEFT = "(box) => parseFloat(box.style.left)"


def test_an_object_is_found_played_and_downloaded(visit, site):
    page = visit(site)
    search_for(page, site, pan("chelsea", 20)[5], source="films")
    press(page, "Find every appearance")
    expect(deed(page, "Download")).to_be_enabled()
    expect(page.get_by_role("list", name="Appearances").get_by_role("button").first).to_contain_text("three.mp40:00.")
    press(page, "Download")
    files = [downloaded(page, choice) for choice in page.locator(".exports .choice").all()]
    report, table, listing, captions, edits, timeline, clips = files
    assert json.loads(listing.read_text())["appearances"][0]["path"] == "three.mp4"
    assert all("three" in file.read_text() for file in (report, table, edits, timeline))
    assert captions.read_text().startswith("WEBVTT")
    with zipfile.ZipFile(clips) as archive:
        assert archive.namelist()[0].endswith(".mp4")


def test_appearances_show_as_they_come_and_their_boxes_move(visit, site, monkeypatch):
    page, go_on = visit(site, **PHONE), threading.Event()
    content = api(page, site, "/files?contains=three")["files"][0]["frame"][:24]
    track = TrackPoint(2.0, Box(0, 0, 80, 60)), TrackPoint(4.0, Box(160, 0, 80, 60))

    def find_slowly(*_):
        while True:
            yield Appearance("object", "films", "three.mp4", 2.0, 4.0, 0.9, track, content, 320, 240, 3.0)
            go_on.wait()

    def box_follows_the_clock():
        page.wait_for_function("() => document.querySelector('video')?.played.length")
        page.locator("video").evaluate("(video) => video.pause()")
        for time, left in (("2.5", 12.5), ("3.5", 37.5)):
            page.get_by_label("Time", exact=True).fill(time)
            expect(page.locator("video")).to_have_js_property("seeking", False)
            assert page.locator(".stage .outline").evaluate(LEFT) == pytest.approx(left, abs=0.1)

    monkeypatch.setattr(finder, "find", find_slowly)
    search_for(page, site, pan("page", 20)[5])
    press(page, "Find every appearance")
    expect(page.get_by_text("1 appearance in 1 file")).to_be_visible()
    expect(deed(page, "Download")).to_be_disabled()
    box_follows_the_clock()
    fits_the_screen(page, page.locator("video"))
    press(page, "Close")
    cards(page).first.locator(".open").click()
    box_follows_the_clock()
    press(page, "Close")

    press(page, "Find every appearance")
    with page.expect_response("**/api/appearances/*"):
        press(page, "Stop")
    go_on.set()
    expect(page.get_by_role("alert")).to_have_text("The list is not complete: it was stopped.")
