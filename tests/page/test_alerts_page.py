"""The inbox."""

from playwright.sync_api import expect

from scripts.browser import press
from search_api.service.core import Service
from tests.monitoring.parts import raise_alerts
from tests.page.servers import serving
from tests.page.steps import PHONE, api, fits_the_screen


def test_a_topic_is_made_standing_and_its_alerts_are_played_and_read(visit, copy_collection):
    service = Service(copy_collection())
    with serving(service.collection.folder) as site:
        page = visit(f"{site}/#/topics", **PHONE)
        example = {"image": api(page, site, "/files?contains=three")["files"][0]["frame"]}
        page.request.post(f"{site}/api/topics", data={"user": "ann", "name": "<b>cat", "examples": [example]})
        page.reload()
        press(page, "Alerts for <b>cat")
        press(page, "Start")
        expect(page.get_by_text("Standing", exact=True)).to_be_visible()

        raise_alerts(service, "<b>cat", "three.mp4", [0.5])
        raise_alerts(service, "<b>cat", "brick.png")
        page.get_by_role("link", name="Alerts").click()
        rows = page.get_by_role("list", name="Alerts").get_by_role("listitem")
        expect(rows).to_contain_text(["photos/brick.png", "films/three.mp4"])
        fits_the_screen(page)
        rows.last.get_by_role("button", name="<b>cat").click()
        page.wait_for_function("() => document.querySelector('video')?.played.length")
        press(page, "Close")
        expect(page.get_by_role("link", name="Alerts 1 unread")).to_be_visible()
        press(page, "Mark all read")
        expect(page.get_by_text("1 standing topic · 0 unread")).to_be_visible()
        page.close()
