"""Own metadata in the page."""

from playwright.sync_api import expect

from indexer.pipeline.metadata import describe
from indexer.store.collection import Collection
from indexer.store.metadata import Entry
from tests.helpers import photo
from tests.page.servers import serving
from tests.page.steps import MARKUP, cards, names, search_for, searched


def test_fields_are_filters_and_show_on_hits(visit, copy_collection):
    fields = {
        "things/coffee.png": {"channel": MARKUP, "year": 2019},
        "things/coins.png": {"channel": "ITV", "year": 2021},
        "brick.png": {"channel": "BBC1", "year": 2024},
    }
    describe(Collection(folder := copy_collection()), [Entry(*own) for own in fields.items()])
    with serving(folder) as site:
        page = visit(site)
        search_for(page, site, photo("coffee", (96, 64)))
        for channel in ("ITV", MARKUP):
            searched(page, lambda channel=channel: page.get_by_role("combobox", name="channel").select_option(channel))
        assert names(page) == ["coffee.png", "coins.png"]
        page.get_by_label("year to").fill("2020")
        body = searched(page, page.get_by_label("year to").blur)
        assert body["filter"] == {"where": {"channel": ["ITV", MARKUP], "year": [{"lte": "2020"}]}}

        page.reload()
        expect(page.get_by_label("year to")).to_have_value("2020")
        expect(page.get_by_role("button", name="Remove channel: ITV")).to_be_visible()
        assert names(page) == ["coffee.png"]
        cards(page).locator(".open").click()
        expect(page.locator(".metadata dd")).to_have_text([MARKUP, "2019"])

        page.goto(f"{site}/#/collection")
        page.get_by_text("Metadata").click()
        page.get_by_role("combobox", name="channel").select_option("BBC1")
        expect(page.locator(".card .values")).to_have_text(["BBC1 · 2024"])
        page.close()
