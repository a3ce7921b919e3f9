"""The hits of many topics with their boxes and times, which a TREC run has no place for."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from search_api.evaluation.topics import Topic
from search_api.retrieval.hits import Hit
from search_api.values.rows import HIT_COLUMNS, columns_of, hit_row
from search_api.values.spreadsheet import as_csv

Answers = Iterable[tuple[Topic, list[Hit]]]


def _entries(answers: Answers) -> Iterator[dict[str, Any]]:
    for topic, hits in answers:
        for rank, hit in enumerate(hits, 1):
            yield {"topic": topic.id, "rank": rank, **hit.as_json()}


def _encoded(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _as_json(answers: Answers) -> bytes:
    return _encoded({"hits": list(_entries(answers))})


def _as_lines(answers: Answers) -> bytes:
    return b"".join(map(_encoded, _entries(answers)))


def _as_table(answers: Answers) -> bytes:
    rows = [{"topic": entry["topic"], **hit_row(entry, entry["rank"])} for entry in _entries(answers)]
    columns = columns_of(rows, ("topic", *HIT_COLUMNS))
    return as_csv(columns, ([row.get(column) for column in columns] for row in rows))


LISTINGS: dict[str, Callable[[Answers], bytes]] = {".csv": _as_table, ".json": _as_json, ".jsonl": _as_lines}
