"""Tables as a spreadsheet can safely open them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from indexer.store.metadata import Value
from search_api.values.rows import columns_of, with_metadata


def inert(text: str) -> str:
    """A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe comes first."""
    return f"'{text}" if re.match(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]", text) else text


def as_csv(header: Sequence[object], rows: Iterable[Sequence[object]]) -> bytes:
    """With the byte order mark by which Excel knows UTF-8. Text is quoted, for locales that split at `;`."""
    buffer = io.StringIO()
    csv.writer(buffer).writerow(inert(str(name)) for name in header)
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return buffer.getvalue().encode("utf-8-sig", errors="replace")


def as_csv_with_fields(header: Sequence[str], rows: Iterable[tuple[Sequence[object], Mapping[str, Value]]]) -> bytes:
    """Each row's cells, and then a column for each field of own metadata."""
    named = [with_metadata(dict(zip(header, cells, strict=True)), metadata) for cells, metadata in rows]
    columns = columns_of(named, header)
    return as_csv(columns, ([row.get(column) for column in columns] for row in named))
