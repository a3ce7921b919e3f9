"""Own metadata: the fields that users give their files, their limits, and a summary of those in a collection."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import time
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from indexer.errors import BadInput, TooLarge
from indexer.store.spelling import ISO_DAY, folded, number_in, seconds_in

Value = str | int | float | bool
Metadata = dict[str, Value]
Changes = Mapping[str, Value | None]  # None, or an empty text, takes a field away
Scale = Literal["number", "date"]

MAX_FIELDS = 100  # of a collection, and so of a file
MAX_NAME = 100  # characters
MAX_VALUE = 2000  # characters
MAX_NUMBER = 2**53  # beyond this, JavaScript and spreadsheets round whole numbers
LISTED_VALUES = 100  # of a field in its summary: as many as a menu can show
NOT_IN_NAMES = re.compile(r"[=<>\x00-\x1f\x7f]")  # the first three end the name in FIELD=VALUE
SURROGATE = re.compile("[\ud800-\udfff]")  # what bytes that are not UTF-8 become; no export could hold them


def check_name(name: str) -> None:
    """Refuses what cannot name a field."""
    if not isinstance(name, str) or not folded(name):
        raise BadInput(f"a field needs a name, and {name!r} is none")
    if len(name) > MAX_NAME:
        raise TooLarge(f"a field's name has at most {MAX_NAME} characters, and {name[:40]!r}… has {len(name):,}")
    if NOT_IN_NAMES.search(name) or SURROGATE.search(name):
        raise BadInput(f"a field's name holds no =, <, > or control character: rename {name!r}")


def check_value(name: str, value: object) -> None:
    """Refuses what the field `name` cannot hold."""
    if not isinstance(value, Value):
        raise BadInput(f"the field {name!r} takes a text, a number, true or false, not a {type(value).__name__}")
    if isinstance(value, str):
        if len(value) > MAX_VALUE:
            raise TooLarge(f"a value has at most {MAX_VALUE:,} characters, and that of {name!r} has {len(value):,}")
        if SURROGATE.search(value):
            raise BadInput(f"the value of {name!r} is not valid Unicode")
    elif abs(value) > MAX_NUMBER or math.isnan(value):
        raise BadInput(f"a number is within ±{MAX_NUMBER:,}, and that of {name!r} is not: give it as text")


def check_field_count(count: int) -> None:
    """Refuses more fields than a collection may have."""
    if count > MAX_FIELDS:
        raise TooLarge(f"a collection has at most {MAX_FIELDS} fields of metadata, and this would make {count:,}")


def check_names(names: Collection[str]) -> None:
    """Refuses what cannot be the fields of one file."""
    check_field_count(len(names))
    _check_each_name(tuple(names))


@lru_cache(1)  # all rows of a table have the same
def _check_each_name(names: tuple[str, ...]) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        check_name(name)
        if (other := spellings.setdefault(folded(name), name)) != name:
            raise BadInput(f"{other!r} and {name!r} name the same field: keep one of them")


def check_changes(changes: Changes) -> None:
    """Refuses what a file's fields cannot be changed to."""
    if not isinstance(changes, Mapping):
        raise BadInput(f'metadata gives each field its value, as in {{"channel": "BBC1"}}; {changes!r:.100} does not')
    check_names(changes)
    for name, value in changes.items():
        if value is not None:
            check_value(name, value)


@dataclass(frozen=True)
class Entry:
    """Changes to the fields of one file. What is past a limit is refused at once."""

    path: str  # below the source. The source's name or its whole root may stand in front
    changes: Changes
    source: str = ""  # its name; without it, the file with this path in any source is meant
    origin: str = ""  # for messages: where it was written, such as a table's line

    def __post_init__(self) -> None:
        try:
            check_changes(self.changes)
        except BadInput as error:
            raise type(error)(f"{self.name}: {error}") from error

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.origin or self.path


def merged(fields: Metadata, changes: Changes, spellings: dict[str, str]) -> Metadata:
    """A file's fields after the changes. `spellings` has the known names by their folded form, and learns new ones."""
    result, own = dict(fields), {_field_key(name): name for name in fields}
    for given, value in changes.items():
        name = own.get(_field_key(given)) or spellings.setdefault(_field_key(given), given.strip())
        if value is None or value == "":
            result.pop(name, None)
        else:
            result[name] = value
    return result


_field_key = lru_cache(MAX_FIELDS)(folded)


def as_text(value: Value) -> str:
    """A value as it is shown."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else format(Decimal(str(value)), "f")  # with no exponent
    return str(value)


def as_lines(metadata: Mapping[str, Value]) -> list[str]:
    """Each field as `name: value`, for people to read."""
    return [f"{name}: {as_text(value)}" for name, value in metadata.items()]


class Position(NamedTuple):
    """Where a value lies among those that it can be compared with."""

    scale: Scale
    amount: float  # for a date, seconds since 1970


def position(value: Value, default: time = time.min) -> Position | None:
    """That of a number or an ISO 8601 date, also if it is written as text. A day alone takes the `default` time."""
    if isinstance(value, bool):
        return None
    if not isinstance(value, str):
        return Position("number", float(value))
    if (number := number_in(value)) is not None:
        return Position("number", float(number))
    if ISO_DAY.match(value) and (seconds := seconds_in(value, default)) is not None:
        return Position("date", seconds)
    return None


@dataclass(frozen=True)
class FieldSummary:
    """What the files of a collection have in one field."""

    name: str
    kind: Literal["text", "number", "date"]  # that of most files' values
    files: int  # that have the field
    distinct: int  # values
    values: list[str]  # the commonest, as text, in ascending order
    scales: list[Scale]  # of the ranges that can match


def summarise(files: Iterable[Mapping[str, Value]]) -> list[FieldSummary]:
    """The fields that the metadata of these files have, by name. `FieldCounts` keeps the same up file by file."""
    spelt: dict[str, Counter[str]] = defaultdict(Counter)
    for metadata in files:
        for name, value in metadata.items():
            spelt[name][as_text(value)] += 1
    names: dict[str, str] = {}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name in sorted(spelt):
        names.setdefault(folded(name), name)
        counts[folded(name)].update(spelt[name])
    return [summary_of(names[key], counts[key]) for key in sorted(names)]


def summary_of(name: str, counts: Counter[str]) -> FieldSummary:
    """That of one field, from how many files have each value, by the value's `as_text`."""
    positions = {value: position(value) for value in counts}
    on_scale: Counter[Scale] = Counter()
    for value, own in positions.items():
        if own:
            on_scale[own.scale] += counts[value]
    usual = [scale for scale, files in on_scale.items() if 2 * files > counts.total()]

    def order(value: str) -> tuple[bool, float, str]:
        own = positions[value]
        return own is None, own.amount if own else 0, folded(value)

    commonest = [value for value, _ in counts.most_common(LISTED_VALUES)]
    kind: Literal["text", "number", "date"] = usual[0] if usual else "text"
    return FieldSummary(name, kind, counts.total(), len(counts), sorted(commonest, key=order), sorted(on_scale))
