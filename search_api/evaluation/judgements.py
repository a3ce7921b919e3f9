"""Judgements, and runs of other systems, from TREC files or from tables."""

import csv
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from indexer.errors import BadInput
from search_api.evaluation.documents import parse_document
from search_api.evaluation.runs import Ranked, Run, falling, token
from search_api.evaluation.topics import check_spelling
from search_api.values.tables import HEADER_WITHIN, SEPARATORS, Row, name_key, read_rows

Judgements = dict[str, dict[str, int]]  # by topic and document. Above 0 is relevant; below 0 is dropped before scoring

ALIASES = {
    **dict.fromkeys(("query", "query id", "qid", "topic id"), "topic"),
    **dict.fromkeys(("doc", "doc id", "docno", "path", "file"), "document"),
    **dict.fromkeys(("relevance", "relevant", "rel", "judgement", "judgment"), "grade"),
}
WORDS = {"yes": 1, "true": 1, "relevant": 1, "no": 0, "false": 0, "not relevant": 0}


def parse_judgements(text: str, name: str) -> Judgements:
    """From the text of the file `name`."""
    judgements: Judgements = {}
    for row in _rows(text, name, ("topic", "", "document", "grade"), "grade"):
        word = row.get("grade").lower()
        grade = WORDS[word] if word in WORDS else row.number("grade")
        if grade % 1 or abs(grade) > 1000:
            raise row.error(f"a grade is a small whole number, not {row.get('grade')}")
        grades = judgements.setdefault(token(row.get("topic")), {})
        document = str(parse_document(row.get("document")))
        if grades.setdefault(document, int(grade)) != grade:
            raise row.error(f"{row.get('document')} already has the grade {grades[document]} for this topic")
    return judgements


def parse_run(text: str, name: str, label: str) -> Run:
    """Ordered as trec_eval does it: by score, and equal scores by name, backwards."""
    topics: dict[str, list[Row]] = {}
    for row in _rows(text, name, ("topic", "", "document", "rank", "score", "run"), "score"):
        topics.setdefault(token(row.get("topic")), []).append(row)
    _check_one_system(topics.values())
    return Run(label, {topic: _ranked(rows) for topic, rows in topics.items()})


def _check_one_system(topics: Iterable[list[Row]]) -> None:
    """Two runs that were joined into one file would be scored as a blend of both."""
    for rows in topics:
        firsts = [row for row in rows if row.get("rank") == "1"]
        if len({row.get("run") for row in firsts}) > 1:
            raise firsts[-1].error("this topic starts again under another run's name: give each run a file of its own")


def _ranked(rows: list[Row]) -> Ranked:
    scores = [row.number("score") for row in rows]
    if all(row.get("rank").isdecimal() for row in rows):
        ranks = [row.number("rank") for row in rows]
        by_rank = [score for _, score in sorted(zip(ranks, scores, strict=True))]
        if len(set(ranks)) == len(ranks) and len(set(scores)) > 2 and by_rank == sorted(by_rank):
            raise rows[0].error("the scores rise with the rank, so the order would be reversed: negate distances")
    ordered = sorted(zip(scores, (row.get("document") for row in rows), strict=True), reverse=True)
    return falling((document, score) for score, document in ordered)


def _rows(text: str, name: str, columns: tuple[str, ...], value: str) -> list[Row]:
    """From a table with a header, or else from lines that have TREC's `columns`."""
    rows = read_rows(text, name, {"topic", "document", value}, ALIASES)
    rows = list(_trec_rows(text, name, columns)) if rows is None else rows
    if not rows:
        raise BadInput(f"{name} has no rows of the form `{' '.join(column or '0' for column in columns)}`")
    for row in rows:
        if not row.get("topic") or not row.get("document"):
            raise row.error("the topic or the document is empty")
    first_rows = {row.get("topic"): row for row in reversed(rows)}
    spellings: dict[str, str] = {}
    for topic in dict.fromkeys(row.get("topic") for row in rows):
        earlier = spellings.setdefault(name_key(unquote(topic)), topic)
        if token(earlier) != token(topic):
            check_spelling(first_rows[topic], earlier)
    return rows


def _trec_rows(text: str, name: str, columns: tuple[str, ...]) -> Iterator[Row]:
    """A spreadsheet may have put its separator between the fields, and a title above them."""
    started = False
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(' \t,;"') or line.startswith("#"):
            continue
        cells = _fields(line, len(columns))
        row = Row(f"{name}, line {number}", dict(zip(columns, cells, strict=False)))
        if cells and (started or cells[1].upper() in ("0", "Q0") or cells[3].lstrip("-").isdigit()):
            started = True
            yield row
        elif started or number > HEADER_WITHIN or re.search(r"\sQ?0\s", line):
            raise row.error(f"expected the {len(columns)} fields `{' '.join(column or '0' for column in columns)}`")


def _fields(line: str, count: int) -> list[str]:
    """By white space, or else by the first separator that gives `count` fields. Empty if none does."""
    for separator in ("", *SEPARATORS):
        try:
            split = next(csv.reader([line], delimiter=separator)) if separator else line.split()
        except csv.Error:  # a field of over 128 kB
            return []
        cells = [cell.strip() for cell in split if cell.strip()]
        if len(cells) == count:
            return cells
    return []
