"""The numbers and dates in a table's columns.

One cell often cannot tell what it means, as with 1,234 or 01/02/2024, but the rest of its column or table can. A column
is converted only as a whole, and only where just one reading is left. Otherwise it stays text, and a note says why.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import product

from indexer.store.metadata import Value, position
from indexer.store.spelling import LEADING_ZERO
from search_api.values.tables import Table

Reading = dict[str, Value]  # what each distinct cell of a column means
Reader = Callable[[str], Value | None]

MAX_DIGITS = 15  # that a float holds exactly; a longer number is a code
PLACEHOLDERS = {"-", "–", "—", "?", "n/a", "na", "#n/a", "nan", "null", "none", "unknown"}  # they stay as they are
GROUP_MARKS = "'’\u00a0\u202f "  # between thousands, beside whichever of point and comma is not the decimal mark
CLEAR_DAYS = ("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
CODE_LIKE = re.compile(r"\d{1,3}([. ]\d{3}){2,}")  # could be millions, but also a telephone number or an IP address
DATE_LIKE = re.compile(r"\d{1,2}[/.-](\d{1,2}|[A-Za-z]{3})[/.-]\d{2}(\d{2})?\b.*")


def _number(decimal: str, text: str) -> int | float | None:
    group = f"[{'.' if decimal == ',' else ','}{GROUP_MARKS}]"
    signed = text.replace("−", "-")
    whole = rf"-?(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[0-9]+)"
    parts = re.fullmatch(rf"({whole})(?:[{decimal}]([0-9]+))?([eE][-+][0-9]{{1,2}})?", signed)
    if not parts or LEADING_ZERO.match(signed):
        return None
    digits = re.sub(group, "", parts[1])
    number = float(f"{digits}.{parts[2] or 0}{parts[3] or ''}")
    if abs(number) >= 10**MAX_DIGITS:
        return None
    return int(number) if number.is_integer() else number


def _date(days: Sequence[str], text: str) -> str | None:
    if (own := position(text)) and own.scale == "date":
        return text
    if re.search(r"\d{4}", text):
        for clock, day in product(CLOCKS[1:] if ":" in text else CLOCKS[:1], (*days, *CLEAR_DAYS)):
            with suppress(ValueError):
                moment = datetime.strptime(text, day + clock)
                return moment.isoformat() if clock else moment.date().isoformat()
    return None


# Each pair is two conventions of which a table follows one.
RIVALS: tuple[dict[str, Reader], ...] = (
    {"with a decimal point": partial(_number, "."), "with a decimal comma": partial(_number, ",")},
    {
        "with the day first": partial(_date, ("%d/%m/%Y", "%d-%m-%Y")),
        "with the month first": partial(_date, ("%m/%d/%Y", "%m-%d-%Y")),
    },
)


def read_columns(table: Table, columns: Iterable[str]) -> tuple[dict[str, Reading], list[str]]:
    """What the cells of these columns mean, where that is not just their text, and notes on what is left in doubt."""
    cells = {column: _distinct(table, column) for column in columns}
    readings = {column: _readings(own) for column, own in cells.items()}
    followed = {convention for own in readings.values() if len(own) == 1 for convention in own}
    meanings, notes = {}, []
    for column, own in readings.items():
        left = _likeliest(own, followed, table.separator)
        if len(left) == 1 and _loses_nothing(left[0]):
            meanings[column] = left[0]
        elif len(left) > 1:
            cell = next(cell for cell in left[0] if left[0][cell] != left[1][cell])
            doubt = f"could be {left[0][cell]} or {left[1][cell]}"
            notes.append(_note(table, column, cell, doubt))
        elif not left and (odd := _odd_one(cells[column])):
            notes.append(_note(table, column, odd, "is no number or date that can be read"))
    return meanings, notes


def _distinct(table: Table, column: str) -> list[str]:
    cells = dict.fromkeys(row.get(column) for row in table.rows)
    return [cell for cell in cells if cell and cell.casefold() not in PLACEHOLDERS]


def _readings(cells: Sequence[str]) -> dict[str, Reading]:
    """By each convention under which all the cells can be read."""
    for rivals in RIVALS:
        readings = {convention: own for convention, read in rivals.items() if (own := _reading(cells, read))}
        if readings:
            return readings
    return {}


def _reading(cells: Sequence[str], read: Reader) -> Reading | None:
    reading = {}
    for cell in cells:
        if (meaning := read(cell)) is None:
            return None
        reading[cell] = meaning
    return reading


def _likeliest(readings: Mapping[str, Reading], followed: set[str], separator: str) -> list[Reading]:
    """The distinct readings that are left, given the conventions that the table's other columns follow."""
    left = [reading for convention, reading in readings.items() if convention in followed] or list(readings.values())
    if len(left) == 2 and left[0] == left[1]:
        return left[:1]
    by_point = readings.get("with a decimal point")
    if len(left) == 2 and by_point and separator != ";" and not any("," in cell for cell in by_point):
        return [by_point]  # where 1.234 means a thousand and more, spreadsheets separate by semicolons
    return left


def _loses_nothing(reading: Reading) -> bool:
    """Not so if all cells look like codes, or if 1.1 and 1.10 are both there, as they may be versions or chapters."""
    if all(map(CODE_LIKE.fullmatch, reading)):
        return False
    fractions = [meaning for cell, meaning in reading.items() if isinstance(meaning, float) and "," not in cell]
    return len(set(fractions)) == len(fractions)


def _odd_one(cells: Sequence[str]) -> str | None:
    """In a column that is mostly numbers or dates, a cell that a range would pass over."""
    odd = [cell for cell in cells if not position(cell)]
    readers = [read for rivals in RIVALS for read in rivals.values()]
    sample = cells[:: len(cells) // 100 + 1]
    readable = [cell for cell in sample if DATE_LIKE.fullmatch(cell) or any(read(cell) is not None for read in readers)]
    if not odd or 2 * len(readable) <= len(sample):
        return None
    return next((cell for cell in odd if all(read(cell) is None for read in readers)), odd[0])


def _note(table: Table, column: str, cell: str, doubt: str) -> str:
    where = next(row.where for row in table.rows if row.get(column) == cell)
    return (
        f"{where}: {column} is {cell[:40]!r}, which {doubt}, so the column is kept as text. "
        "Ranges find only what is written as 1234.5 or 2024-12-31"
    )
