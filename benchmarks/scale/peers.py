"""`bow` against the asmk package and against FLANN, given the same descriptors and threads, in one run.

    python -m benchmarks.scale.peers DATA [--collection HAYSTACK] [--every N]

A search goes from keypoints to the top 1,000, but FLANN's time is only that of finding neighbours.

Without a collection each set is its own, and building is raced too: asmk's starts from descriptors in memory, and
Resight's is all of `resight rebuild`.

HAYSTACK holds all the sets among distractors, on the embedded engine, as `benchmarks.haystack` makes it. asmk's index
is made once and kept. FLANN would need 1.6 MB of memory a frame, so it gets only the first two million descriptors.
Its time grows with the depth of its trees, so that favours it: the true ratio is higher than the one that is printed.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.common import COMMAND, in_turns, indexed, milliseconds, options, print_markdown, watched
from benchmarks.queries import Rows, precisions, searched
from benchmarks.scale.asmk_peer import Asmk
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import each, slices
from indexer.store.frames import load_keypoints
from search_api.evaluation.topics import read_topics
from search_api.retrieval.examples import crop
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.modes.sift import Shard, Sift, shards
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

FLANN = Sift(memory=30_000)
FLANN_DESCRIPTORS = 2_000_000  # of a haystack
MOST_TOPICS = 60  # of a set


def race(given: argparse.Namespace, name: str, snapshot: Snapshot, asmk: Asmk, forest: Shard | None) -> list[object]:
    """One set's row. Without a `forest`, FLANN gets the whole collection, and is scored too."""
    topics = read_topics(given.data / name / "topics.csv")
    topics = topics[:: given.every * -(-len(topics) // MOST_TOPICS)]
    keypoints = each(lambda topic: crop(topic.examples()[0]).keypoints(), topics)
    votes = [] if forest else FLANN.vote(snapshot, [own.descriptors for own in keypoints])
    trees = forest or snapshot.held["sift"][0]

    def flann(own: Keypoints) -> None:
        each(lambda part: trees.nearest(root_sift(own.descriptors[part]), FLANN.checks), slices(len(own), 16))

    def bow(own: Keypoints) -> Rows:
        return searched(snapshot, KeypointQuery.of(snapshot, own))

    found = [*map(bow, keypoints)], [*map(asmk.search, keypoints)], [searched(snapshot, own) for own in votes]
    scores = ", ".join(f"{np.mean(precisions(given, name, snapshot, topics, rows)):.1f}" for rows in found if rows)
    seconds = in_turns({"bow": bow, "asmk": asmk.search, "FLANN": flann}, keypoints)
    ratios = [f"{sum(seconds[peer]) / sum(seconds['bow']):.1f}×" for peer in ("asmk", "FLANN")]
    return [f"`{name}`", f"{len(snapshot.table):,}", *map(milliseconds, seconds.values()), *ratios, scores]


def alone(given: argparse.Namespace, name: str) -> tuple[list[object], list[object]]:
    """The rows of searching and of building, for a set that is its own collection."""
    folder = indexed(given, name)
    ours, peak = watched([*COMMAND, "rebuild", "-c", folder])
    snapshot = Service(folder).snapshot()
    assert snapshot
    table = snapshot.table
    frames = each(lambda row: load_keypoints(snapshot.collection, table.frame(row)), range(len(table)))
    started = time.perf_counter()
    asmk = Asmk.built(frames)
    theirs = time.perf_counter() - started
    return race(given, name, snapshot, asmk, None), [
        f"{len(table):,}",
        ours,
        theirs,
        f"{theirs / ours:.1f}×",
        peak / 1e9,
    ]


def in_haystack(given: argparse.Namespace) -> list[list[object]]:
    """Each set's row."""
    snapshot = Service(given.collection).snapshot()
    assert snapshot
    asmk = Asmk.kept(snapshot, given.work / f"asmk-{len(snapshot.table)}.npz")
    forest = next(shards(snapshot, FLANN_DESCRIPTORS, np.zeros(len(snapshot.table), np.int64)))
    return [race(given, name, snapshot, asmk, forest) for name in given.sets]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--collection", type=Path, metavar="HAYSTACK")
    parser.add_argument("--every", type=int, default=1, help="takes only every N-th of the topics")
    given = parser.parse_args()
    header = ["set", "frames", "`bow`", "asmk", "FLANN", "asmk / `bow`", "FLANN / `bow`", "mAP, in that order"]
    if given.collection:
        print_markdown(header, in_haystack(given))
        return
    searches, builds = zip(*(alone(given, name) for name in given.sets), strict=True)
    print_markdown(header, searches)
    print_markdown(["frames", "`rebuild`, s", "asmk, s", "ratio", "`rebuild`, GB"], builds)


if __name__ == "__main__":
    main()
