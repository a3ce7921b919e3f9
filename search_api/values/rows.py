"""Hits and appearances as the rows of a table, for spreadsheets and data frames."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

BOX_COLUMNS = ("x", "y", "width", "height")
HIT_COLUMNS = (
    *("rank", "source", "path", "confidence", "score", "verified", "start", "end", "time", *BOX_COLUMNS),
    *("kind", "date", "added", "frame"),
)
APPEARANCE_COLUMNS = (
    *("topic", "source", "path", "confidence", "start", "end", "time", *BOX_COLUMNS),
    *("frame", "keyframes_only"),
)
FRACTIONAL = ("confidence", "score", "start", "end", "time", *BOX_COLUMNS)


def hit_row(hit: Mapping[str, Any], rank: int) -> Row:
    """From a hit's JSON. `width` and `height` are the box's, and each field of own metadata is a column."""
    return _row({**hit, "rank": rank}, HIT_COLUMNS)


def appearance_row(appearance: Mapping[str, Any]) -> Row:
    """Likewise from an appearance's JSON."""
    return _row(appearance, APPEARANCE_COLUMNS)


def _row(found: Mapping[str, Any], columns: Sequence[str]) -> Row:
    box = dict(zip(BOX_COLUMNS, found["box"] or [None] * 4, strict=True))
    row = {column: box.get(column, found.get(column)) for column in columns}
    return with_metadata(row, found["metadata"])


def with_metadata(row: Row, metadata: Mapping[str, Any]) -> Row:
    """A field that is named like one of the row's columns, or `topic`, becomes `metadata.NAME`."""
    taken = {*row, "topic"}
    return row | {f"metadata.{name}" if name in taken else name: value for name, value in metadata.items()}


def columns_of(rows: Sequence[Row], first: Sequence[str]) -> list[str]:
    """`first`, and then any other column that a row has."""
    return list(dict.fromkeys([*first, *(column for row in rows for column in row)]))


def as_frame(rows: Sequence[Row], first: Sequence[str]) -> "pd.DataFrame":
    """The columns of numbers are floats even where all their cells are empty."""
    import pandas as pd

    frame = pd.DataFrame(rows, columns=columns_of(rows, first))
    return frame.astype({column: float for column in first if column in FRACTIONAL})
