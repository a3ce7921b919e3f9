"""mAP among real distractors, with the default shortlist and approximate search, against scoring every frame.

    python -m benchmarks.haystack DATA DISTRACTORS [--engine URL] [--every N]

DISTRACTORS is a folder of photographs. It is indexed once, together with the galleries of all sets. `--every` takes
only every N-th topic of a set that has more than 100, since scoring every frame takes a second or more for each.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import options, print_markdown, resight, source
from benchmarks.queries import Rows, hybrid_queries, precisions, searched
from indexer.parallel import each
from search_api.retrieval.modes.hybrid import HybridQuery
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service


def exhaustive(query: HybridQuery) -> Rows:
    """The ranking when the whole collection is the shortlist."""
    scores = query.fit(Pool(query.snapshot, np.arange(len(query.snapshot.table))))[0].scores
    return [(row, scores[row]) for row in np.argsort(-scores, kind="stable")[:1000].tolist()]


def measure(given: argparse.Namespace, name: str, snapshot: Snapshot) -> dict[str, float]:
    """One set's column of the table. Scoring every frame is the same on both engines, and so is done on one."""
    topics, queries = hybrid_queries(snapshot, given.data / name)
    step = given.every if len(topics) > 100 else 1
    ways = {"`hybrid`": lambda query: searched(snapshot, query)}
    if given.engine == "embedded":
        ways["`hybrid`, every frame scored"] = exhaustive
        ways["`bow`"] = lambda query: searched(snapshot, query.keypoints)
        ways["`cnn`"] = lambda query: searched(snapshot, query.patches)
    return {
        label: float(np.mean(precisions(given, name, snapshot, topics[::step], each(way, queries[::step]))))
        for label, way in ways.items()
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("distractors", type=Path)
    parser.add_argument("--engine", default="embedded")
    parser.add_argument("--every", type=int, default=1)
    given = parser.parse_args()
    folder, galleries = given.work / "haystack", [source(given, name) for name in given.sets]
    resight("index", given.distractors, *galleries, "-c", folder, "--engine", given.engine, allowed=(0, 3))
    snapshot = Service(folder).snapshot()
    columns = [measure(given, name, snapshot) for name in given.sets]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    print_markdown([f"{len(snapshot.table):,} frames", *given.sets], rows)


if __name__ == "__main__":
    main()
