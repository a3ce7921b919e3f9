"""Tables as a spreadsheet can safely open them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from indexer.store.metadata import Value, as_text
from indexer.store.spelling import folded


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
    """Each row's cells, and then a column for each field of own metadata. A title that is taken gets a prefix."""
    listed = list(rows)
    names = sorted({name for _, metadata in listed for name in metadata}, key=lambda name: (folded(name), name))
    titles = [f"metadata.{name}" if folded(name) in header else name for name in names]

    def cell(value: object) -> object:
        return as_text(value) if isinstance(value, bool) else value

    return as_csv([*header, *titles], ([*cells, *(cell(own.get(name)) for name in names)] for cells, own in listed))
