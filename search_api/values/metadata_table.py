"""Own metadata from a table: a column `path`, and a column for each field."""

from dataclasses import dataclass

from indexer.errors import BadInput
from indexer.media.locations import Location
from indexer.store.metadata import Entry, check_names
from indexer.store.records import composed
from indexer.store.spelling import INVISIBLE
from search_api.values.columns import Reading, read_columns
from search_api.values.tables import Row, Table, read_table, read_text, title_key

PATH = "path"
PATH_TITLES = (PATH, "file path", "filepath", "file", "file name", "filename")  # the first that the table has counts


@dataclass(frozen=True)
class MetadataTable:
    """What a table says about files. An empty cell takes that field away from the file."""

    entries: list[Entry]
    notes: list[str]  # on cells that may not have been read as they were meant


def read_metadata(path: Location) -> MetadataTable:
    """The table in a file: CSV with any usual separator, or an Excel workbook."""
    return parse_metadata(read_text(path), str(path))


def parse_metadata(text: str, name: str) -> MetadataTable:
    """The table `name`, from its text."""
    table = _find_table(text, name)
    fields = [column for column in table.columns if column not in (PATH, "")]
    try:
        check_names(fields)
    except BadInput as error:
        raise type(error)(f"{name}: {error}") from error
    meanings, notes = read_columns(table, fields)
    if untitled := next((row for row in table.rows if row.get("")), None):
        notes.append(f"{untitled.where}: {untitled.get('')[:40]!r} is in a column without a title, which is left out")
    entries = [_entry(row, fields, meanings) for row in table.rows]
    _check_agreement(entries)
    return MetadataTable(entries, notes)


def _find_table(text: str, name: str) -> Table:
    for title in PATH_TITLES:

        def column(cell: str, title: str = title) -> str:
            return PATH if title_key(cell) == title else " ".join(INVISIBLE.sub("", composed(cell)).split())

        if table := read_table(text, name, column, lambda header: PATH in header and len(set(header) - {""}) > 1):
            return table
    raise BadInput(f"{name} has no header with a column `path` and a column for each field, such as: path,channel,year")


def _entry(row: Row, fields: list[str], meanings: dict[str, Reading]) -> Entry:
    cells = {field: row.get(field) for field in fields}
    changes = {field: meanings.get(field, {}).get(cell, cell) if cell else None for field, cell in cells.items()}
    return Entry(row.get(PATH), changes, origin=row.where)


def _check_agreement(entries: list[Entry]) -> None:
    first: dict[str, Entry] = {}
    for entry in entries:
        earlier = first.setdefault(entry.path, entry)
        if entry.path and earlier.changes != entry.changes:
            raise BadInput(f"{entry.origin}: {entry.path} has other values at {earlier.origin}: keep one row for it")
