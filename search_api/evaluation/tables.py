"""Tables as people save them from a spreadsheet, and as a spreadsheet can safely open them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from indexer.errors import BadInput, NotFound, TooLarge

MAX_BYTES = 200 << 20
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # lines; above the header there may be a title and notes


@dataclass(frozen=True)
class Row:
    where: str  # the file and the line, for messages
    cells: dict[str, str]  # by column, without outer spaces

    def get(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: object) -> BadInput:
        return BadInput(f"{self.where}: {cause}")

    def number(self, column: str) -> float:
        """With a decimal point or comma. A comma before exactly three digits could as well mark thousands."""
        text = self.get(column).replace("−", "-")
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            raise self.error(f"{column} is {text!r}, which is ambiguous: write it without the comma, or with a point")
        if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", text):
            raise self.error(f"{column} is {text!r}, not a number")
        return float(text.replace(",", "."))


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TooLarge(f"{path} is past the limit of {MAX_BYTES >> 20} MB")
        return as_text(path.read_bytes(), str(path))
    except OSError as error:
        raise NotFound(f"{path}: {error.strerror}") from error


def as_text(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not UTF-8 text: save it as “CSV UTF-8”") from error


def read_rows(text: str, name: str, required: set[str], aliases: Mapping[str, str]) -> list[Row] | None:
    """The rows below the first line that names all `required` columns, or None if there is no such line."""

    def column(cell: str) -> str:
        plain = re.sub(r"[\s_-]+", " ", cell).strip("# ").lower()
        return aliases.get(plain, plain)

    lines = io.StringIO(text, newline=None).readlines()
    try:
        for number, line in enumerate(lines[:HEADER_WITHIN]):
            for separator in SEPARATORS:
                header = [
                    column(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                ]
                if required <= set(header):
                    return list(_rows(lines[number + 1 :], separator, header, name, number + 1))
    except csv.Error as error:
        raise BadInput(f"{name} is not a well-formed table: {error}") from error
    return None


def _rows(lines: list[str], separator: str, header: list[str], name: str, above: int) -> Iterator[Row]:
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise BadInput(f"{name}, line {above}: there are two columns for {twice[0]!r}")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        row = Row(f"{name}, line {above + reader.line_num}", dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise row.error(f"{len(cells)} cells under {len(header)} columns: quote any text that holds {separator!r}")
        if any(cells) and [cell.lower() for cell in cells] != header:  # joined files repeat the header
            yield row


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
