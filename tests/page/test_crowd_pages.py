import json
from datetime import timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from scripts.browser import drag, press, spot
from search_api.crowds.traces import read_campaign
from search_api.values.regions import read_mask
from search_api.workbench import games
from tests.helpers import photo
from tests.page.steps import (
    MARKUP,
    PHONE,
    WRITE,
    api,
    check_accessibility,
    choose_files,
    downloaded,
    fits_the_screen,
    image_file,
    sign_in,
    uploaded,
)

ALPHA = "(canvas, [x, y]) => canvas.getContext('2d').getImageData(x, y, 1, 1).data[3]"
ALPHAS = """(canvas) => [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data]
    .filter((_, place) => place % 4 === 3)"""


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
    seen = np.array(canvas.evaluate(ALPHAS)).reshape(photo("coffee").shape[:2]) > 0
    page.reload()
    expect(page.get_by_text("2 clicks")).to_be_visible()
    press(page, "Done")

    expect(page.get_by_role("heading", level=1)).to_have_text("Click’n’Cut (1/2)")
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text(MARKUP)
    page.get_by_role("application").press("Enter")
    press(page, "Done")
    expect(page.get_by_text("All tasks are done")).to_be_visible()
    page.reload()
    press(page, "Done: The cup")
    expect(page.get_by_text("2 clicks")).to_be_visible()
    page.get_by_role("link", name="Click’n’Cut").click()
    traces = downloaded(page, page.get_by_role("button", name="Traces"))
    cup, other = read_campaign([traces]).traces
    assert (cup.worker, cup.object, other.object) == ("ann", "The cup", MARKUP)
    assert [click.click() for click in cup.clicks] == [
        pytest.approx(click, abs=1) for click in ((200, 26, True), (80, 160, False))
    ]
    assert [click.foreground for click in cup.clicks] == [True, False]
    resight("crowd", "fuse", traces, "-c", site_folder, "-o", tmp_path / "masks")
    first, second = sorted((tmp_path / "masks").glob("*.png"))
    assert first.name == "1-cup-the-cup.png" and second.name.startswith("2-cup-")
    assert np.array_equal(read_mask(first), seen)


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


def test_namesakes_work_by_a_link_on_their_phones_until_it_is_revoked(visit, site, guarded_site):
    organiser = visit(f"{guarded_site}/#/cut", user=None, permissions=["clipboard-read", "clipboard-write"])
    task = {"image": uploaded(organiser, site, photo("coffee"))["image"], "description": "The cup"}
    made = api(organiser, site, "/task-lists", user="ann", name="By link", tasks=[task])
    row = sign_in(organiser, WRITE).get_by_role("listitem").filter(has_text="By link")
    row.get_by_role("button", name="Copy link").click()
    expect(organiser.get_by_text("The link is copied.")).to_be_visible()
    link = organiser.evaluate("navigator.clipboard.readText()")

    for across in (0.2, 0.9):
        worker = visit(link, user="sam", refused=[403], **PHONE)
        expect(worker.get_by_role("navigation")).to_be_hidden()
        expect(worker.locator(".stage img")).to_have_js_property("naturalWidth", 400)
        fits_the_screen(worker, worker.get_by_role("application"))
        worker.touchscreen.tap(*spot(worker, 0.5, 0.1))
        press(worker, "Background")
        worker.touchscreen.tap(*spot(worker, across, 0.6))
        expect(worker.get_by_text("2 clicks")).to_be_visible()
        press(worker, "Done")
        expect(worker.get_by_text("All tasks are done")).to_be_visible()
    traces = api(organiser, site, f"/task-lists/{made['id']}/traces")["traces"]
    assert [trace["worker"] for trace in traces] == ["sam", "sam (2)"]
    assert [click["foreground"] for click in traces[1]["clicks"]] == [True, False]

    row.get_by_role("button", name="Revoke link").click()
    expect(organiser.get_by_text("The link is revoked.")).to_be_visible()
    worker.reload()
    expect(worker.get_by_role("alert")).to_contain_text("revoked")
    assert organiser.request.delete(f"{site}/api/task-lists/{made['id']}?user=ann").ok


def test_a_player_who_closes_the_tab_is_missed_and_can_return(visit, guarded_site, monkeypatch):
    master = sign_in(visit(f"{guarded_site}/#/seek", user=None), WRITE, "mia")
    press(master, "Random image")
    drag(master, (0.4, 0.2), (0.55, 0.4))
    press(master, "Hide it here")
    link = master.get_by_label("Send them this link").input_value()
    seeker = visit(link, user="sam", **PHONE)
    press(seeker, "Join as the seeker")
    expect(seeker.get_by_label("Object")).to_be_visible()
    fits_the_screen(seeker, seeker.get_by_role("application"))

    seeker.close()
    expect(master.get_by_text("sam is away. The game ends in")).to_be_visible()
    seeker = seeker.context.new_page()
    seeker.goto(link)
    expect(seeker.get_by_label("Object")).to_be_visible()
    expect(master.get_by_text("sam is away")).to_be_hidden()
    seeker.close()
    monkeypatch.setattr(games, "PATIENCE", timedelta(seconds=1))
    expect(master.get_by_role("heading", level=2)).to_have_text("A player has left.")
