from playwright.sync_api import expect

from indexer.progress import SILENT
from indexer.store.activity import announced
from indexer.store.collection import Collection
from scripts.screenshots import press, serving
from search_api.http.access import Access
from tests.helpers import photo
from tests.page.steps import MARKUP_NAME, check_accessibility, choose_files, image_file, search_for

READ, WRITE = "r" * 16, "w" * 16


def test_an_empty_collection_is_filled_from_the_page(visit, tmp_path):
    with serving(Collection.create(tmp_path / "new").folder) as address:
        page = visit(address)
        expect(page.get_by_text("resight index FOLDER")).to_be_visible()
        check_accessibility(page)
        choose_files(page, "Add files", *(image_file(f"{name}.png", photo(name)) for name in ("coins", "coffee")))
        expect(page.get_by_text("Added 2 files.")).to_be_visible()
        expect(page.get_by_text("What are you looking for?")).to_be_visible()
        page.get_by_role("link", name="Collection").click()
        expect(page.locator(".card b")).to_have_text(["coffee.png", "coins.png"])
        press(page, "Remove coffee.png")
        press(page, "Remove")
        expect(page.locator(".card b")).to_have_text(["coins.png"])
        page.close()


def test_skipped_files_and_progress_are_shown(visit, site, site_folder):
    page = visit(site)
    page.get_by_role("link", name="1 file skipped").click()
    page.locator("summary").click()
    expect(page.get_by_role("cell").first).to_have_text("odd/<i>broken.jpg")
    expect(page.locator(".card b").filter(has_text="onerror")).to_have_text(MARKUP_NAME)
    with announced(Collection(site_folder), SILENT) as progress:
        progress.stage("Indexing", 8)
        progress.advance(2)
        expect(page.get_by_role("main").locator(".progress")).to_have_text("Indexing25 %")
        check_accessibility(page)


def test_signing_in_and_out(visit, site_folder):
    with serving(site_folder, Access((READ,), (WRITE,))) as address:
        page = visit(address, user=None, refused=[403])
        page.get_by_label("Token").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_have_text("this server does not know that token")
        check_accessibility(page)
        page.get_by_label("Token").fill(READ)
        press(page, "Sign in")
        expect(page.get_by_text("Read only")).to_be_visible()
        expect(search_for(page, address, photo("coins")).first.locator("img")).to_have_js_property("complete", True)
        assert page.evaluate("document.cookie") == ""
        page.goto(f"{address}/#/topics")
        page.get_by_label("Your name").fill("ann")
        press(page, "New topic")
        page.get_by_label("Name", exact=True).fill("refused")
        press(page, "Create")
        expect(page.get_by_role("alert")).to_have_text("this needs a write token")
        press(page, "Cancel")
        press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.context.cookies() == []
