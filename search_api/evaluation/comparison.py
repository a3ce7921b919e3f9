"""`resight compare`: several methods on the same topics."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import pandas as pd

from indexer.errors import BadInput
from indexer.progress import Progress
from search_api.evaluation.documents import DocumentName, first_rows, parse_document
from search_api.evaluation.judgements import Judgements
from search_api.evaluation.metrics import aligned, measure, p_value
from search_api.evaluation.names import KnownNames, file_key, listed, respelt_judgements, respelt_run, topic_key
from search_api.evaluation.runs import Run, answerable, run_topics, token
from search_api.evaluation.topics import Topic
from search_api.retrieval.hits import file_name
from search_api.retrieval.mode import Mode
from search_api.retrieval.question import Group, Question
from search_api.service.core import Service

MAX_RUNS = 32
TIMED_TOPICS, TIMED_SECONDS = 7, 10.0  # latency is the median of this many searches, or of as many as fit in this time


@dataclass(frozen=True)
class Comparison:
    """The runs of several methods, and their scores."""

    topics: list[Topic]  # those with a relevant document
    judgements: Judgements
    runs: list[Run]
    measures: pd.DataFrame  # by run and topic
    latencies: dict[str, float]  # milliseconds; not for the runs of other systems
    notes: list[str]  # what was left out or matched nothing, which whoever reads the scores must know

    def average_precision(self) -> pd.DataFrame:
        """Topics down, runs across."""
        return pd.DataFrame({run.name: self.measures.loc[run.name, "AP"] for run in self.runs})

    def summary(self) -> pd.DataFrame:
        """A row for each run."""
        table = self.measures.groupby("run", sort=False)[["AP", "P@10", "recall"]].mean().rename(columns={"AP": "mAP"})
        table["latency ms"] = pd.Series(self.latencies, dtype=float)
        by_topic, best = self.average_precision(), table["mAP"].idxmax()
        table["p against best"] = [
            None if run == best else p_value(by_topic[run], by_topic[best]) for run in table.index
        ]
        return table.astype(float)

    def by_category(self) -> pd.DataFrame:
        """mAP, with categories down and runs across."""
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
    """Runs the `modes`, and scores them beside the runs of `others`. What cannot be right is refused first."""
    table = service.table()
    kinds = {file: table.content(row).kind for file, row in first_rows(table).items()}
    topic_names = KnownNames((token(topic.id) for topic in topics), topic_key)
    given = respelt_judgements(judgements, topic_names, KnownNames(kinds, file_key))
    judged = [topic for topic in topics if any(grade > 0 for grade in given.get(token(topic.id), {}).values())]
    judgements = {token(topic.id): given[token(topic.id)] for topic in judged}
    _check(judgements, [*modes, *(run.name for run in others)])

    relevant = [name for grades in judgements.values() for name, grade in grades.items() if grade > 0]
    missing = [name for name in relevant if parse_document(name).file not in kinds]
    if modes and len(missing) == len(relevant):
        sample = f"; its documents are named like {file_name(table, 0)}" if len(table) else ""
        raise BadInput(f"none of the relevant documents is in the collection{sample}")
    notes = []
    if unjudged := [topic.id for topic in topics if token(topic.id) not in judgements]:
        notes.append(f"left out, since they have no relevant document: {listed(unjudged)}")
    if strays := [topic for topic in given if topic not in topic_names]:
        notes.append(f"left out, since they are judged but not among the topics: {listed(strays)}")
    if missing:
        count = len(missing)
        notes.append(f"{count} relevant documents are not in the collection, and count as missed: {listed(missing)}")

    judged_files = {parse_document(name).file for grades in given.values() for name in grades}
    files = KnownNames({*kinds, *judged_files}, file_key)
    others = [respelt_run(run, topic_names, files) for run in others]
    for run in others:
        _check_run(run, judgements, KnownNames(judged_files, file_key) if len(missing) == len(relevant) else files)
        notes += _notes_on_run(run, judgements, topic_names, files)

    runs, latencies = [], {}
    for name, mode in modes.items():
        runs.append(run_topics(service, name, mode, judged, _judged_unit(kinds, judgements), progress))
        latencies[name] = _latency(service, mode, judged)
    runs = [aligned(run, judgements) for run in (*runs, *others)]
    measures = pd.concat({run.name: measure(run, judgements) for run in runs}, names=["run"])
    return Comparison(judged, judgements, runs, measures, latencies, notes)


def _check(judgements: Judgements, names: list[str]) -> None:
    if not judgements:
        raise BadInput("no topic has a relevant document: do the two files name the topics alike?")
    if not 1 <= len(names) <= MAX_RUNS:
        raise BadInput(f"a comparison takes from 1 to {MAX_RUNS} runs, not {len(names)}")
    lowered = [name.lower() for name in names]
    if twice := [name for name in names if lowered.count(name.lower()) > 1]:
        raise BadInput(f"two runs are named {twice[0]!r}: rename one")


def _documents(run: Run, judgements: Judgements) -> list[DocumentName]:
    """The distinct ones that the run gives for judged topics."""
    names = dict.fromkeys(name for topic in judgements for name, _ in run.topics.get(topic, ()))
    return [parse_document(name) for name in names]


def _check_run(run: Run, judgements: Judgements, files: KnownNames) -> None:
    """Refuses a run that scores 0 for how it names things, whatever it has found."""
    if not (documents := _documents(run, judgements)):
        raise BadInput(
            f"the run {run.name!r} has none of the judged topics: it has {listed(run.topics)}, not {listed(judgements)}"
        )
    judged = [parse_document(name) for grades in judgements.values() for name in grades]
    if not any(document.file in files for document in documents):
        raise BadInput(
            f"the run {run.name!r} names its documents like {documents[0]}, which matches nothing: "
            f"the judgements name them like {judged[0]}"
        )
    by_shot = {document.file for document in judged if document.span} - {d.file for d in judged if not d.span}
    if whole := [document.file for document in documents if document.file in by_shot and not document.span]:
        raise BadInput(
            f"the run {run.name!r} names the whole of {whole[0]}, but its shots are judged: "
            "name shots as PATH#t=START,END, or judge whole videos"
        )


def _notes_on_run(run: Run, judgements: Judgements, topics: KnownNames, files: KnownNames) -> Iterator[str]:
    if lacking := [topic for topic in judgements if topic not in run.topics]:
        yield f"the run {run.name!r} scores 0 on the topics that it lacks: {listed(lacking)}"
    if strays := [topic for topic in run.topics if topic not in topics]:
        yield f"left out of the run {run.name!r}, since they are not among the topics: {listed(strays)}"
    if unknown := [str(document) for document in _documents(run, judgements) if document.file not in files]:
        yield f"the run {run.name!r} has documents that are neither judged nor in the collection: {listed(unknown)}"


def _judged_unit(kinds: Mapping[str, str], judgements: Judgements) -> Group:
    """Whether shots or whole videos are judged."""
    documents = [parse_document(name) for grades in judgements.values() for name in grades]
    on_shots = any(document.span for document in documents)
    on_videos = any(kinds.get(document.file) == "video" for document in documents)
    return "video" if on_videos and not on_shots else "shot"


def _latency(service: Service, mode: Mode, topics: Sequence[Topic]) -> float:
    """Of a warm search for one topic alone, from reading its examples to its first page of hits."""
    seconds: list[float] = []
    topics = answerable(topics, mode)
    for topic in topics[:: max(1, len(topics) // TIMED_TOPICS)][:TIMED_TOPICS]:
        if sum(seconds) < TIMED_SECONDS:
            started = time.perf_counter()
            service.search(mode, Question(topic.examples(), text=topic.text))
            seconds.append(time.perf_counter() - started)
    return 1000 * median(seconds or [math.nan])
