"""What a user waits for, by HTTP and by command, as a collection grows.

    python -m benchmarks.scale.latency DATA [--sizes 10000 100000 650000] [--engine URL] [--plot FILE]

The first size is `landmarks` alone. At each size the engines take turns, and for `hybrid` so does a server of the first
size. Searches are medians over topics of all three sets, with the image already uploaded. A server is never asked a
topic twice, so caches hold only what other topics brought in. Elasticsearch gets the sizes up to 100,000. Linux only.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import indexed, memory, milliseconds, options, print_markdown, timed
from benchmarks.scale.archive import PHOTOGRAPHS, archive, on_engine
from indexer.store.collection import EMBEDDED
from scripts.resight_server import Server, serving
from search_api.service.core import Service

NINE = 9
FILTER = {"kind": "photo", "since": "1990-01-01"}


@dataclass
class Column:
    engine: str
    frames: int
    server: Server
    cells: dict[str, str]
    hybrid: Sequence[float] = ()  # seconds

    @property
    def title(self) -> str:
        return f"{self.frames:,}{'' if self.engine == EMBEDDED else ', Elasticsearch'}"


def topics(given: argparse.Namespace) -> Iterator[tuple[bytes, list[float] | None]]:
    """An image and a box from each set in turn. When a set's topics run out, they come again with a smaller box."""
    tables = {name: pd.read_csv(given.data / name / "topics.csv").sample(frac=1, random_state=0) for name in given.sets}
    for number in range(10**6):
        for name, table in tables.items():
            again, place = divmod(number, len(table))
            row = table.iloc[place]
            box = None if pd.isna(row.x) else [row.x, row.y, row.width * 0.9**again, row.height * 0.9**again]
            yield (given.data / name / row.image).read_bytes(), box and [float(value) for value in box]


def in_turn(columns: list[Column], asked: Iterator, count: int, examples: int, job: Callable) -> list[list[float]]:
    """Each column's seconds. `job` takes a server and its examples, and returns what is to be timed."""
    seconds: list[list[float]] = [[] for _ in columns]
    for _ in range(count):
        images = [next(asked) for _ in range(examples)]
        for column, own in zip(columns, seconds, strict=True):
            uploaded = [{"image": column.server.upload(image), "box": box} for image, box in images]
            own.append(timed(job(column.server, uploaded)))
    return seconds


def search(**more: object) -> Callable:
    return lambda server, examples: lambda: server.search({"examples": examples} | more)


def feedback(server: Server, examples: list[dict]) -> Callable:
    """Twenty judgements, of which the relevant are real frames, since only those have stored features."""
    hits = server.search({"examples": examples, "top": 500})
    relevant = [hit["frame"] for hit in hits if not hit["source"].startswith("synthetic")][:12]
    others = [hit["frame"] for hit in hits if hit["frame"] not in relevant][:8]
    return search(relevant=relevant, not_relevant=others)(server, examples)


def throughput(column: Column, images: list) -> None:
    def processor_seconds() -> float:
        return sum(map(int, Path("/proc/stat").read_text().split()[1:4])) / 100

    bodies = [{"examples": [{"image": column.server.upload(image), "box": box}]} for image, box in images]
    for body in bodies:
        column.server.search(body)
    for clients in (1, 2):
        with ThreadPoolExecutor(clients) as threads:
            before, started = processor_seconds(), time.perf_counter()
            list(threads.map(column.server.search, bodies))
            busy, seconds = processor_seconds() - before, time.perf_counter() - started
        column.cells[f"searches a second (cores busy), {clients} at once"] = (
            f"{len(bodies) / seconds:.1f} ({busy / seconds:.1f})"
        )


def plot(columns: list[Column], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for engine in dict.fromkeys(column.engine for column in columns):
        own = [column for column in columns if column.engine == engine]
        sizes = [column.frames for column in own]
        low, middle, high = 1000 * np.percentile([column.hybrid for column in own], (25, 50, 75), axis=1)
        axes.plot(sizes, middle, "o-", label="embedded" if engine == EMBEDDED else "Elasticsearch")
        axes.fill_between(sizes, low, high, alpha=0.15)
    axes.set(
        xscale="log", xlabel="frames", ylabel="ms: median and quartiles", ylim=0, title="A hybrid search over HTTP"
    )
    axes.set_xticks(sorted({column.frames for column in columns}))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend()
    figure.savefig(path, dpi=120)


def measure(given: argparse.Namespace, folder: Path, first: Column | None, stack: ExitStack) -> list[Column]:
    frames, columns, asked, few = len(Service(folder).table()), [], topics(given), max(2, given.count // 10)
    for engine in [EMBEDDED] + [given.engine] * bool(given.engine and frames <= PHOTOGRAPHS):
        twin, started = on_engine(given, folder, engine), time.perf_counter()
        server = stack.enter_context(serving(twin))
        columns.append(
            Column(engine, frames, server, {"`serve` until ready": f"{time.perf_counter() - started:.1f} s"})
        )
    in_turn(columns, asked, 6 * few, 1, search())
    seconds = in_turn(columns + [first] * bool(first), asked, given.count, 1, search())
    for column, own in zip(columns, seconds, strict=False):
        ratio = statistics.median(own) / statistics.median(seconds[-1 if first else 0])
        column.cells |= {"`hybrid`": milliseconds(own), "against the first column": f"{ratio:.1f}×"}
        column.hybrid = own
    jobs = {f"`{mode}`": (3 * few, 1, search(mode=mode)) for mode in ("bow", "cnn")}
    jobs |= {f"`{mode}`, nine examples": (1, NINE, search(mode=mode)) for mode in ("hybrid", "bow", "cnn")}
    jobs |= {"with a filter": (3 * few, 1, search(filter=FILTER)), "1,000 hits": (3, 1, search(top=1000))}
    for label, job in (jobs | {"a round of feedback": (3, 1, feedback)}).items():
        for column, own in zip(columns, in_turn(columns, asked, *job), strict=True):
            column.cells[label] = milliseconds(own)
    images = [next(asked) for _ in range(4 * few)]
    for column in columns:
        throughput(column, images)
        column.cells["memory that cannot be paged out"] = f"{memory(column.server.pid) / 1e9:.1f} GB"
    return columns


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sizes", nargs="*", type=int, default=[10_000, 100_000, 650_000])
    parser.add_argument("--engine", help="Elasticsearch's URL, to time it beside the embedded engine")
    parser.add_argument("--count", type=int, default=24, help="topics for `hybrid`; other jobs get fewer")
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    small, *larger = indexed(given, "landmarks"), *(archive(given, size) for size in given.sizes)
    with ExitStack() as stack:
        columns = measure(given, small, None, stack)
    with serving(small) as server:
        for folder in larger:
            with ExitStack() as stack:
                columns += measure(given, folder, Column(EMBEDDED, 0, server, {}), stack)
    columns.sort(key=lambda column: column.engine != EMBEDDED)
    rows = [[label, *(column.cells[label] for column in columns)] for label in columns[0].cells]
    print_markdown(["frames", *(column.title for column in columns)], rows)
    if given.plot:
        plot(columns, given.plot)


if __name__ == "__main__":
    main()
