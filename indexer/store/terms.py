"""Own metadata as terms, which is all that the engines see of it.

A term is 28 hexadecimal digits: a hash of the field's name and of the way to compare, and then the value. For equality
the value is hashed too. For ranges it is written so that terms sort as their numbers or dates do. So every condition is
some ranges of terms, one keyword field holds all of users' fields, and none of their text reaches an engine.
"""

import hashlib
import math
import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from indexer.store.metadata import Position, Scale, Value, as_text, position
from indexer.store.spelling import DAY_LENGTH, LEADING_ZERO, folded, number_in

FIELD_BYTES, VALUE_BYTES = 6, 8
SIGN_BIT, ALL_BITS = 1 << 63, (1 << 64) - 1
DAY_SECONDS = 86_400
REMEMBERED = 1 << 14  # pairs of field and value, most of which many files share


class TermRange(NamedTuple):
    """The terms from `first` to `last`, both included."""

    first: str
    last: str


def terms_of(metadata: Mapping[str, Value]) -> tuple[str, ...]:
    """Those of a file, in ascending order."""
    return tuple(sorted({term for name, value in metadata.items() for term in _value_terms(name, value)}))


def equal_to(name: str, value: Value) -> list[str]:
    """The terms that match a value. "7" and 7 match each other, and a day matches all its moments."""
    own, text = position(value), as_text(value).strip()
    if own and own.scale == "date":
        return [_day(name, own) if len(text) == DAY_LENGTH else _sortable(name, own)]
    terms = [_hashed(name, "text", value)]
    number = number_in(text) if isinstance(value, str | bool) else value
    if number is not None and not LEADING_ZERO.match(text):
        terms.append(_hashed(name, "amount", number))
    return terms


def between(name: str, scale: Scale, least: float = -math.inf, most: float = math.inf) -> TermRange:
    """What matches the numbers or dates from `least` to `most`, both included."""
    return TermRange(_sortable(name, Position(scale, least)), _sortable(name, Position(scale, most)))


@lru_cache(REMEMBERED, typed=True)
def _value_terms(name: str, value: Value) -> tuple[str, ...]:
    own = position(value)
    if own and own.scale == "date":
        return _day(name, own), _sortable(name, own)
    equality = _hashed(name, "text" if isinstance(value, str | bool) else "amount", value)
    return (equality, _sortable(name, own)) if own else (equality,)


def _hashed(name: str, comparison: str, value: Value) -> str:
    return _prefix(name, comparison) + _digest(folded(as_text(value)), VALUE_BYTES)


def _day(name: str, own: Position) -> str:
    return _hashed(name, "day", own.amount // DAY_SECONDS)


def _sortable(name: str, own: Position) -> str:
    """The bits of a float sort as it does, once the sign of a positive one is set and a negative one is inverted."""
    (bits,) = struct.unpack(">Q", struct.pack(">d", own.amount + 0.0))  # the sum turns -0 into 0
    return f"{_prefix(name, own.scale)}{bits ^ (ALL_BITS if bits & SIGN_BIT else SIGN_BIT):016x}"


@lru_cache(REMEMBERED)
def _prefix(name: str, comparison: str) -> str:
    return _digest(f"{comparison} {folded(name)}", FIELD_BYTES)


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()
