"""The main path once more, in Firefox."""

from tests.page.firefox import firefox


def test_marking_searching_judging_playing_and_cutting(site, closed_port, tmp_path):
    with firefox(tmp_path, closed_port) as browser:
        browser.call("Navigate", url=f"{site}/#/collection?contains=three")
        browser.type("[aria-label='Your name']", "fay")
        browser.click("[aria-label='Open three.mp4']")
        browser.find("video[style*='opacity: 1']")
        browser.click("button", "Use this frame")
        browser.point("[role=application]", (-300, -200), (300, 200))
        browser.click("dialog button", "Search")
        browser.find(".hits .card:first-child", "three.mp4")
        assert browser.until("document.querySelector('.card .outline').offsetWidth") > 50
        browser.click(".card:first-child [aria-label=Relevant]")
        browser.call("Refresh")
        browser.click("button", "Keep as topic")
        browser.type("dialog [name=name]", "in Firefox")
        browser.click("dialog button", "Create")
        browser.find("[role=timer]", "15:00")

        browser.click(".card:first-child[data-verdict=true] .open")
        browser.until("document.querySelector('video')?.played.length")
        browser.type("[aria-label='Next hit']", " ")
        browser.until("document.querySelector('video').paused")
        browser.find("dialog .head", "1 of ")
        browser.click("button", "Mark in this frame")
        browser.click("button", "Clicks")
        browser.point("[role=application]", (0, 0))
        browser.point("[role=application]", (-300, -200), button=2)
        browser.find("[role=status]", "2 clicks")
        assert browser.until("document.querySelectorAll('.stage .dot.off, .stage canvas:not([hidden])').length") == 2
