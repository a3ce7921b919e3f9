import json

import pytest
from playwright.sync_api import expect

from scripts.screenshots import drag, press, spot
from search_api.crowds.traces import read_campaign
from tests.helpers import photo
from tests.page.steps import MARKUP, check_accessibility, choose_files, downloaded, image_file

ALPHA = "(canvas, [x, y]) => canvas.getContext('2d').getImageData(x, y, 1, 1).data[3]"


def test_a_click_n_cut_list(visit, site, site_folder, resight, tmp_path):
    page = visit(f"{site}/#/cut")
    press(page, "New task list")
    page.get_by_label("Name", exact=True).fill("Breakfast")
    choose_files(page, "Upload images", *[image_file("cup.png", photo("coffee"))] * 2)
    page.get_by_label("What to cut out").nth(1).fill(MARKUP)
    page.get_by_label("What to cut out").nth(0).fill("The cup")
    check_accessibility(page)
    press(page, "Create")
    page.get_by_role("link", name="Breakfast").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Click’n’Cut (0/2)")
    expect(page.get_by_role("heading", level=2)).to_have_text("The cup")
    expect(page.get_by_role("button", name="Done", exact=True)).to_be_disabled()

    on, off, canvas = page.locator(".stage .dot.on"), page.locator(".stage .dot.off"), page.locator("canvas")
    page.mouse.click(*spot(page, 0.5, 0.1))
    page.mouse.click(*spot(page, 0.2, 0.6), button="right")
    expect(page.get_by_text("2 clicks")).to_be_visible()
    assert [canvas.evaluate(ALPHA, point) for point in ([200, 26], [80, 160])] == [255, 0]
    page.mouse.click(*spot(page, 0.2, 0.6))
    expect(off).to_have_count(0)
    press(page, "Undo")
    expect(off).to_have_count(1)
    press(page, "Clear")
    expect(on).to_have_count(0)
    expect(canvas).to_be_hidden()
    page.keyboard.press("Control+z")
    expect(page.get_by_text("2 clicks")).to_be_visible()
    page.get_by_label("Overlay").fill("80")
    expect(canvas).to_have_css("opacity", "0.8")
    check_accessibility(page)
    press(page, "Done")

    expect(page.get_by_role("heading", level=1)).to_have_text("Click’n’Cut (1/2)")
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text(MARKUP)
    page.get_by_role("application").press("Enter")
    press(page, "Done")
    page.get_by_role("link", name="All task lists").click()
    traces = downloaded(page, page.get_by_role("button", name="Traces"))
    cup, other = read_campaign([traces]).traces
    assert (cup.worker, cup.object, other.object) == ("ann", "The cup", MARKUP)
    assert [click.click() for click in cup.clicks] == [
        pytest.approx(click, abs=1) for click in ((200, 26, True), (80, 160, False))
    ]
    assert [click.foreground for click in cup.clicks] == [True, False]
    resight("crowd", "fuse", traces, "-c", site_folder, "-o", tmp_path / "masks")
    assert len(list((tmp_path / "masks").glob("*.png"))) == 2


def test_a_whole_game_of_ask_n_seek(visit, site, site_folder, resight):
    master, seeker = visit(f"{site}/#/seek", user="mia"), visit(f"{site}/#/seek", user="sam")
    seeker.evaluate("""() => {
        const original = fetch;
        window.heard = [];
        window.fetch = async (...parts) => {
            const response = await original(...parts);
            if (parts[0].startsWith("/api/games/")) heard.push(await response.clone().json());
            return response;
        };
    }""")
    choose_files(master, "Upload", image_file("cup.png", photo("coffee")))
    drag(master, (0.4, 0.2), (0.55, 0.4))
    press(master, "Hide it here")
    expect(master.get_by_text("Waiting for a seeker.")).to_be_visible()
    expect(seeker.get_by_text("mia’s game")).to_be_visible()
    check_accessibility(seeker)
    press(seeker, "Join")

    for name, clue, click in (("<b>spoon", "to the left of", (0.1, 0.5)), ("cup", "on", (0.47, 0.3))):
        seeker.get_by_label("Object").fill(name)
        seeker.keyboard.press("Enter")
        expect(master.get_by_role("heading", level=2)).to_contain_text(f"“{name}”")
        check_accessibility(master)
        master.reload()
        press(master, clue)
        expect(seeker.get_by_role("heading", level=2)).to_contain_text(f"It is {clue} “{name}”")
        seeker.mouse.click(*spot(seeker, *click))
    for page in (master, seeker):
        expect(page.get_by_role("heading", level=2)).to_have_text("Found! sam clicked inside the region in round 2.")
    check_accessibility(seeker)
    expect(master.locator(".selection")).to_be_visible()
    views = [answer.get("game", answer) for answer in seeker.evaluate("heard")]
    assert {view["region"] for view in views} == {None} and views[-1]["phase"] == "found"

    seeker.get_by_role("link", name="Play again").click()
    traces = downloaded(seeker, seeker.get_by_role("button", name="Traces"))
    clues = [(t.worker, t.object, clue.relation) for t in read_campaign([traces]).traces for clue in t.clues]
    assert clues == [("sam", "<b>spoon", "left"), ("sam", "cup", "on")]
    boxes = json.loads(resight("crowd", "boxes", traces, "-c", site_folder, "--json").stdout)["boxes"]
    assert boxes[0]["box"][0] == pytest.approx(40, abs=1)
