"""Tables as people save them from a spreadsheet."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time

from indexer.errors import BadInput, NotFound, TooLarge
from indexer.media.locations import Location
from indexer.store.spelling import folded

MAX_BYTES = 200 << 20
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # lines; above the header there may be a title and notes
HEADER_LINES = 20  # that a header may take, as its cells can hold line breaks
UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
ZIP_MARK = b"PK\x03\x04"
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


@dataclass(frozen=True)
class Table:
    """The rows below a header."""

    columns: list[str]
    separator: str
    rows: list[Row]


def read_text(path: Location) -> str:
    """A file that the user names."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise NotFound(f"{path}: {error.strerror}") from error
    _check_size(len(data), str(path))
    return as_text(data, str(path))


def as_text(data: bytes, name: str) -> str:
    """The contents of the file `name`, without any byte order mark. Of an Excel workbook, the first sheet as CSV."""
    if data.startswith(ZIP_MARK):
        return _sheet_as_text(data, name)
    try:
        return data.decode("utf-16" if data.startswith(UTF_16_MARKS) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not UTF-8 text: save it as “CSV UTF-8”") from error


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"{name} is past the limit of {MAX_BYTES >> 20} MB")


def _sheet_as_text(data: bytes, name: str) -> str:
    import openpyxl

    text = io.StringIO()
    try:
        _check_size(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()), name)
        with warnings.catch_warnings(action="ignore"):  # about styles and other parts that hold no values
            sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets[0]
            sheet.reset_dimensions()  # programs state them wrongly
            for row in sheet.iter_rows(values_only=True):
                csv.writer(text).writerow(map(_cell_as_text, row))
                _check_size(text.tell(), name)
    except TooLarge:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise BadInput(f"{name} is no readable .xlsx workbook: save it as one, or as “CSV UTF-8”") from error
    return text.getvalue()


def _cell_as_text(cell: object) -> object:
    """A workbook holds a day as its midnight."""
    if isinstance(cell, datetime):
        return cell.date().isoformat() if cell.time() == time.min else cell.isoformat()
    return cell


def read_rows(text: str, name: str, required: set[str], aliases: Mapping[str, str]) -> list[Row] | None:
    """The rows below the first line that names all `required` columns, or None if there is no such line."""

    def column(cell: str) -> str:
        plain = PIXELS.sub("", title_key(cell))
        return aliases.get(plain, plain)

    table = read_table(text, name, column, lambda header: required <= set(header))
    return table.rows if table else None


def read_table(
    text: str, name: str, column: Callable[[str], str], is_header: Callable[[list[str]], bool]
) -> Table | None:
    """What is below the first line that `is_header`, once `column` has named its cells. None if there is none."""
    lines = io.StringIO(text, newline=None).readlines()
    try:
        for number in range(min(len(lines), HEADER_WITHIN)):
            for separator in SEPARATORS:
                reader = csv.reader(lines[number : number + HEADER_LINES], delimiter=separator, skipinitialspace=True)
                header = [column(cell) for cell in next(reader, [])]
                if is_header(header):
                    above = number + reader.line_num
                    return Table(header, separator, list(_rows(lines[above:], separator, header, column, name, above)))
    except csv.Error as error:
        raise BadInput(f"{name} is not a well-formed table: {error}") from error
    return None


def title_key(title: str) -> str:
    """A column's title without the ways in which people vary it."""
    return re.sub(r"[\s_-]+", " ", folded(title)).strip("#*: ")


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


def name_key(name: str) -> str:
    """Folded, and without the punctuation that a slip of the hand or a copy from a text leaves around a name."""
    return folded(name).strip(".,;:*`'\"")
