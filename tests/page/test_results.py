"""The list of hits and the viewer say what happened."""

import csv
import io

from playwright.sync_api import expect

from scripts.browser import press, spot
from tests.helpers import pan, photo
from tests.page.steps import (
    PHONE,
    cards,
    check_accessibility,
    choose_files,
    deed,
    downloaded,
    fits_the_screen,
    image_file,
    keep_as_topic,
    names,
    rewrite_hits,
    search_for,
    searched,
)


def test_the_list_loads_on_as_it_is_scrolled(visit, site):
    page = visit(site, viewport={"width": 780, "height": 300})
    search_for(page, site, photo("coins"))
    whole = names(page)
    page.goto("about:blank")
    search_for(page, site, photo("coins"), top=10)
    expect(page.locator(".title")).to_contain_text("The first 10 hits")
    page.get_by_role("button", name="More hits").scroll_into_view_if_needed()
    expect(page.get_by_text("There are no more hits.")).to_be_visible()
    expect(cards(page).locator(".caption b")).to_have_text(whole)


def test_filters_mean_what_they_show(visit, site):
    page = visit(site)
    hits = search_for(page, site, photo("coins"), since="2001-02-03")
    page.get_by_label("From").focus()
    assert searched(page, lambda: page.keyboard.press("Backspace"))["filter"] == {}
    deed(hits.filter(has_not_text="Verified").first, "Relevant").click()
    searched(page, lambda: press(page, "Refine"))
    searched(page, page.get_by_label("Verified hits only").check)
    assert names(page) == ["coins.png"]


def test_an_export_waits_for_the_search_under_way(visit, site):
    page, held = visit(site), []
    search_for(page, site, photo("coins"))
    page.route("**/api/search", lambda route: held.append(route))
    page.get_by_text("Filters").click()
    with page.expect_request("**/api/search"):
        page.get_by_label("Kind").select_option("video")
    press(page, "Export")
    expect(page.get_by_role("dialog")).to_have_count(0)
    held[0].continue_()
    table = downloaded(page, page.get_by_role("button", name="CSV")).read_text("utf-8-sig")
    assert {row["path"] for row in csv.DictReader(io.StringIO(table))} == {"three.mp4", "old.avi", "late.mkv"}


def test_space_pauses_and_plays(visit, site):
    page = visit(site)
    search_for(page, site, pan("chelsea", 20)[5]).first.locator(".open").click()
    page.wait_for_function("() => document.querySelector('video')?.played.length")
    for paused in (True, False):
        page.keyboard.press("Space")
        expect(page.locator("video")).to_have_js_property("paused", paused)
    expect(page.get_by_role("dialog")).to_contain_text("1 of ")


def test_marking_again_brings_back_the_clicks(visit, site):
    page = visit(site)
    choose_files(page, "Choose an image", image_file("cup.png", photo("coffee")))
    press(page, "Clicks")
    page.mouse.click(*spot(page, 0.5, 0.1))
    page.mouse.click(*spot(page, 0.2, 0.6), button="right")
    searched(page, lambda: press(page, "Search"))
    for step in (page.reload, lambda: keep_as_topic(page, "clicked")):
        step()
        press(page, "Mark example 1 again")
        expect(page.get_by_text("2 clicks")).to_be_visible()
        expect(page.locator(".stage .dot.off")).to_have_count(1)
        press(page, "Close")


def test_a_search_starts_from_words_and_goes_on_with_a_hit(visit, site):
    page, words = visit(site), "a cup of coffee"
    page.get_by_label("Words", exact=True).fill(words)
    assert "examples" not in searched(page, lambda: page.keyboard.press("Enter"))
    page.reload()
    assert names(page)[0] == "coffee.png"
    expect(deed(page, "Find every appearance")).to_be_disabled()
    keep_as_topic(page, "by words")
    expect(page.get_by_label("Words", exact=True)).to_have_value(words)
    topic = page.get_by_label("Topic", exact=True).input_value()
    run = page.request.get(f"{site}/api/exports?format=run&topic={topic}").text()
    assert run.startswith("by%20words Q0 photos/things/coffee.png 1 ")

    asked = searched(page, deed(cards(page).first, "Use as example").click)
    assert (asked["text"], len(asked["examples"])) == (words, 1)
    page.get_by_text("Filters").click()
    searched(page, lambda: page.get_by_role("combobox", name="Confidence").select_option("0.5"))
    assert names(page) == ["coffee.png"]
    expect(page.locator(".tag.confidence.likely")).to_be_visible()
    assert "text" not in searched(page, lambda: page.get_by_label("Mode").select_option("bow"))
    expect(page.locator(".title")).to_contain_text("without the words")


def test_the_list_shows_where_the_likely_hits_end(visit, site):
    page, confidences = visit(site), [0.999, 0.5, 0.49, 0.1]
    rewrite_hits(page, lambda hits, _: [hit | {"confidence": c} for hit, c in zip(hits, confidences, strict=False)])
    search_for(page, site, photo("coins"))
    expect(page.locator(".tag.confidence")).to_have_text(["99 %", "50 %", "49 %", "10 %"])
    expect(page.locator(".hits > li").nth(2)).to_have_text("The likely hits end here")
    check_accessibility(page)
    del confidences[:2]
    searched(page, lambda: press(page, "Search again"))
    expect(page.get_by_text("The object is probably absent.")).to_be_visible()
    expect(page.locator(".divider")).to_have_count(0)


def test_side_by_side_and_the_viewer_fit_a_phone(visit, site):
    page = visit(site, **PHONE)
    hits = search_for(page, site, pan("page", 20)[5], versus="bow")
    fits_the_screen(page, hits.first, page.locator(".column").last.locator(".card").first)
    hits.first.locator(".open").tap()
    expect(page.locator("video")).to_have_css("opacity", "1")
    fits_the_screen(page, page.locator("video"))
    press(page, "Matches")
    fits_the_screen(page, page.locator(".matches"))
    for name in ("Close", "Next hit", "Relevant"):
        expect(deed(page.get_by_role("dialog"), name)).to_be_in_viewport(ratio=1)
