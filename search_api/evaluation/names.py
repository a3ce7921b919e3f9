"""Making the topics, judgements and runs of a comparison agree on their names.

The files are typed at different times and pass through spreadsheets. A name that is clearly another spelling of a known
one is taken for it, a doubtful one is refused, and one that matches nothing is reported.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar
from urllib.parse import unquote

from indexer.errors import BadInput
from indexer.store.spelling import folded
from search_api.evaluation.documents import parse_document
from search_api.evaluation.judgements import Judgements
from search_api.evaluation.runs import Run
from search_api.values.tables import name_key

T = TypeVar("T")

LISTED = 10  # names in one message


class KnownNames:
    """Names as they should be spelt. Two spellings with the same `key` may be the same name."""

    def __init__(self, names: Iterable[str], key: Callable[[str], str]) -> None:
        self._names, self._key = set(names), key
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            self._by_key[key(name)].append(name)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def respelt(self, name: str) -> str:
        """The known name that `name` stands for, or else `name` itself."""
        alike = [name] if name in self._names else self._by_key.get(self._key(name), [name])
        if len(alike) > 1:
            raise BadInput(f"{name!r} could be {alike[0]!r} or {alike[1]!r}: spell it as one of them")
        return alike[0]


def topic_key(topic: str) -> str:
    """Also without the marks between words, and what a spreadsheet does to a number: `007` and `7.0` are `7`."""
    plain = name_key(unquote(topic))
    if number := re.fullmatch(r"0*(\d+)([.,]0+)?", plain):
        return number[1]
    return re.sub(r"(?<=\D)[ _-]+|[ _-]+(?=\D)", "", plain)


def file_key(file: str) -> str:
    """Of a percent-encoded path."""
    return folded(unquote(file, errors="surrogateescape")).lstrip("/")


def respelt_judgements(judgements: Judgements, topics: KnownNames, files: KnownNames) -> Judgements:
    """The judgements under the known names."""
    result: Judgements = {}
    for topic, grades in _by_known_topic(judgements, topics, "the judgements").items():
        own = result[topic] = {}
        for document, grade in grades.items():
            known = _known_document(document, files)
            if own.setdefault(known, grade) != grade:
                raise BadInput(f"the topic {topic!r} has two grades for {known}, which is also spelt {document}")
    return result


def respelt_run(run: Run, topics: KnownNames, files: KnownNames) -> Run:
    """Another system's run under the known names."""
    renamed = _by_known_topic(run.topics, topics, f"the run {run.name!r}")
    for topic, ranked in renamed.items():
        renamed[topic] = [(_known_document(document, files), score) for document, score in ranked]
    return Run(run.name, renamed)


def listed(names: Iterable[str]) -> str:
    """The first few, for a message."""
    names = list(names)
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED:,} more" if len(names) > LISTED else "")


def _by_known_topic(entries: Mapping[str, T], topics: KnownNames, where: str) -> dict[str, T]:
    spellings: dict[str, str] = {}
    for topic in entries:
        if (other := spellings.setdefault(topics.respelt(topic), topic)) != topic:
            raise BadInput(f"in {where}, is {topic!r} the topic {other!r}? Spell them alike, or further apart")
    return {known: entries[spelling] for known, spelling in spellings.items()}


def _known_document(name: str, files: KnownNames) -> str:
    document = parse_document(name)
    return str(document._replace(file=files.respelt(document.file)))
