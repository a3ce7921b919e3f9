"""The page as it is deployed: on several servers, on Elasticsearch, and behind a proxy that ends TLS."""

import os

from playwright.sync_api import expect

from scripts import resight_server
from scripts.browser import press
from tests.helpers import pan, photo
from tests.page.servers import serving, tls_proxy
from tests.page.steps import (
    WRITE,
    cards,
    choose_files,
    deed,
    downloaded,
    image_file,
    keep_as_topic,
    names,
    search_for,
    searched,
    sign_in,
)


def test_two_servers_share_a_collection_and_one_is_behind_tls(visit, copy_collection, tmp_path):
    """The one behind the proxy is a real `resight serve`, in a process of its own."""
    folder, environment = copy_collection(), os.environ | {"RESIGHT_WRITE_TOKENS": WRITE}
    with (
        serving(folder) as plain,
        resight_server.serving(folder, env=environment) as upstream,
        tls_proxy(upstream.port, tmp_path) as secure,
    ):
        ann = sign_in(visit(secure, user=None, ignore_https_errors=True), WRITE)
        assert [(cookie["secure"], cookie["httpOnly"]) for cookie in ann.context.cookies()] == [(True, True)]
        choose_files(ann, "Choose an image", image_file("page.png", pan("page", 20)[5]))
        searched(ann, lambda: press(ann, "Search"))
        keep_as_topic(ann, "page")
        bob = visit(ann.url.replace(secure, plain), user="bob")
        deed(cards(ann).first, "Relevant").click()
        deed(cards(bob).first, "Not relevant").click()
        expect(cards(ann).first.locator(".others")).to_have_text("bob ✗")
        expect(cards(bob).first.locator(".others")).to_have_text("ann ✓")
        cards(ann).first.locator(".open").click()
        ann.wait_for_function("() => document.querySelector('video')?.played.length")
        press(ann, "Close")

        bob.get_by_role("link", name="Collection").click()
        choose_files(bob, "Add files", image_file("added.png", pan("page", 20)[5]))
        expect(bob.get_by_text("Added 1 file.")).to_be_visible()
        searched(ann, lambda: press(ann, "Search again"))
        assert "added.png" in names(ann)[:2]
        press(ann, "Export")
        assert (
            downloaded(ann, ann.get_by_role("button", name="Judgements TREC")).read_text().startswith("page 0 films/")
        )
        ann.close()
        bob.close()


def test_the_page_on_elasticsearch(visit, copy_collection, elasticsearch):
    with serving(copy_collection(elasticsearch)) as address:
        page = visit(f"{address}/#/collection")
        choose_files(page, "Add files", image_file("rocket.png", photo("rocket")))
        expect(page.get_by_text("Added 1 file.")).to_be_visible()
        hits = search_for(page, address, photo("rocket"), kind="photo")
        first = names(page)
        assert first[0] == "rocket.png" and "three.mp4" not in first
        deed(hits.nth(1), "Not relevant").click()
        deed(hits.nth(3), "Relevant").click()
        searched(page, lambda: press(page, "Refine"))
        assert names(page)[0] == first[3] and first[1] not in names(page)
        page.get_by_role("link", name="Collection").click()
        press(page, "Remove rocket.png")
        press(page, "Remove")
        expect(page.get_by_role("button", name="Open rocket.png")).to_have_count(0)
        searched(page, page.go_back)
        assert "rocket.png" not in names(page)
        page.close()
