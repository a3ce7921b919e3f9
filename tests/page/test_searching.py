import base64
import csv
import io
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from playwright.sync_api import expect

from scripts.browser import drag, press, spot
from search_api.values.regions import encode_rle
from tests.helpers import encoded, pan, photo
from tests.page.steps import (
    MARKUP,
    MARKUP_NAME,
    cards,
    check_accessibility,
    choose_files,
    deed,
    downloaded,
    image_file,
    in_address,
    marked,
    names,
    search_for,
    searched,
)


def test_from_an_upload_to_an_export(visit, site):
    page = visit(site, user=None)
    expect(page.get_by_text("What are you looking for?")).to_be_visible()
    check_accessibility(page)
    choose_files(page, "Choose an image", image_file("cup.png", photo("coffee")))
    press(page, "Clicks")
    page.mouse.click(*spot(page, 0.5, 0.1))
    page.mouse.click(*spot(page, 0.2, 0.6))
    page.mouse.click(*spot(page, 0.95, 0.9), button="right")
    expect(page.get_by_text("3 clicks")).to_be_visible()
    expect(page.locator(".stage canvas")).to_be_visible()
    check_accessibility(page)
    asked = searched(page, lambda: press(page, "Search"))
    assert asked["examples"][0]["mask"] and names(page)[0] == "coffee.png"
    expect(cards(page).first).to_contain_text("Verified")
    expect(cards(page).first.locator(".outline.verified")).to_be_visible()

    first = names(page)
    deed(cards(page).nth(1), "Not relevant").click()
    deed(cards(page).nth(4), "Relevant").click()
    asked = searched(page, lambda: press(page, "Refine"))
    refined = names(page)
    assert len(asked["relevant"]) == len(asked["not_relevant"]) == 1
    assert refined[0] == first[4] and refined.count(first[1]) == first.count(first[1]) - 1
    check_accessibility(page)

    page.reload()
    assert names(page) == refined
    expect(deed(cards(page).first, "Relevant")).to_have_attribute("aria-pressed", "true")
    searched(page, page.go_back)
    assert names(page) == first
    assert [marked(cards(page).nth(place)) for place in (1, 4)] == [False, True]

    press(page, "Keep as topic")
    page.get_by_label("Name", exact=True).fill("the cup")
    press(page, "Create")
    page.get_by_role("dialog", name="Who is working?").get_by_label("Name").fill("ann")
    press(page, "Continue")
    expect(page.get_by_role("timer")).to_have_text("15:00")
    cards(page)
    press(page, "Export")
    check_accessibility(page)
    hits, work = (page.get_by_role("region", name=name) for name in ("These hits", "judged and saved"))
    run = downloaded(page, hits.get_by_role("button", name="TREC run")).read_text().splitlines()
    assert len(run) == len(first) and run[0].startswith("the%20cup Q0 photos/things/coffee.png 1 ")
    qrels = downloaded(page, work.get_by_role("button", name="Judgements TREC")).read_text()
    assert sorted(line[-1] for line in qrels.splitlines()) == ["0", "1"]
    with zipfile.ZipFile(downloaded(page, work.get_by_role("button", name="Test set"))) as bundle:
        assert bundle.read("qrels.txt").decode() == qrels


@pytest.mark.parametrize("how", ["drop", "paste"])
def test_an_image_is_dropped_or_pasted_and_boxed(visit, site, how):
    page = visit(site)
    expect(page.get_by_text("What are you looking for?")).to_be_visible()
    page.evaluate(
        """([how, data]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))], "a.png"));
            const [Kind, key] = how === "drop" ? [DragEvent, "dataTransfer"] : [ClipboardEvent, "clipboardData"];
            document.body.dispatchEvent(new Kind(how, { [key]: transfer, bubbles: true, cancelable: true }));
        }""",
        [how, base64.b64encode(encoded(photo("astronaut"))).decode()],
    )
    drag(page, (0.75, 0.9), (0.25, 0.1))
    asked = searched(page, lambda: press(page, "Search"))
    assert asked["examples"][0]["box"] == pytest.approx([100, 40, 200, 320], abs=2)
    assert names(page)[0] == "astronaut.png"


def test_all_of_it_by_keyboard(visit, site):
    page = visit(site)
    choose_files(page, "Choose an image", image_file("bike.png", photo("motorcycle_left")))
    page.get_by_role("application").focus()
    for key in ["ArrowLeft"] * 10 + ["ArrowUp"] * 8 + ["Enter"] + ["ArrowRight"] * 20 + ["ArrowDown"] * 15 + ["Enter"]:
        page.keyboard.press(key)
    asked = searched(page, lambda: deed(page.get_by_role("dialog"), "Search").press("Enter"))
    assert asked["examples"][0]["box"] == [100, 55, 201, 151]
    first = names(page)
    deed(page, "Export").press("Tab")
    expect(cards(page).first.locator(".open")).to_be_focused()
    for key in ("r", "n", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("2 of ")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Escape")
    expect(cards(page).nth(2).locator(".open")).to_be_focused()
    searched(page, lambda: page.keyboard.press("f"))
    assert names(page)[0] == first[0] and first[1] not in names(page)
    expect(cards(page).nth(1).locator(".open")).to_be_focused()


def test_a_hit_shows_its_matches_and_becomes_an_example(visit, site):
    page = visit(site)
    search_for(page, site, photo("motorcycle_left")).filter(has_text="motor bike.jpg").locator(".open").click()
    expect(page.get_by_text("confirmed by geometry")).to_be_visible()
    assert page.locator(".match line").count() > 20
    check_accessibility(page)
    asked = searched(page, lambda: deed(page.get_by_role("dialog"), "Use as example").click())
    assert len(asked["examples"]) == 2 and asked["examples"][1]["box"]
    expect(page.get_by_role("button", name=re.compile("Remove example"))).to_have_count(2)
    assert len(searched(page, lambda: press(page, "Remove example 1"))["examples"]) == 1


def test_modes_side_by_side_and_filters(visit, site):
    page = visit(site, refused=[400])
    search_for(page, site, photo("camera"))
    page.get_by_label("Side by side with").select_option("sift")  # which answers with a job
    for mode in ("Hybrid", "Exhaustive SIFT"):
        expect(page.get_by_role("list", name=f"Hits by {mode}").locator(".card").first).to_contain_text("camera.png")
    searched(page, lambda: page.get_by_label("Side by side with").select_option(""))
    page.get_by_text("Filters").click()
    searched(page, lambda: page.get_by_label("Kind").select_option("video"))
    assert set(names(page)) == {"three.mp4", "old.avi", "late.mkv"}
    page.get_by_label("From").fill("2030-01-01")
    expect(page.get_by_role("heading", name="No hits")).to_be_visible()
    page.get_by_label("Until").fill("2020-01-01")
    expect(page.get_by_role("alert")).to_contain_text("no date is both since 2030-01-01 and until 2020-01-01")


def test_a_video_hit_plays_from_its_shot(visit, site):
    page = visit(site)
    hit = search_for(page, site, pan("hubble_deep_field", 20)[10]).first
    expect(hit.locator(".tag.time")).to_have_text(re.compile(r"0:0[45]\.\d"))
    hit.locator(".open").click()
    page.wait_for_function("() => document.querySelector('video')?.played.length")
    assert page.locator("video").evaluate("(video) => video.played.start(0)") == pytest.approx(4.0, abs=0.11)
    marks = page.get_by_role("group", name="Hits in this video").get_by_role("button")
    expect(marks).to_have_count(3)
    check_accessibility(page)
    marks.and_(page.get_by_label(re.compile(r"Hit at 0:0[23]"))).click()
    page.wait_for_function("() => document.querySelector('video')?.played.length")
    assert page.locator("video").evaluate("(video) => video.played.start(0)") == pytest.approx(2.0, abs=0.11)
    press(page, "Matches")
    expect(page.get_by_role("img", name="three.mp4, beside the example")).to_be_visible()


def test_a_video_whose_clock_starts_late_plays_from_its_shot(visit, site):
    page = visit(site)
    search_for(page, site, pan("text", 10)[5]).first.locator(".open").click()
    page.wait_for_function("() => document.querySelector('video')?.played.length")
    assert page.locator("video").evaluate("(video) => video.played.start(0)") == pytest.approx(11.0, abs=0.11)
    expect(page.locator(".player .clock")).to_have_text(re.compile(r"0:0[12]\.\d / 0:02\.0"))


def test_a_codec_that_the_browser_lacks_gives_stills(visit, site):
    page = visit(site)
    search_for(page, site, pan("retina", 15)[5]).first.locator(".open").click()
    expect(page.get_by_text("shown as stills")).to_be_visible()
    still = page.get_by_alt_text("Still from the video")
    expect(still).to_have_attribute("src", re.compile(r"-(1[5-9]|2\d)\d\d\?"))
    page.get_by_label("Time", exact=True).fill("0.3")
    expect(still).to_have_js_property("naturalWidth", 320)


def test_a_video_is_stopped_on_any_frame(visit, site):
    page = visit(f"{site}/#/collection")
    page.get_by_label("Find by name").fill("THREE")
    expect(page.locator(".card")).to_have_count(1)
    press(page, "Open three.mp4")
    expect(page.locator(".strip .tile")).to_have_count(3)
    page.get_by_label("Time", exact=True).fill("0.73")
    expect(page.locator("video")).to_have_css("opacity", "1")
    expect(page.locator("video")).to_have_js_property("seeking", False)
    check_accessibility(page)
    press(page, "Use this frame")
    searched(page, lambda: press(page, "Search"))
    assert re.fullmatch(r"\w{24}-7(00|30|31)", in_address(page, "examples")[0]["image"])
    expect(cards(page).first.locator(".tag.time")).to_have_text(re.compile(r"0:0[01]\.\d"))


def test_markup_and_formulas_stay_text(visit, site):
    page = visit(site, user="<u>eve</u>")
    hit = search_for(page, site, photo("rocket")).first
    expect(hit.locator("b")).to_have_text(MARKUP_NAME)
    press(page, "Keep as topic")
    page.get_by_label("Name", exact=True).fill("<s>@sum")
    page.get_by_label("Description").fill(MARKUP)
    press(page, "Create")
    expect(page.locator(".about")).to_have_text(MARKUP)
    deed(cards(page).first, "Relevant").click()
    deed(hit, "Save").click()
    expect(page.get_by_role("button", name=f"Open saved {MARKUP_NAME}")).to_be_visible()
    press(page, "Export")
    work = page.get_by_role("region", name="judged and saved")
    [row] = csv.DictReader(io.StringIO(downloaded(page, work.get_by_role("button", name="CSV")).read_text("utf-8-sig")))
    assert (row["path"], row["description"], row["relevant_by"]) == (f"'{MARKUP_NAME}", f"'{MARKUP}", "<u>eve</u>")
    report = downloaded(page, work.get_by_role("button", name="HTML report")).read_text()

    page.goto(f"{site}/#/topics")
    expect(page.get_by_role("row").filter(has_text="<s>@sum")).to_contain_text(MARKUP)
    check_accessibility(page)
    assert page.locator("#injected, s, u").count() == 0
    page.goto("about:blank")
    page.set_content(report)
    expect(page.locator(".description")).to_have_text(MARKUP)
    expect(page.locator("li")).to_contain_text(MARKUP_NAME)
    assert page.locator("#injected, s, u, script").count() == 0
    assert page.locator("img").evaluate_all("(images) => images.map((image) => image.naturalWidth > 0)") == [True] * 2


def test_two_people_work_in_one_topic(visit, site):
    ann = visit(f"{site}/#/topics")
    press(ann, "Import")
    table = b"topic;image;x;y;width;height;category\nman;q/man.png;0;0;300;300;person\n"
    ann.get_by_label("Table or test set").set_input_files(
        {"name": "topics.csv", "mimeType": "text/csv", "buffer": table}
    )
    ann.get_by_label("The images and masks").set_input_files(image_file("man.png", photo("camera")))
    press(ann, "Import")
    ann.get_by_role("link", name="man", exact=True).click()
    assert names(ann)[0] == "camera.png"
    bob = visit(ann.url, user="bob")
    deed(cards(ann).first, "Relevant").click()
    deed(cards(bob).first, "Not relevant").click()
    expect(cards(ann).first.locator(".others")).to_have_text("bob ✗")
    expect(cards(bob).first.locator(".others")).to_have_text("ann ✓")

    press(ann, "Start")
    expect(ann.get_by_role("timer")).not_to_have_text("15:00")
    press(ann, "Pause")
    expect(deed(ann, "Resume")).to_be_visible()
    left = ann.get_by_role("timer").inner_text()
    ann.reload()
    expect(ann.get_by_role("timer")).to_have_text(left)
    expect(deed(cards(ann).first, "Relevant")).to_have_attribute("aria-pressed", "true")
    expect(bob.get_by_role("timer")).to_have_text("15:00")
    check_accessibility(ann)


def test_what_cannot_be_opened_says_why(visit, site):
    page = visit(site, refused=[400, 404])
    choose_files(page, "Choose an image", {"name": "notes.png", "mimeType": "image/png", "buffer": b"words"})
    expect(page.get_by_role("alert")).to_contain_text("notes.png: ")
    for parameters, cause in (("examples=[{", "cut short"), ("topic=gone", "there is no topic")):
        page.goto(f"{site}/#/search?{parameters}")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    press(page, "Start a new search")
    expect(page.get_by_text("What are you looking for?")).to_be_visible()


def test_the_page_draws_a_mask_as_the_server_encodes_it(visit, site):
    page = visit(site)
    draw = """async (rle) => {
        const canvas = document.createElement("canvas");
        (await import("/static/parts/mask.js")).drawMask(canvas, rle);
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.filter((_, place) => place % 4 === 3).map((alpha) => alpha > 0).join("");
    }"""

    @given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)), st.integers(1, 30))
    def check(pattern, scale):
        mask = np.kron(pattern, np.ones((scale, scale), bool))
        assert page.evaluate(draw, encode_rle(mask)) == "".join(map(str, mask.ravel().astype(int)))

    check()
