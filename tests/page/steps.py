"""What a user does in the page."""

import json
from urllib.parse import parse_qs, urlencode

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from scripts.browser import press
from tests.helpers import encoded

READ, WRITE = "r" * 16, "w" * 16
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
MARKUP_NAME = '=1+1 <img src=x onerror="console.error(1)">.png'
MARKUP = '=HYPERLINK("x") <script>console.error(2)</script><b id="injected">bold</b>'


def check_accessibility(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in serious] == []


def image_file(name, pixels):
    return {"name": name, "mimeType": "image/png", "buffer": encoded(pixels)}


def choose_files(page, button, *files):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files(files)


def uploaded(page, site, pixels):
    answer = page.request.post(f"{site}/api/images", multipart={"image": image_file("a.png", pixels)}).json()
    return {"image": answer["id"], "width": answer["width"], "height": answer["height"]}


def search_for(page, site, pixels, **more):
    page.goto(f"{site}/#/search?{urlencode({'examples': json.dumps([uploaded(page, site, pixels)]), **more})}")
    return cards(page)


def cards(page):
    """The hits, once no search is under way."""
    expect(page.locator(".hits .card").first).to_be_visible()
    expect(page.locator(".column[aria-busy]")).to_have_count(0)
    return page.locator(".hits .card")


def names(page):
    return cards(page).locator(".caption b").all_text_contents()


def searched(page, act):
    """The body of the search that `act` starts, once its hits show."""
    with page.expect_response("**/api/search") as answer:
        act()
    cards(page)
    return answer.value.request.post_data_json


def in_address(page, key):
    return json.loads(parse_qs(page.evaluate("location.hash").partition("?")[2])[key][0])


def deed(card, name):
    return card.get_by_role("button", name=name, exact=True)


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path()


def marked(card):
    """The judgement that a card shows."""
    return {"true": True, "false": False, "null": None}[card.get_attribute("data-verdict")]


def sign_in(page, token, user="ann"):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")
    page.get_by_label("Your name").fill(user)
    page.get_by_label("Your name").blur()
    return page


def keep_as_topic(page, name):
    press(page, "Keep as topic")
    page.get_by_label("Name", exact=True).fill(name)
    press(page, "Create")
    expect(page.get_by_role("timer")).to_be_visible()
    return cards(page)


def api(page, site, path, **body):
    """A call beside the page: POST if there is a body, and otherwise GET."""
    answer = page.request.fetch(f"{site}/api{path}", method="POST" if body else "GET", data=body or None)
    assert answer.ok, answer.text()
    return answer.json()


def rewrite_hits(page, rewrite):
    """Has `rewrite(hits, body)` change the answer to each search, where a test needs hits of an exact shape."""

    def handle(route):
        answer = route.fetch()
        route.fulfill(response=answer, json={"hits": rewrite(answer.json()["hits"], route.request.post_data_json)})

    page.route("**/api/search", handle)


def fits_the_screen(page, *parts):
    """Nothing scrolls sideways, and each part is there at a size that can be used."""
    width = page.viewport_size["width"]
    overflow = "(all) => all.filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => part.className)"
    assert page.locator("html, .view, .scroll, dialog, dialog > *").evaluate_all(overflow) == []
    for part in parts:
        area = part.bounding_box()
        assert area["width"] > width / 3 and area["height"] > 100 and 0 <= area["x"] <= width - area["width"] + 1
