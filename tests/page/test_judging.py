"""A judgement belongs to the appearance, and is kept in one place."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from scripts.browser import press
from tests.helpers import pan, photo
from tests.page.steps import (
    api,
    cards,
    choose_files,
    deed,
    downloaded,
    image_file,
    keep_as_topic,
    marked,
    names,
    rewrite_hits,
    search_for,
    searched,
    uploaded,
)
from tests.workbench.sightings import stretches


@pytest.mark.parametrize("in_topic", [False, True])
def test_a_judgement_holds_when_another_frame_ranks_best(visit, site, in_topic):
    page = visit(site)

    def by_another_frame(hits, body):
        shown = {"hybrid": 2, "bow": 3}[body["mode"]]  # the keyframes of the film's second shot
        return [hits[0] | {"frame": f"{hits[0]['frame'][:24]}-{shown}000", "time": shown, "start": 2, "end": 4}]

    rewrite_hits(page, by_another_frame)
    hit = search_for(page, site, pan("page", 20)[5]).first
    if in_topic:
        keep_as_topic(page, "another frame")
    deed(hit, "Relevant").click()
    searched(page, lambda: page.get_by_label("Mode").select_option("bow"))
    expect(hit.locator(".tag.time")).to_have_text("0:03.0")
    assert marked(hit) is True
    deed(hit, "Not relevant").click()
    expect(page.locator(".toolbar .grow")).to_have_text("0 relevant 1 not relevant")
    press(page, "Export")
    qrels = downloaded(page, page.get_by_role("button", name="Judgements TREC")).read_text()
    assert qrels.split()[2:] == ["films/three.mp4#t=2.000,4.000", "0"]


def test_the_page_and_the_server_agree_on_what_one_appearance_is(visit, site):
    page = visit(site)
    ask = "async (pair) => (await import('/static/search/appearance.js')).isAppearanceOf(...pair)"

    @given(st.lists(stretches(), min_size=8, max_size=8))
    def check(some):
        for kept, hit in zip(some[:4], some[4:], strict=True):
            assert page.evaluate(ask, [kept.model_dump(), hit.model_dump()]) == kept.is_appearance_of(hit)

    check()


def test_judgements_outside_a_topic_reach_the_exports_and_the_topic(visit, site):
    page = visit(site)
    hits = search_for(page, site, photo("motorcycle_left"))
    rejected = names(page)[2]
    deed(hits.first, "Relevant").click()
    deed(hits.nth(2), "Not relevant").click()
    page.reload()
    cards(page)
    press(page, "Export")
    these = page.get_by_role("region", name="These hits")
    table = downloaded(page, these.get_by_role("button", name="CSV")).read_text("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [row["judgement"] for row in rows[:3]] == ["relevant", "", "not relevant"]
    assert rows[0]["relevant_by"] == "ann" and rows[2]["path"].endswith(rejected)
    assert ", 1 rejected" in downloaded(page, these.get_by_role("button", name="HTML report")).read_text()
    press(page, "Close")
    keep_as_topic(page, "after a reload")
    topic = api(page, site, f"/topics/{page.get_by_label('Topic', exact=True).input_value()}")
    assert [kept["relevant"] for kept in topic["kept"]] == [True, False]
    assert topic["kept"][0]["hit"]["verified"] and topic["kept"][0]["hit"]["box"]


def test_a_new_photograph_does_not_inherit_the_last_object_s_hits(visit, site):
    page = visit(site)
    deed(search_for(page, site, photo("coins")).first, "Relevant").click()
    searched(page, lambda: press(page, "Refine"))
    choose_files(page, "Upload", image_file("cup.png", photo("coffee")))
    assert searched(page, lambda: press(page, "Search"))["relevant"] == []
    coins = cards(page).filter(has_text="coins.png")
    assert marked(coins) is True  # while the coins are still an example
    assert searched(page, lambda: press(page, "Remove example 1"))["relevant"] == []
    assert names(page)[0] == "coffee.png" and marked(coins) is None
    searched(page, page.go_back)
    assert marked(coins) is True
    choose_files(page, "Upload", image_file("man.png", photo("camera")))
    assert len(searched(page, lambda: press(page, "New search with it"))["examples"]) == 1
    assert marked(coins) is None


def test_the_prompt_for_a_name_costs_no_judgement(visit, site):
    page = visit(site, user=None)
    example = {"image": uploaded(page, site, photo("coins"))["image"]}
    page.goto(f"{site}/#/search?topic={api(page, site, '/topics', user='bob', name='keys', examples=[example])['id']}")
    cards(page).first.locator(".open").press("r")
    page.get_by_role("dialog").get_by_label("Name").fill("ann")
    page.keyboard.press("Enter")
    expect(cards(page).nth(1).locator(".open")).to_be_focused()
    page.keyboard.press("n")
    expect(page.locator(".toolbar .grow")).to_have_text("1 relevant 1 not relevant")
    assert [marked(cards(page).nth(place)) for place in (0, 1)] == [True, False]


def test_a_form_undoes_nobody_s_newer_wording(visit, site):
    page = visit(f"{site}/#/search", refused=[400])
    path = f"/topics/{api(page, site, '/topics', user='ann', name='draft', description='first')['id']}"
    page.goto(f"{site}/#/topics")

    def edit_while_bob_writes(name, label, typed, his):
        press(page, f"Edit {name}")
        assert page.request.patch(f"{site}/api{path}", data={"user": "bob", "description": his}).ok
        page.get_by_role("dialog").get_by_label(label).fill(typed)
        press(page, "Save")

    edit_while_bob_writes("draft", "Name", "final", "second")
    expect(page.get_by_role("row").filter(has_text="final")).to_contain_text("second")
    edit_while_bob_writes("final", "Description", "mine", "third")
    expect(page.get_by_role("alert")).to_contain_text("meanwhile, to “third”. Save again")
    press(page, "Save")
    expect(page.get_by_role("row").filter(has_text="final")).to_contain_text("mine")

    press(page, "Import")
    table = f"topic,image,description\nFinal,{uploaded(page, site, photo('coins'))['image']},theirs\n".encode()
    page.get_by_label("Table or test set").set_input_files({"name": "t.csv", "mimeType": "text/csv", "buffer": table})
    press(page, "Import")
    expect(page.get_by_role("dialog", name="Imported 1 topic")).to_contain_text("“final” keeps its description")
