"""Runs: the ranked documents of every topic, in TREC's format."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote

from indexer.progress import SILENT, Progress
from search_api.evaluation.topics import Topic
from search_api.retrieval.hits import Hit
from search_api.retrieval.mode import Mode
from search_api.retrieval.question import Group, Question
from search_api.service.core import Service

RUN_DEPTH = 1000
PICTURED = 30  # top hits whose best frames are remembered: a report shows ten, after it has dropped the junk

Ranked = list[tuple[str, float]]  # documents with their scores, best first


@dataclass(frozen=True)
class Run:
    """One method's answers to all topics."""

    name: str
    topics: dict[str, Ranked]  # by `token` of the topic
    frames: dict[tuple[str, str], str] = field(default_factory=dict)  # by topic and document: the top hits' best frames

    def as_trec(self) -> str:
        """The text of a run file."""
        return "".join(
            f"{topic} Q0 {document} {rank} {score:.9g} {token(self.name)}\n"
            for topic, ranked in self.topics.items()
            for rank, (document, score) in enumerate(ranked, 1)
        )


def token(text: str) -> str:
    """Text as one field of a TREC file, in which white space would start the next."""
    return re.sub(r"\s", lambda space: quote(space[0]), unicodedata.normalize("NFC", text))


def falling(entries: Iterable[tuple[str, float]]) -> Ranked:
    """Each document once. Scores fall strictly, even as float32, since trec_eval would break ties by name."""
    documents: dict[str, float] = {}
    ceiling = float("inf")
    for name, given in entries:
        if name not in documents:
            documents[name] = score = min(given, ceiling)
            ceiling = score - max(1e-6, 1e-6 * abs(score))
    return list(documents.items())


def _name(hit: Hit, whole_files: bool) -> str:
    return hit.document.partition("#")[0] if whole_files else hit.document


def ranked(hits: Sequence[Hit], whole_files: bool = False) -> Ranked:
    """Hits as the documents of a run."""
    return falling((_name(hit, whole_files), hit.score) for hit in hits)


def search_topics(
    service: Service, name: str, mode: Mode, topics: Sequence[Topic], progress: Progress = SILENT, **asked: Any
) -> Iterator[tuple[Topic, list[Hit]]]:
    """Each topic's hits, after building what the mode needs. `asked` are fields of every `Question`."""
    service.build(mode, progress)
    usable = answerable(topics, mode)
    if len(usable) < len(topics):
        progress.problem(f"{len(topics) - len(usable):,} topics that have only words", f"{name} cannot search by words")
    progress.stage(f"Searching by {name}", len(usable))
    questions = (Question(topic.examples(), text=topic.text, **asked) for topic in usable)
    for topic, hits in zip(usable, service.search_each(mode, questions), strict=True):
        progress.advance(1)
        yield topic, hits


def run_topics(
    service: Service, name: str, mode: Mode, topics: Sequence[Topic], group: Group = "shot", progress: Progress = SILENT
) -> Run:
    """The best RUN_DEPTH documents of every topic."""
    answers = search_topics(service, name, mode, topics, progress, top=RUN_DEPTH, group=group)
    return as_run(name, answers, whole_files=group == "video")


def as_run(name: str, answers: Iterable[tuple[Topic, list[Hit]]], whole_files: bool) -> Run:
    """Topics' hits as a run."""
    run = Run(name, {})
    for topic, hits in answers:
        key = token(topic.id)
        run.topics[key] = ranked(hits, whole_files)
        run.frames.update({(key, _name(hit, whole_files)): hit.frame for hit in hits[:PICTURED]})
    return run


def answerable(topics: Sequence[Topic], mode: Mode) -> list[Topic]:
    """A mode that takes no words goes by a topic's examples alone, and finds nothing for one that has none."""
    return list(topics) if mode.takes_text else [replace(topic, text="") for topic in topics if topic.openers]
