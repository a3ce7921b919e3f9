"""Tables as people save them from a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from indexer.errors import BadInput, NotFound, TooLarge

MAX_BYTES = 200 << 20
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # lines; above the header there may be a title and notes
INVISIBLE = re.compile("[\x00\u00ad\u200b-\u200f\u2060\ufeff]")
PIXELS = re.compile(r"(?<=.)( in)?[ (\[]+(in )?(px|pixels?)[)\]]?$")  # a unit after a column's name


@dataclass(frozen=True)
class Row:
    """One line of a table."""

    where: str  # the file and the line, for messages
    cells: dict[str, str]  # by column, without outer spaces

    def get(self, column: str) -> str:
        """The cell, which is empty if there is no such column."""
        return self.cells.get(column, "")

    def error(self, cause: object) -> BadInput:
        """An error that names this row."""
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
    """A file that the user names."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TooLarge(f"{path} is past the limit of {MAX_BYTES >> 20} MB")
        return as_text(path.read_bytes(), str(path))
    except OSError as error:
        raise NotFound(f"{path}: {error.strerror}") from error


def as_text(data: bytes, name: str) -> str:
    """The contents of the file `name`, without any byte order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not UTF-8 text: save it as “CSV UTF-8”") from error


def read_rows(text: str, name: str, required: set[str], aliases: Mapping[str, str]) -> list[Row] | None:
    """The rows below the first line that names all `required` columns, or None if there is no such line."""

    def column(cell: str) -> str:
        plain = re.sub(r"[\s_-]+", " ", folded(cell)).strip("#*: ")
        plain = PIXELS.sub("", plain)
        return aliases.get(plain, plain)

    lines = io.StringIO(text, newline=None).readlines()
    try:
        for number, line in enumerate(lines[:HEADER_WITHIN]):
            for separator in SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                header = [column(cell) for cell in cells]
                if required <= set(header):
                    return list(_rows(lines[number + 1 :], separator, header, column, name, number + 1))
    except csv.Error as error:
        raise BadInput(f"{name} is not a well-formed table: {error}") from error
    return None


def _rows(
    lines: list[str], separator: str, header: list[str], column: Callable[[str], str], name: str, above: int
) -> Iterator[Row]:
    if twice := [title for title in header if title and header.count(title) > 1]:
        raise BadInput(f"{name}, line {above}: there are two columns for {twice[0]!r}")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        row = Row(f"{name}, line {above + reader.line_num}", dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise row.error(f"{len(cells)} cells under {len(header)} columns: quote any text that holds {separator!r}")
        if any(cells) and not _repeats(header, cells, column):
            yield row


def _repeats(header: list[str], cells: list[str], column: Callable[[str], str]) -> bool:
    """Files that were joined have the header once more."""
    return len(cells) == len(header) and all(column(cell) == title for cell, title in zip(cells, header, strict=True))


def folded(text: str) -> str:
    """Without what people overlook: letter case, the form of accents, invisible characters and doubled spaces."""
    visible = INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(visible.casefold().split())


def name_key(name: str) -> str:
    """Folded, and without the punctuation that a slip of the hand or a copy from a text leaves around a name."""
    return folded(name).strip(".,;:*`'\"")
