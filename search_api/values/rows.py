"""Hits as the rows of a table, for spreadsheets and data frames."""

from collections.abc import Mapping, Sequence
from typing import Any

Row = dict[str, Any]

BOX_COLUMNS = ("x", "y", "width", "height")
HIT_COLUMNS = (
    *("rank", "source", "path", "confidence", "score", "verified", "start", "end", "time", *BOX_COLUMNS),
    *("kind", "date", "added", "frame"),
)


def hit_row(hit: Mapping[str, Any], rank: int) -> Row:
    """From a hit's JSON. `width` and `height` are the box's, and each field of own metadata is a column."""
    box = dict(zip(BOX_COLUMNS, hit["box"] or [None] * 4, strict=True))
    cells = {**hit, **box, "rank": rank}
    return with_metadata({column: cells.get(column) for column in HIT_COLUMNS}, hit.get("metadata") or {})


def with_metadata(row: Row, metadata: Mapping[str, Any]) -> Row:
    """A field that is named like one of the row's columns, or `topic`, becomes `metadata.NAME`."""
    taken = {*row, "topic"}
    return row | {f"metadata.{name}" if name in taken else name: value for name, value in metadata.items()}


def columns_of(rows: Sequence[Row], first: Sequence[str]) -> list[str]:
    """`first`, and then any other column that a row has."""
    return list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
