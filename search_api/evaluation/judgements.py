"""Judgements, and runs of other systems, from TREC files or from tables."""

import csv
import re
from collections.abc import Iterator

from indexer.errors import BadInput
from search_api.evaluation.documents import parse_document
from search_api.evaluation.runs import Run, falling, token
from search_api.evaluation.tables import HEADER_WITHIN, SEPARATORS, Row, read_rows

Judgements = dict[str, dict[str, int]]  # by topic and document. Above 0 is relevant; below 0 is dropped before scoring

ALIASES = {
    **dict.fromkeys(("query", "query id", "qid", "topic id"), "topic"),
    **dict.fromkeys(("doc", "doc id", "docno", "path", "file"), "document"),
    **dict.fromkeys(("relevance", "relevant", "rel", "judgement", "judgment"), "grade"),
}
WORDS = {"yes": 1, "true": 1, "relevant": 1, "no": 0, "false": 0, "not relevant": 0}


def parse_judgements(text: str, name: str) -> Judgements:
    judgements: Judgements = {}
    for row in _rows(text, name, ("topic", "", "document", "grade"), "grade"):
        grade = WORDS[word] if (word := row.get("grade").lower()) in WORDS else row.number("grade")
        if grade % 1 or abs(grade) > 1000:
            raise row.error(f"a grade is a small whole number, not {row.get('grade')}")
        grades, document = judgements.setdefault(token(row.get("topic")), {}), str(parse_document(row.get("document")))
        if grades.setdefault(document, int(grade)) != grade:
            raise row.error(f"{row.get('document')} already has the grade {grades[document]} for this topic")
    return judgements


def parse_run(text: str, name: str, label: str) -> Run:
    """Ordered as trec_eval does it: by score, and equal scores by name, backwards."""
    topics: dict[str, list[tuple[float, str]]] = {}
    for row in _rows(text, name, ("topic", "", "document", "rank", "score", "run"), "score"):
        topics.setdefault(token(row.get("topic")), []).append((row.number("score"), row.get("document")))
    return Run(
        label,
        {topic: falling((doc, score) for score, doc in sorted(rows, reverse=True)) for topic, rows in topics.items()},
    )


def _rows(text: str, name: str, columns: tuple[str, ...], value: str) -> list[Row]:
    """From a table with a header, or else from lines that have TREC's `columns`."""
    rows = read_rows(text, name, {"topic", "document", value}, ALIASES)
    rows = list(_trec_rows(text, name, columns)) if rows is None else rows
    if not rows:
        raise BadInput(f"{name} has no rows of the form `{' '.join(column or '0' for column in columns)}`")
    for row in rows:
        if not row.get("topic") or not row.get("document"):
            raise row.error("the topic or the document is empty")
    return rows


def _trec_rows(text: str, name: str, columns: tuple[str, ...]) -> Iterator[Row]:
    """A spreadsheet may have put its separator between the fields, and a title above them."""
    started = False
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(' \t,;"') or line.startswith("#"):
            continue
        splits = (line.split() if not mark else next(csv.reader([line], delimiter=mark)) for mark in ("", *SEPARATORS))
        cells = next(
            (cells for split in splits if len(cells := [c.strip() for c in split if c.strip()]) == len(columns)), []
        )
        row = Row(f"{name}, line {number}", dict(zip(columns, cells, strict=False)))
        if cells and (started or cells[1].upper() in ("0", "Q0") or cells[3].lstrip("-").isdigit()):
            started = True
            yield row
        elif started or number > HEADER_WITHIN or re.search(r"\sQ?0\s", line):
            raise row.error(f"expected the {len(columns)} fields `{' '.join(column or '0' for column in columns)}`")
