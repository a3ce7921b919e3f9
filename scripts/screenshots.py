"""Takes the screenshots in docs/images, of the real page in Chromium: `python -m scripts.screenshots`.

The collection is made here, from photographs that scikit-image ships and documents as CC0 or public domain: astronaut
(NASA), rocket (SpaceX), chelsea (Stefan van der Walt), coffee (Rachel Michetti), camera (Lav Varshney),
hubble_deep_field (NASA), and brick, grass and gravel (CC0Textures).
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import Page, expect

from scripts.browser import chromium, drag, press, spot
from scripts.resight_server import serving
from tests.helpers import NAMES, film, photo, save

IMAGES = Path(__file__).parent.parent / "docs" / "images"
POSTERS = {"astronaut": (512, 512), "rocket": (640, 427), "chelsea": (451, 300), "coffee": (600, 400)}
WALLS = ("brick", "grass", "gravel", "hubble_deep_field", "rocket", "coffee", "chelsea", "camera")
SCENE = (800, 600)


def _scene(wall: str, poster: str, random: np.random.Generator, shift: int = 0) -> np.ndarray:
    """The poster on the wall, at a random place and slant."""
    (width, height), scene = POSTERS[poster], photo(wall, SCENE).copy()
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-20, 20), random.uniform(0.45, 0.8))[:, :2]
    placed = (corners - corners.mean(0)) @ turn + random.normal(0, 14, (4, 2)) + random.uniform((250, 230), (550, 370))
    warp = cv2.getPerspectiveTransform(corners, (placed + np.array([shift, 0])).astype(np.float32))
    return cv2.warpPerspective(photo(poster, (width, height)), warp, SCENE, scene, borderMode=cv2.BORDER_TRANSPARENT)


def make_collection(root: Path) -> Path:
    """Posters on walls, as photographs and as a film, indexed."""
    random, media = np.random.default_rng(1), root / "archive"
    pairs = [(wall, poster) for poster in POSTERS for wall in WALLS[: 8 if poster == "astronaut" else 4]]
    for number, (wall, poster) in enumerate(pairs, 1):
        save(media / "posters" / f"poster-{number:02}.jpg", _scene(wall, poster, random), quality=90)
    shots = [("gravel", "coffee"), ("rocket", "astronaut"), ("grass", "chelsea"), ("brick", "astronaut")]
    frames = [_scene(*shot, np.random.default_rng(n), 2 * step) for n, shot in enumerate(shots) for step in range(20)]
    film(media / "gallery-tour.mp4", frames)
    subprocess.run([sys.executable, "-m", "cli", "index", media, "-c", root / "collection"], check=True)
    return root / "collection"


def _shoot(page: Page, name: str) -> None:
    page.wait_for_load_state("networkidle")
    page.wait_for_function("() => [...document.images].every((image) => image.complete || !image.checkVisibility())")
    page.screenshot(path=IMAGES / f"page-{name}.jpg", quality=78, animations="disabled")


def _stop_on_the_object(page: Page) -> None:
    """At the moment of the timeline's current mark."""
    page.wait_for_function("() => document.querySelector('video')?.played.length")
    page.locator("video").evaluate("(video) => video.pause()")
    label = page.locator(".mark[aria-current=true]").get_attribute("aria-label") or ""
    page.get_by_label("Time", exact=True).fill(f"{float(label.rpartition(':')[2]):g}")
    expect(page.locator("video")).to_have_js_property("seeking", False)
    expect(page.locator(".player .outline").first).to_be_visible()


def shoot_search(page: Page) -> None:
    """A topic's hits, the matches of one, a video, and every appearance."""
    with page.expect_file_chooser() as chooser:
        press(page, "Choose an image")
    chooser.value.set_files(NAMES["astronaut"])
    drag(page, (0.04, 0.03), (0.72, 0.98))
    press(page, "Search")
    expect(page.locator(".hits")).to_be_visible()  # the first search also loads the network
    press(page, "Keep as topic")
    page.get_by_label("Name", exact=True).fill("astronaut-portrait")
    page.get_by_label("Description").fill("The portrait in the orange flight suit, wherever it hangs.")
    page.get_by_label("Category").fill("object")
    press(page, "Create")
    press(page, "Start")
    cards = page.locator(".hits .card")
    for place, deed in ((0, "Relevant"), (1, "Relevant"), (1, "Save"), (2, "Save"), (11, "Not relevant")):
        (control := cards.nth(place).get_by_role("button", name=deed, exact=True)).click()
        expect(control).to_have_attribute("aria-pressed", "true")
    page.locator(".scroll").evaluate("(list) => list.scrollTo(0, 0)")
    _shoot(page, "search")
    page.emulate_media(color_scheme="dark")
    cards.filter(has_text="poster-05").locator(".open").click()
    expect(page.get_by_text("confirmed by geometry")).to_be_visible()
    _shoot(page, "matches")
    page.keyboard.press("Escape")
    cards.filter(has_text="gallery-tour").first.locator(".open").click()
    _stop_on_the_object(page)
    _shoot(page, "video")
    page.keyboard.press("Escape")
    page.emulate_media(color_scheme="light")
    press(page, "Find every appearance")
    expect(page.get_by_role("button", name="Download")).to_be_enabled()
    page.get_by_role("list", name="Appearances").get_by_role("button", name="gallery-tour").first.click()
    _stop_on_the_object(page)
    _shoot(page, "appearances")


def shoot_cutting(page: Page, address: str) -> None:
    """A Click'n'Cut task."""
    tasks = []
    for name, what in (("coffee", "cup"), ("chelsea", "cat"), ("rocket", "rocket")):
        file = {"name": name, "mimeType": "image/png", "buffer": NAMES[name].read_bytes()}
        image = page.request.post(f"{address}/api/images", multipart={"image": file}).json()["id"]  # type: ignore[dict-item]
        tasks.append({"image": image, "description": f"Extract the {what} from the image."})
    made = page.request.post(f"{address}/api/task-lists", data={"user": "ada", "name": "Samples", "tasks": tasks})
    page.goto(f"{address}/#/cut/{made.json()['id']}")
    page.mouse.click(*spot(page, 0.5, 0.1))
    page.mouse.click(*spot(page, 0.35, 0.64))
    page.mouse.click(*spot(page, 0.55, 0.56))
    page.mouse.click(*spot(page, 0.2, 0.6), button="right")
    expect(page.get_by_text("4 clicks")).to_be_visible()
    _shoot(page, "cut")


def main() -> None:
    expect.set_options(timeout=120_000)
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as root, serving(make_collection(Path(root))) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 880})
        page.goto(server.url)
        page.get_by_label("Your name").fill("ada")
        shoot_search(page)
        shoot_cutting(page, server.url)


if __name__ == "__main__":
    main()
