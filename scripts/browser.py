"""The system's Chromium under Playwright, and the gestures that tests, benchmarks and screenshots share."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium() -> Iterator[Browser]:
    """Headless, and without its calls home."""
    if not (program := os.environ.get("RESIGHT_TEST_BROWSER") or shutil.which("chromium")):
        raise RuntimeError("put chromium on PATH, or name it in RESIGHT_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


def press(page: Page, name: str) -> None:
    """Click the last button of this name, which is a dialog's if one is open."""
    page.get_by_role("button", name=name, exact=True).last.click()


def spot(page: Page, across: float, down: float) -> tuple[float, float]:
    """Where on screen a point of the image that is being marked lies. It is given in shares of the image's sides."""
    surface = page.get_by_role("application")
    surface.scroll_into_view_if_needed()
    area = surface.bounding_box()
    assert area
    return area["x"] + across * area["width"], area["y"] + down * area["height"]


def drag(page: Page, start: tuple[float, float], end: tuple[float, float]) -> None:
    """Draw a box between two such points."""
    page.mouse.move(*spot(page, *start))
    page.mouse.down()
    page.mouse.move(*spot(page, *end), steps=3)
    page.mouse.up()
