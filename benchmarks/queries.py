"""Topics whose features are extracted once, so that they can be asked of many collections and under many settings."""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.common import judgements, source
from indexer.features.networks import NETWORKS
from indexer.parallel import each
from indexer.store.table import FrameTable
from search_api.evaluation.metrics import measure
from search_api.evaluation.runs import RUN_DEPTH, Run, falling, token
from search_api.evaluation.topics import Topic, read_topics
from search_api.retrieval.examples import crop
from search_api.retrieval.mode import Mode, Query
from search_api.retrieval.modes.hybrid import Description, HybridQuery
from search_api.retrieval.question import Question
from search_api.retrieval.search import Search
from search_api.retrieval.settings import DEFAULTS
from search_api.retrieval.snapshot import Snapshot

Rows = list[tuple[int, float]]  # of the frame table, best first, with their scores


@cache
def described(folder: Path, networks: tuple[str, ...] = ("siglip2",)) -> list[tuple[Topic, Description]]:
    """The topics of a set, each with the features of its first example."""
    topics, chosen = read_topics(folder / "topics.csv"), [NETWORKS[name] for name in networks]
    features = each(lambda own: Description.of(crop(own.examples()[0]), chosen, DEFAULTS.parts.scales, 1), topics)
    return list(zip(topics, features, strict=True))


def hybrid_queries(snapshot: Snapshot, folder: Path) -> tuple[list[Topic], list[HybridQuery]]:
    """The topics of a set, and their queries for one collection."""
    networks = tuple(key for key, network in NETWORKS.items() if network.name in snapshot.generation.spaces)
    topics, features = zip(*described(folder, networks or ("siglip2",)), strict=True)
    return list(topics), each(lambda own: HybridQuery.of(snapshot, own), features)


def searched(snapshot: Snapshot, query: Query) -> Rows:
    """The top of a run."""
    question = Question([], top=RUN_DEPTH, group="shot", text="the query is ready")
    return [(hit.row, hit.score) for hit in Search(snapshot, Mode(), [query], question).page()]


def document(table: FrameTable, row: int, root: Path) -> str:
    """A frame's name in a set's judgements, if it is from that set's gallery."""
    file = table.file(row)
    return file.path if table.sources[file.source].root == str(root) else f"distractor-{row}"


def precisions(
    given: argparse.Namespace, name: str, snapshot: Snapshot, topics: Sequence[Topic], found: Sequence[Rows]
) -> list[float]:
    """The average precision of each topic, in percent."""
    root, grades = source(given, name).resolve(), judgements(given, name)
    ranked = [
        falling((document(snapshot.table, row, root), score) for row, score in rows[:RUN_DEPTH]) for rows in found
    ]
    run = Run("", dict(zip((token(topic.id) for topic in topics), ranked, strict=True)))
    return measure(run, {topic: grades[topic] for topic in run.topics})["AP"].tolist()
