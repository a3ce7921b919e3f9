"""mAP of each set among distractors, and what the shortlist and the screening cost of it.

    python -m benchmarks.scale.recall DATA [--sizes 10000 100000] [--engine URL]

Without sizes the distractors are all real. `bow` is then also run with every frame rescored in full, with 5 % of them,
and from a shortlist that is as small a share of these frames as the default one is of 20,000.
"""

import argparse
from collections.abc import Sequence
from unittest.mock import patch

import numpy as np

from benchmarks.common import judgements, mean_ap, options, print_markdown
from benchmarks.scale.archive import archive, on_engine, real, set_root
from indexer.parallel import each
from search_api.evaluation.runs import RUN_DEPTH, Run, falling, token
from search_api.evaluation.topics import Topic, read_topics
from search_api.retrieval import search as ranking
from search_api.retrieval.examples import crop
from search_api.retrieval.hits.grouping import find
from search_api.retrieval.mode import Query
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.question import Question
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

Rows = list[tuple[int, float]]  # of the frame table, best first, with their scores


def scored(
    given: argparse.Namespace, name: str, snapshot: Snapshot, topics: Sequence[Topic], found: list[Rows]
) -> float:
    table, root = snapshot.table, set_root(given, name)

    def document(row: int) -> str:
        file = table.file(row)
        return file.path if table.sources[file.source].root == root else f"distractor-{row}"

    ranked = [falling((document(row), score) for row, score in rows[:RUN_DEPTH]) for rows in found]
    return mean_ap(Run("", dict(zip((token(t.id) for t in topics), ranked, strict=True))), judgements(given, name))


def searched(snapshot: Snapshot, topic: Topic, query: Query, top: int = RUN_DEPTH) -> Rows:
    page = ranking.Search(snapshot, parse_mode("bow"), [query], Question(topic.examples(), top=top)).page()
    return [(hit.row, hit.score) for hit in page]


def exhaustive(snapshot: Snapshot, query: Query) -> Rows:
    rows = np.arange(len(snapshot.table))
    hits = find(snapshot.table, rows, query.score(Pool(snapshot, rows)), "shot", False)
    return [(hit.row, hit.score) for hit in hits]


def measure(given: argparse.Namespace, name: str, snapshot: Snapshot, in_depth: bool) -> dict[str, float]:
    topics, frames = read_topics(given.data / name / "topics.csv"), len(snapshot.table)

    def score(queries: list[Query], depth: int = ranking.DEPTHS[0]) -> float:
        with patch.object(ranking, "DEPTHS", (depth,)):
            found = each(lambda pair: searched(snapshot, *pair), zip(topics, queries, strict=True))
        return scored(given, name, snapshot, topics, found)

    hybrid = parse_mode("hybrid").queries(snapshot, [topic.examples()[0] for topic in topics])
    local = [query.local for query in hybrid]
    results = {"`hybrid`": score(hybrid), "`bow`": score(local), "`cnn`": score([own.network for own in hybrid])}
    if in_depth:
        keypoints = each(lambda topic: crop(topic.examples()[0]).keypoints(), topics)
        capped, full = ([KeypointQuery.of(snapshot, k, rescored=n) for k in keypoints] for n in (frames // 20, frames))
        results["`bow`, 5 % rescored"] = score(capped)
        results["`bow`, every frame rescored"] = scored(
            given, name, snapshot, topics, each(lambda query: exhaustive(snapshot, query), full)
        )
        results["`hybrid`, shortlist of 5 %"] = score(hybrid, frames // 20)
        results["`bow`, shortlist of 5 %"] = score(local, frames // 20)
        with patch.object(KeypointQuery, "candidates", KeypointQuery.by_tokens):
            results["the same, without candidates from verified hits"] = score(local, frames // 20)
    return results


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[])
    parser.add_argument("--engine", default="embedded")
    given = parser.parse_args()
    in_depth = not given.sizes and given.engine == "embedded"
    for folder in [archive(given, size) for size in given.sizes] or [real(given)]:
        snapshot = Service(on_engine(given, folder, given.engine)).snapshot()
        assert snapshot
        columns = [measure(given, name, snapshot, in_depth) for name in given.sets]
        rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
        print_markdown([f"{len(snapshot.table):,} frames", *given.sets], rows)


if __name__ == "__main__":
    main()
