"""What a filter on own metadata adds to a search over HTTP.

    python -m benchmarks.scale.metadata DATA [--size 100000] [--engine URL]

Two servers of one collection are asked the same topics, one with a filter and one without, and they take turns in going
first. No topic comes twice, and the filters' values vary, so caches help little. The collection is that of `archive`:
mostly synthetic, with random metadata. A ratio is the median of the topics' own ratios.
"""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.common import milliseconds, options, print_markdown, timed
from benchmarks.scale.archive import CHANNELS, PHOTOGRAPHS, archive, on_engine
from benchmarks.scale.latency import topics
from indexer.store.collection import EMBEDDED
from scripts.resight_server import serving


def _channels(number: int, count: int) -> list[str]:
    return [f"channel {(number + step) % CHANNELS}" for step in range(count)]


FILTERS: dict[str, Callable[[int], dict]] = {  # by what they are and the share of the frames that they keep
    "one value, 5 %": lambda number: {"channel": _channels(number, 1)},
    "any of ten, 50 %": lambda number: {"channel": _channels(number, 10)},
    "a range of dates, 28 %": lambda number: {
        "aired": {"gte": f"{1990 + number % 26}-01-01", "lt": f"{2000 + number % 26}-01-01"}
    },
    "a range of 9,000 numbers, 90 %": lambda number: {"rating": {"gte": 1 + number / 1000}},
    "three fields, 0.3 %": lambda number: {
        "channel": _channels(number, 1),
        "rights": "open",
        "year": {"gte": 1990 + number % 32, "lte": 1993 + number % 32},
    },
}


def measure(given: argparse.Namespace, folder: Path) -> dict[str, list[tuple[float, float]]]:
    """For each filter, each topic's seconds without it and with it. The first round only warms the servers."""
    seconds, asked = defaultdict(list), topics(given)
    with serving(folder) as plain, serving(folder) as filtering:
        for number in range(given.count + 1):
            for label, where in FILTERS.items():
                image, box = next(asked)
                turns = [(plain, {}), (filtering, {"where": where(number)})]
                taken = [0.0, 0.0]
                for place in (0, 1) if number % 2 else (1, 0):
                    server, filter = turns[place]
                    body = {"examples": [{"image": server.upload(image), "box": box}], "filter": filter}
                    taken[place] = timed(partial(server.search, body))
                if number:
                    seconds[label].append((taken[0], taken[1]))
    return seconds


def main() -> None:
    """Prints a row for each filter."""
    parser = options(__doc__)
    parser.add_argument("--size", type=int, default=PHOTOGRAPHS, help="frames")
    parser.add_argument("--engine", default=EMBEDDED, help="or Elasticsearch's URL")
    parser.add_argument("--count", type=int, default=12, help="topics for each filter")
    given = parser.parse_args()
    rows = []
    for label, pairs in measure(given, on_engine(given, archive(given, given.size), given.engine)).items():
        without, with_filter = zip(*pairs, strict=True)
        ratio = statistics.median(filtered / plain for plain, filtered in pairs)
        rows.append([label, milliseconds(without), milliseconds(with_filter), f"{ratio:.2f}"])
    print_markdown(["filter, and what it keeps", "without", "with", "ratio"], rows)


if __name__ == "__main__":
    main()
