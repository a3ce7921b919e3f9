"""What a user waits for, by HTTP and by command, on a kept collection.

    python -m benchmarks.latency DATA [--sets landmarks] [--engine URL]

Searches are medians over ten topics, each asked for the first time, with the image already uploaded. Commands are
whole processes, the best of two.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.common import (
    in_turns,
    indexed,
    milliseconds,
    options,
    print_markdown,
    resight,
    source,
    timed,
)
from indexer.media.photos import read_photo
from indexer.media.picture import jpeg, resized
from scripts.resight_server import Server, serving

LOAD_MODEL = "import torch, transformers; transformers.Dinov2Model.from_pretrained('facebook/dinov2-small')"


def over_http(server: Server, topics: Path) -> dict[str, str]:
    table = pd.read_csv(topics).iloc[:40:4]
    examples = [
        {"image": server.upload((topics.parent / row.image).read_bytes()), "box": None if pd.isna(row.x) else row[3:7]}
        for row in table.itertuples()
    ]
    large = server.upload(jpeg(resized(read_photo(topics.parent / table["image"].iloc[0]).pixels, (6000, 4000))))
    hits: dict[str, list[str]] = {}

    def ask(example: dict, **more: object) -> None:
        hits[example["image"]] = [hit["frame"] for hit in server.search({"examples": [example]} | more)]

    def refine(example: dict) -> None:
        ask(example, relevant=hits[example["image"]][:12], not_relevant=hits[example["image"]][12:20])

    jobs = {
        mode: lambda example, mode=mode: ask(example, mode=mode) for mode in ("bow", "cnn", "ebow", "sift", "hybrid")
    }
    jobs["a round of feedback, 20 judgements"] = refine
    jobs["1,000 hits"] = lambda example: ask(example, top=1000)
    jobs["with a filter"] = lambda example: ask(example, filter={"kind": "photo", "since": "1990-01-01"})
    results = {name: milliseconds(seconds) for name, seconds in in_turns(jobs, examples).items()}
    results["a 24-megapixel example"] = milliseconds([timed(ask, {"image": large}) for _ in range(3)])
    results["nine examples"] = milliseconds([timed(server.search, {"examples": examples[:9]})])
    for clients in (1, 2):
        with ThreadPoolExecutor(clients) as threads:
            results[f"searches a second, {clients} at a time"] = (
                f"{len(examples) / timed(lambda: list(threads.map(ask, examples))):.1f}"
            )
    return results


def main() -> None:
    parser = options(__doc__, ("landmarks",))
    parser.add_argument("--engine", default="embedded")
    parser.add_argument("--no-commands", action="store_true")
    given = parser.parse_args()
    for name in given.sets:
        collection, topics = indexed(given, name, given.engine), given.data / name / "topics.csv"
        started = time.perf_counter()
        with serving(collection) as server:
            results = {"`serve` until ready": f"{time.perf_counter() - started:.1f} s"} | over_http(server, topics)
        image = topics.parent / pd.read_csv(topics)["image"][0]
        commands = {
            "`status`": ["status"],
            "`search`": ["search", image],
            "`search --mode bow`": ["search", image, "--mode", "bow"],
            "`index`, nothing changed": ["index", source(given, name)],
            "`rebuild`": ["rebuild"],
        }
        for label, words in {} if given.no_commands else commands.items():
            results[label] = f"{min(timed(resight, *words, '-c', collection) for _ in range(2)):.1f} s"
        if not given.no_commands:
            loading = min(
                timed(lambda: subprocess.run([sys.executable, "-c", LOAD_MODEL], capture_output=True)) for _ in range(2)
            )
            results["for scale: loading the network with transformers"] = f"{loading:.1f} s"
        print_markdown([name, given.engine], list(results.items()))


if __name__ == "__main__":
    main()
