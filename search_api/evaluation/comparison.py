"""`resight compare`: several methods on the same topics."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import pandas as pd

from indexer.errors import BadInput
from indexer.progress import Progress
from indexer.store.table import FrameTable
from search_api.evaluation.documents import first_rows, parse_document
from search_api.evaluation.judgements import Judgements
from search_api.evaluation.metrics import aligned, measure, p_value
from search_api.evaluation.runs import Run, run_topics, token
from search_api.evaluation.topics import Topic
from search_api.retrieval.hits import file_name
from search_api.retrieval.mode import Mode
from search_api.retrieval.question import Group, Question
from search_api.service.core import Service

MAX_RUNS = 32
TIMED_TOPICS, TIMED_SECONDS = 7, 10.0  # latency is the median of this many searches, or of as many as fit in this time


@dataclass(frozen=True)
class Comparison:
    topics: list[Topic]  # those with a relevant document
    unjudged: list[str]  # the others
    judgements: Judgements
    runs: list[Run]
    measures: pd.DataFrame  # by run and topic
    latencies: dict[str, float]  # milliseconds; not for the runs of other systems
    unknown: int  # relevant documents that are not in the collection

    def average_precision(self) -> pd.DataFrame:
        """Topics down, runs across."""
        return pd.DataFrame({run.name: self.measures.loc[run.name, "AP"] for run in self.runs})

    def summary(self) -> pd.DataFrame:
        table = self.measures.groupby("run", sort=False)[["AP", "P@10", "recall"]].mean().rename(columns={"AP": "mAP"})
        table["latency ms"] = pd.Series(self.latencies, dtype=float)
        by_topic, best = self.average_precision(), table["mAP"].idxmax()
        table["p against best"] = [
            None if run == best else p_value(by_topic[run], by_topic[best]) for run in table.index
        ]
        return table.astype(float)

    def by_category(self) -> pd.DataFrame:
        categories = pd.Series(
            {token(topic.id): topic.category.lower() or "none" for topic in self.topics}, name="category"
        )
        return self.average_precision().groupby(categories).mean()


def compare(
    service: Service,
    topics: Sequence[Topic],
    judgements: Judgements,
    modes: dict[str, Mode],
    others: Sequence[Run],
    progress: Progress,
) -> Comparison:
    judged = [topic for topic in topics if any(grade > 0 for grade in judgements.get(token(topic.id), {}).values())]
    judgements = {token(topic.id): judgements[token(topic.id)] for topic in judged}
    _check(judgements, [*modes, *(run.name for run in others)], others)
    group, unknown = _survey(service.table(), judgements)
    if modes and unknown == sum(grade > 0 for grades in judgements.values() for grade in grades.values()):
        sample = f"; its documents are named like {file_name(service.table(), 0)}" if len(service.table()) else ""
        raise BadInput(f"none of the relevant documents is in the collection{sample}")
    runs, latencies = [], {}
    for name, mode in modes.items():
        runs.append(run_topics(service, name, mode, judged, group, progress))
        latencies[name] = _latency(service, mode, judged)
    runs = [aligned(run, judgements) for run in (*runs, *others)]
    measures = pd.concat({run.name: measure(run, judgements) for run in runs}, names=["run"])
    unjudged = [topic.id for topic in topics if token(topic.id) not in judgements]
    return Comparison(judged, unjudged, judgements, runs, measures, latencies, unknown)


def _check(judgements: Judgements, names: list[str], others: Sequence[Run]) -> None:
    if not judgements:
        raise BadInput("no topic has a relevant document: do the two files name the topics alike?")
    if not 1 <= len(names) <= MAX_RUNS:
        raise BadInput(f"a comparison takes from 1 to {MAX_RUNS} runs, not {len(names)}")
    if twice := [name for name in names if [other.lower() for other in names].count(name.lower()) > 1]:
        raise BadInput(f"two runs are named {twice[0]!r}: rename one")
    for run in others:
        if not run.topics.keys() & judgements.keys():
            raise BadInput(f"the run {run.name!r} has none of the judged topics")


def _survey(table: FrameTable, judgements: Judgements) -> tuple[Group, int]:
    """Whether shots or whole videos are judged, and how many relevant documents the collection lacks."""
    kinds = {name: table.content(row).kind for name, row in first_rows(table).items()}
    documents = [(parse_document(name), grade) for grades in judgements.values() for name, grade in grades.items()]
    on_shots = any(document.span for document, _ in documents)
    on_videos = any(kinds.get(document.file) == "video" for document, _ in documents)
    unknown = sum(grade > 0 and document.file not in kinds for document, grade in documents)
    return "video" if on_videos and not on_shots else "shot", unknown


def _latency(service: Service, mode: Mode, topics: Sequence[Topic]) -> float:
    """Of a warm search for one topic alone, from reading its examples to its first page of hits."""
    seconds: list[float] = []
    for topic in topics[:: max(1, len(topics) // TIMED_TOPICS)][:TIMED_TOPICS]:
        if sum(seconds) < TIMED_SECONDS:
            started = time.perf_counter()
            service.search(mode, Question(topic.examples()))
            seconds.append(time.perf_counter() - started)
    return 1000 * median(seconds)
