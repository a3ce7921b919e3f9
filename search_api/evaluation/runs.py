"""Runs: the ranked documents of every topic, in TREC's format."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from indexer.parallel import slices
from indexer.progress import SILENT, Progress
from search_api.evaluation.topics import Topic
from search_api.retrieval.hits import Hit
from search_api.retrieval.mode import Mode
from search_api.retrieval.question import Group, Question
from search_api.service.core import Service

RUN_DEPTH = 1000

Ranked = list[tuple[str, float]]  # documents with their scores, best first


@dataclass(frozen=True)
class Run:
    name: str
    topics: dict[str, Ranked]  # by `token` of the topic
    frames: dict[tuple[str, str], str] = field(default_factory=dict)  # by topic and document: the top hits' best frames

    def as_trec(self) -> str:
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
    return falling((_name(hit, whole_files), hit.score) for hit in hits)


def run_topics(
    service: Service, name: str, mode: Mode, topics: Sequence[Topic], group: Group = "shot", progress: Progress = SILENT
) -> Run:
    service.build(mode, progress)
    progress.stage(f"Searching by {name}", len(topics))
    run = Run(name, {})
    for part in slices(len(topics), mode.batch, mode.batch):
        questions = [Question(topic.examples(), top=RUN_DEPTH, group=group) for topic in topics[part]]
        for topic, hits in zip(topics[part], service.search_all(mode, questions), strict=True):
            run.topics[token(topic.id)] = ranked(hits, group == "video")
            run.frames.update({(token(topic.id), _name(hit, group == "video")): hit.frame for hit in hits[:30]})
        progress.advance(len(questions))
    return run
