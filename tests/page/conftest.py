import pytest
from playwright.sync_api import expect

from scripts.browser import chromium
from search_api.http.access import Access
from tests.helpers import film, pan, photo, save
from tests.page.servers import serving
from tests.page.steps import MARKUP_NAME, READ, WRITE

PATIENCE = 120_000  # milliseconds; only a failing test waits this long


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def site_folder(resight, copy_collection, tmp_path_factory):
    """The usual collection, and: an awkward name, a codec that browsers lack, a late clock and a broken file."""
    folder, odd = copy_collection(), tmp_path_factory.mktemp("more") / "odd"
    save(odd / MARKUP_NAME, photo("rocket"))
    film(odd / "old.avi", pan("gravel", 15) + pan("retina", 15), codec="mpeg4")
    film(odd / "late.mkv", pan("grass", 10) + pan("text", 10), times=range(10_000, 12_000, 100))
    (odd / "<i>broken.jpg").write_bytes(b"\xff\xd8\xff no picture")
    resight("index", odd, "-c", folder, status=3)
    return folder


@pytest.fixture(scope="session")
def site(site_folder):
    with serving(site_folder) as address:
        yield address


@pytest.fixture(scope="session")
def guarded_site(site_folder):
    """A second server on the same collection, which asks for tokens."""
    with serving(site_folder, Access((READ,), (WRITE,))) as address:
        yield address


@pytest.fixture
def visit(browser):
    """Opens an address in a browser of its own. Any console error, or request to another server, fails the test.

    `refused` names the HTTP statuses that the test provokes, since Chromium logs each as an error.
    `options` are the browser's.
    """
    contexts, faults = [], []

    def open_page(address, user="ann", refused=(), **options):
        contexts.append(context := browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options))
        context.set_default_timeout(PATIENCE)
        page, origin = context.new_page(), address.partition("/#")[0]

        def note(message):
            if message.type == "error" and not any(f"status of {status}" in message.text for status in refused):
                faults.append(f"{message.text} at {message.location['url']}")

        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda sent: sent.url.startswith((origin, "blob:", "data:")) or faults.append(sent.url))
        page.goto(address)
        if user:
            page.get_by_label("Your name").fill(user)
            page.get_by_label("Your name").blur()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
