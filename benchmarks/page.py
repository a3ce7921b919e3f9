"""Times the web page with 1,000 hits on screen, in headless Chromium.

python -m benchmarks.page DATA [--sets landmarks]
"""

import shutil
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import indexed, options, print_markdown
from scripts.browser import chromium
from scripts.resight_server import serving

PAINTED = "const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
SEARCH = """
    const grid = () => document.querySelector(".hits"), old = grid();
    performance.clearResourceTimings();
    [...document.querySelectorAll("button")].find((button) => button.textContent == "Search again").click();
    while (grid() === old) await painted();
    await painted();
    const first = performance.now();
    while (grid().querySelectorAll(".card").length < 1000) await painted();
    const answer = performance.getEntriesByType("resource").find((entry) => entry.name.endsWith("/api/search"));
    return [first - answer.responseEnd, performance.now() - answer.responseEnd];
"""
SCROLL = """
    const gaps = [], start = await new Promise(requestAnimationFrame);
    for (let last = start; last - start < 10000; last += gaps.at(-1)) {
        gaps.push((await new Promise(requestAnimationFrame)) - last);
        document.querySelector(".scroll").scrollTop = 2 * (last - start);
    }
    return gaps;
"""
JUDGE = """
    const card = document.querySelectorAll(".hits .card")[given];
    card.firstChild.focus();
    await new Promise((done) => setTimeout(done, 100));
    const start = performance.now();
    card.firstChild.dispatchEvent(new KeyboardEvent("keydown", { key: "r", bubbles: true }));
    await painted();
    const shown = performance.now() - start;
    if (card.dataset.verdict != "true") throw new Error("the judgement is not shown");
    while (document.querySelector(".toolbar").textContent.includes("Saving")) await new Promise(setTimeout);
    return [shown, performance.now() - start];
"""


def main() -> None:
    given = options(__doc__, ("landmarks",)).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(indexed(given, given.sets[0]), Path(scratch, "collection"))
        with serving(folder) as server, chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 880})

            def run(script: str, argument: int = 0) -> list[float]:
                return page.evaluate(f"async (given) => {{ {PAINTED} {script} }}", argument)

            def medians(script: str, arguments: range) -> str:
                columns = zip(*(run(script, argument) for argument in arguments), strict=True)
                return "; ".join(f"{median(column):.0f} ms" for column in columns)

            examples = [{"image": server.upload(min((given.data / given.sets[0] / "queries").iterdir()).read_bytes())}]
            topic = server.post("/api/topics", {"user": "ann", "name": "timed", "examples": examples})[1]["id"]
            page.goto(server.url)
            page.get_by_label("Your name").fill("ann")
            page.get_by_label("Your name").blur()
            page.goto(f"{server.url}/#/search?topic={topic}&top=1000")
            page.locator(".hits .card").nth(999).wait_for(state="attached")
            rows = [["from the search's answer to the first cards; to all 1,000", medians(SEARCH, range(5))]]
            gaps = run(SCROLL)
            rows.append(
                ["scrolling", f"{1000 / median(gaps):.0f} frames a second; the longest took {max(gaps):.0f} ms"]
            )
            rows.append(["from a key press to the judgement shown; to it stored", medians(JUDGE, range(20))])
            hits = [{"frame": hit["frame"]} for hit in server.search({"examples": examples, "top": 1000})]
            server.post(f"/api/topics/{topic}/judgements", {"user": "bob", "relevant": False, "hits": hits})
            rows.append(["the same, once the topic has 1,000 judgements", medians(JUDGE, range(20, 40))])
    print_markdown(["", ""], rows)


if __name__ == "__main__":
    main()
