"""Elasticsearch against the embedded engine on one archive: the time and the bytes of a search, and those of a frame.

    python -m scripts.elasticsearch_server --major 9 --keep FOLDER python -m benchmarks.scale.engines DATA {url}

A `hybrid` search goes through HTTP to a server on each engine in turn, and to a third that caches nothing from
Elasticsearch. No server is asked a topic twice. `--base` names an embedded collection of real photographs from which to
grow the archive, such as the one that `benchmarks.haystack` leaves. `--accuracy` gives each engine's mAP instead.
"""

import argparse
import os
import statistics
import time
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import milliseconds, options, print_markdown
from benchmarks.queries import hybrid_queries, precisions, searched
from benchmarks.scale.archive import PHOTOGRAPHS, archive, on_engine
from benchmarks.scale.latency import topics
from benchmarks.scale.synthetic import tokens_of
from indexer.encoding.generation import PARTS, PAYLOAD, TOKENS
from indexer.engines.elastic_connection import Connection
from indexer.parallel import each
from indexer.store.collection import Collection
from indexer.store.filters import EVERYTHING
from scripts.resight_server import Server, serving
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

UNTIMED = 6  # first searches, in which a server still loads code
COMPARED = 20  # first hits


def warm_up(snapshot: Snapshot, seconds: float) -> None:
    """Java compiles only what it has run many times. So random frames of the index serve as queries for a while."""
    index, generation, random = snapshot.index, snapshot.generation, np.random.default_rng(0)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        keys = random.choice(snapshot.table.keys, 200, replace=False)
        found = index.fetch_together([PAYLOAD, PARTS, *generation.schema.vectors], keys)
        values = {field: next(blobs[0].items())[1] for field, blobs in found.items()}
        ids = tokens_of(generation.lexicon, values[PAYLOAD]).ids[:1000]
        index.top_by_tokens(TOKENS, ids, generation.lexicon.idf[ids], 500, EVERYTHING)
        for field, (_, dimensions) in generation.schema.vectors.items():
            index.top_by_vector(field, values[field][:dimensions].view(np.int8), 500, EVERYTHING)


def bytes_sent(connection: Connection) -> int:
    """By Elasticsearch, in all its answers to searches so far."""
    nodes = connection.client.nodes.stats(metric="http")["nodes"].values()
    return sum(node["http"]["routes"]["/{index}/_search"]["responses"]["total_size_in_bytes"] for node in nodes)


def ask(server: Server, connection: Connection, image: bytes, box: list[float] | None) -> tuple[float, int, set[str]]:
    """The seconds of one search, the bytes that Elasticsearch sent for it, and its first hits."""
    question = {"examples": [{"image": server.upload(image), "box": box}]}
    sent, started = bytes_sent(connection), time.perf_counter()
    hits = server.search(question)
    seconds = time.perf_counter() - started
    return seconds, bytes_sent(connection) - sent, {hit["frame"] for hit in hits[:COMPARED]}


def race(given: argparse.Namespace, embedded: Path, twin: Path) -> None:
    """Print the table of times and sizes."""
    connection, snapshot = Connection(given.engine), Service(twin).snapshot()
    with ExitStack() as stack:
        servers = {
            "embedded": stack.enter_context(serving(embedded)),
            "Elasticsearch": stack.enter_context(serving(twin)),
            "without its cache": stack.enter_context(serving(twin, env=os.environ | {"RESIGHT_ES_CACHE_MB": "0"})),
        }
        warm_up(snapshot, given.warm_up)
        asked = islice(topics(given), UNTIMED + given.count)
        answers = [[ask(server, connection, *topic) for server in servers.values()] for topic in asked][UNTIMED:]

    stats = connection.client.indices.stats(index=f"resight-{Collection(twin).id}-*", metric="store")
    in_elasticsearch = stats["_all"]["primaries"]["store"]["size_in_bytes"]
    on_disk = sum(path.stat().st_size for path in (embedded / "index").glob("*/*"))
    base_seconds, _, base_hits = zip(*(own[0] for own in answers), strict=True)
    rows = []
    for name, own in zip(servers, zip(*answers, strict=True), strict=True):
        seconds, sent, hits = zip(*own, strict=True)
        ratio = statistics.median(seconds) / statistics.median(base_seconds)
        shared = np.mean([len(ours & theirs) / len(theirs) for ours, theirs in zip(hits, base_hits, strict=True)])
        size = (on_disk if name == "embedded" else in_elasticsearch) / len(snapshot.table)
        times = milliseconds(seconds), f"{ratio:.2f}×", f"{sum(seconds) / sum(base_seconds):.2f}×"
        rows.append([name, *times, float(np.mean(sent)) / 1e6, size / 1e3, f"{shared:.0%}"])
    header = ["median", "its ratio", "that of the totals", "MB a search", "KB a frame", f"same first {COMPARED}"]
    print_markdown([f"{len(snapshot.table):,} frames", *header], rows)


def accuracy(given: argparse.Namespace, embedded: Path, twin: Path) -> None:
    """Print each engine's mAP on each set."""
    rows = []
    for engine, folder in (("embedded", embedded), ("Elasticsearch", twin)):
        snapshot, row = Service(folder).snapshot(), []
        for name in given.sets:
            asked, queries = hybrid_queries(snapshot, given.data / name)
            found = each(partial(searched, snapshot), queries)
            row.append(float(np.mean(precisions(given, name, snapshot, asked, found))))
        rows.append([engine, *row])
    print_markdown(["mAP", *given.sets], rows)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("engine", metavar="URL")
    parser.add_argument("--size", type=int, default=PHOTOGRAPHS)
    parser.add_argument("--base", type=Path)
    parser.add_argument("--count", type=int, default=30, help="topics that are timed")
    parser.add_argument("--warm-up", type=float, default=35, help="seconds, for an Elasticsearch that has just started")
    parser.add_argument("--accuracy", action="store_true")
    given = parser.parse_args()
    embedded = archive(given, given.size, given.base)
    (accuracy if given.accuracy else race)(given, embedded, on_engine(given, embedded, given.engine))


if __name__ == "__main__":
    main()
