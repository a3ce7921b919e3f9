import os
import zipfile

from playwright.sync_api import expect

from indexer.progress import SILENT
from indexer.store.activity import announced
from indexer.store.collection import Collection
from scripts.browser import press
from tests.helpers import film, pan, photo, save
from tests.page.servers import serving
from tests.page.steps import (
    MARKUP_NAME,
    READ,
    api,
    cards,
    check_accessibility,
    choose_files,
    downloaded,
    image_file,
    names,
    search_for,
    uploaded,
)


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
    page.locator("summary", has_text="skipped").click()
    expect(page.get_by_role("cell").first).to_have_text("odd/<i>broken.jpg")
    expect(page.locator(".card b").filter(has_text="onerror")).to_have_text(MARKUP_NAME)
    with announced(Collection(site_folder), SILENT) as progress:
        progress.stage("Indexing", 8)
        progress.advance(2)
        expect(page.get_by_role("main").locator(".progress")).to_have_text("Indexing25 %")
        check_accessibility(page)


def test_a_reader_signs_in_and_is_offered_only_what_they_may_do(visit, site, guarded_site):
    page = visit(guarded_site, user=None, refused=[403])
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("this server does not know that token")
    check_accessibility(page)
    page.get_by_label("Token").fill(READ)
    press(page, "Sign in")
    expect(page.get_by_text("Read only")).to_be_visible()
    expect(search_for(page, guarded_site, photo("coins")).first.locator("img")).to_have_js_property("complete", True)
    assert page.evaluate("document.cookie") == ""

    def offered():
        labels = "(all) => all.map((button) => button.ariaLabel ?? button.textContent)"
        return {label.split()[0] for label in page.locator("main button").evaluate_all(labels)}

    assert "Relevant" in offered() and "Keep" not in offered()
    example = {"image": uploaded(page, site, photo("coins"))["image"]}
    topic = api(page, site, "/topics", user="ann", name="read only", examples=[example])
    page.goto(f"{guarded_site}/#/search?topic={topic['id']}")
    expect(page.get_by_label("Topic", exact=True)).to_have_value(topic["id"])
    cards(page)
    assert not offered() & {"Relevant", "Save", "Use", "Edit", "Start", "Upload", "Remove", "Mark"}
    for view, shown, buttons in [
        ("topics", "read only", {"Export"}),
        ("collection", "coins.png", {"Open", "Previous", "Next"}),
        ("cut", "Cut objects out", {"Traces"}),
        ("seek", "ask a game’s master", {"Traces"}),
    ]:
        page.goto(f"{guarded_site}/#/{view}")
        expect(page.get_by_text(shown).and_(page.locator("a, b, p"))).to_be_visible()
        assert offered() <= buttons
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []


def drop(page, *paths):
    """Files and folders from the disk, as the desktop drops them."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})


def test_a_dropped_folder_is_added_and_each_refusal_is_named_once(visit, tmp_path):
    long_name = f"{'a long name, ' * 8}end.png"
    os.utime(save(tmp_path / "trip" / "day 1" / long_name, photo("coins", (96, 64))), (0, 1_000_000_000))
    for name, content in {"a.svg": b"<svg/>", "b.pdf": b"%PDF-1.4", "c.jpg": b"\xff\xd8\xff", ".DS_Store": b""}.items():
        (tmp_path / "trip" / name).write_bytes(content)
    with (tmp_path / "huge.mp4").open("wb") as huge:
        huge.truncate(101 << 20)
    with serving(Collection.create(tmp_path / "new").folder) as address:
        page = visit(f"{address}/#/collection")
        expect(page.get_by_text("The collection is empty")).to_be_visible()
        drop(page, tmp_path / "huge.mp4", tmp_path / "trip")
        refusals = page.get_by_role("dialog", name="Added 1 of 5 files").locator("b")
        expect(refusals).to_have_count(4)
        assert sorted(refusals.all_inner_texts()) == ["huge.mp4", "trip/a.svg", "trip/b.pdf", "trip/c.jpg"]
        assert str(tmp_path) not in page.get_by_role("dialog").inner_text()
        press(page, "OK")
        expect(page.get_by_role("button", name=f"Open trip/day 1/{long_name}")).to_be_visible()
        expect(page.locator(".card")).to_contain_text("2001-09-09")
        choose_files(page, "Add files", image_file("next.png", photo("coffee", (96, 64))))
        expect(page.get_by_text("Added 1 file.")).to_be_visible()
        expect(page.get_by_role("link", name="skipped")).to_have_count(0)
        page.close()


def test_a_removed_file_spoils_only_itself(visit, copy_collection):
    with serving(copy_collection()) as address:
        page = visit(f"{address}/#/collection")
        frames = {file["path"]: file["frame"] for file in api(page, address, "/files")["files"]}
        examples = [{"image": frames[path]} for path in ("things/coffee.png", "things/coins.png")]
        topic = api(page, address, "/topics", user="ann", name="things", examples=examples)
        tasks = [example | {"description": f"Thing {number}"} for number, example in enumerate(examples, 1)]
        listed = api(page, address, "/task-lists", user="ann", name="cuts", tasks=tasks)
        press(page, "Remove things/coffee.png")
        expect(page.get_by_role("alert")).to_contain_text("the topic “things”, and a task of the list “cuts”")
        press(page, "Remove")
        expect(page.get_by_role("button", name="Open things/coffee.png")).to_have_count(0)

        page.goto(f"{address}/#/search?topic={topic['id']}")
        assert names(page)[0] == "coins.png"
        expect(page.get_by_text("Example 1 is left out: its file has left the collection.")).to_be_visible()
        press(page, "Export")
        with zipfile.ZipFile(downloaded(page, page.get_by_role("button", name="Test set"))) as bundle:
            assert len([name for name in bundle.namelist() if name.startswith("images/")]) == 1
        expect(page.get_by_role("dialog", name="The file is not complete")).to_contain_text("Example 1 of “things”")
        page.route("**/api/segment/prepare", lambda route: route.fulfill(json={}))
        page.goto(f"{address}/#/cut/{listed['id']}")
        expect(page.get_by_role("heading", level=2)).to_have_text("Thing 2")
        expect(page.get_by_role("button", name="Thing 1 (its image is gone)")).to_be_disabled()
        page.close()


def test_a_missing_original_is_not_blamed_on_the_browser(visit, resight, tmp_path):
    clip = film(tmp_path / "source" / "clip.mp4", pan("gravel", 5))
    resight("index", clip.parent, "-c", tmp_path / "collection")
    clip.unlink()
    with serving(tmp_path / "collection") as address:
        page = visit(address, refused=[503])
        search_for(page, address, pan("gravel", 5)[0]).first.locator(".open").click()
        expect(page.get_by_text("Only thumbnails can be shown: clip.mp4 is gone")).to_be_visible()
        expect(page.get_by_alt_text("Still from the video")).not_to_have_js_property("naturalWidth", 0)
        press(page, "Matches")
        expect(page.get_by_text("Only the thumbnail can be shown: clip.mp4 is gone")).to_be_visible()
        page.close()
