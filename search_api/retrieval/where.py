"""Conditions on own metadata, as users write them: `{"channel": ["BBC1", "ITV"], "year": {"gte": 2019}}`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from typing import Any

import numpy as np

from indexer.errors import BadInput, TooLarge
from indexer.store.metadata import FieldSummary, Position, Scale, Value, check_name, check_value, position
from indexer.store.spelling import folded
from indexer.store.terms import TermRange, between, equal_to

Range = Mapping[str, Value | date]  # by the keys of `BOUNDS`
Alternative = Value | date | Range
Where = Mapping[str, Alternative | Sequence[Alternative]]  # each field must have one of its alternatives

BOUNDS = {">=": "gte", "<=": "lte", ">": "gt", "<": "lt"}
MAX_VALUES = 10_000  # in one filter
MAX_CLAUSES = 18  # fields and ranges: what Elasticsearch's 1,024 clauses leave beside tokens and the other filters
CONDITION = re.compile(r"([^=<>]*?)\s*(>=|<=|==|=|>|<)\s*(.*)", re.DOTALL)
FORMS = "FIELD=VALUE, FIELD=FROM..TO, FIELD>=VALUE or FIELD<=VALUE"


def parse_where(conditions: Iterable[str]) -> dict[str, list[Alternative]]:
    """Conditions as on the command line. A field's values are alternatives, and its bounds together are one more."""
    spellings: dict[str, str] = {}
    where: dict[str, list[Alternative]] = {}
    bounds: dict[str, dict[str, Value | date]] = {}
    for condition in conditions:
        parts = CONDITION.fullmatch(condition.strip())
        if not parts or not parts[1] or not parts[3] or parts[1].endswith("!"):
            raise BadInput(f"a condition is written {FORMS}, not {condition[:100]!r}")
        name, sign, value = parts.groups()
        name = spellings.setdefault(folded(name), name)
        alternatives = where.setdefault(name, [])
        if sign not in BOUNDS:
            alternatives.append(_span(value) or value)
        elif BOUNDS[sign] in bounds.setdefault(name, {}):
            raise BadInput(f"{name}{sign} is given twice: for several ranges, write each as {name}=FROM..TO")
        else:
            bounds[name][BOUNDS[sign]] = value
    for name, own in bounds.items():
        where[name].append(own)
    return where


def _span(text: str) -> Range | None:
    """`FROM..TO`, of which one end may be left out. Dots between anything but numbers or dates are only text."""
    first, dots, last = text.partition("..")
    ends = {bound: end.strip() for bound, end in (("gte", first), ("lte", last)) if end.strip()}
    return ends if dots and ends and all(map(position, ends.values())) else None


def term_ranges(where: Where) -> tuple[tuple[TermRange, ...], ...]:
    """The conditions as `Filter.metadata` takes them. What makes no sense is refused."""
    if not isinstance(where, Mapping):
        raise BadInput(f"`where` gives each field its value, as in {{'channel': 'BBC1'}}; {where!r:.100} does not")
    listed = {name: _alternatives(name, wanted) for name, wanted in where.items()}
    if sum(map(len, listed.values())) > MAX_VALUES:
        raise TooLarge(f"a filter names at most {MAX_VALUES:,} values")
    conditions = tuple(
        tuple(terms for alternative in alternatives for terms in _matching(name, alternative))
        for name, alternatives in listed.items()
    )
    if sum(map(_clause_count, conditions)) > MAX_CLAUSES:
        raise TooLarge(f"a filter has at most {MAX_CLAUSES} conditions: each range or list of values is one")
    return conditions


def check_fields(where: Where, fields: Sequence[FieldSummary]) -> None:
    """Refuses a field that no file has, and a range that none of a field's values could lie in."""
    known = {folded(field.name): field for field in fields}
    for name, wanted in where.items():
        if not (field := known.get(folded(name))):
            names = ", ".join(field.name for field in fields) or "none: add some with `resight index --metadata`"
            raise BadInput(f"no file has a field named {name!r}; the collection has: {names}")
        for alternative in _alternatives(name, wanted):
            if isinstance(alternative, Mapping) and (scale := _limits(name, alternative)[0]) not in field.scales:
                raise BadInput(f"the field {name!r} holds no {scale}s, but values such as {field.values[0]!r:.100}")


def _alternatives(name: str, wanted: Any) -> list[Alternative]:
    check_name(name)
    if hasattr(wanted, "tolist"):  # from NumPy or pandas
        wanted = wanted.tolist()
    alternatives = list(wanted) if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
    if not alternatives:
        raise BadInput(f"the list of values for {name!r} is empty, so nothing could match")
    return alternatives


def _clause_count(ranges: Sequence[TermRange]) -> int:
    wide = sum(first != last for first, last in ranges)
    return wide + (wide < len(ranges))


def _matching(name: str, alternative: Alternative) -> list[TermRange]:
    if isinstance(alternative, Mapping):
        return [between(name, *_limits(name, alternative))]
    return [TermRange(term, term) for term in equal_to(name, _plain(name, alternative))]


def _plain(name: str, value: Value | date) -> Value:
    native = value.item() if isinstance(value, np.generic) else value
    plain = native.isoformat() if isinstance(native, date) else native
    check_value(name, plain)
    return plain


def _limits(name: str, bounds: Range) -> tuple[Scale, float, float]:
    """A range's scale, and the least and the most that lie in it."""
    if not bounds or bounds.keys() - set(BOUNDS.values()):
        raise BadInput(f"a range of {name!r} has some of the keys gte, lte, gt and lt, not {list(bounds)!r:.100}")
    limits = {bound: _limit(name, bound, _plain(name, value)) for bound, value in bounds.items()}
    scale, *others = {limit.scale for limit in limits.values()}
    if others:
        raise BadInput(f"the range of {name!r} has a number at one end and a date at the other")
    least = max((limits[bound].amount for bound in ("gte", "gt") if bound in limits), default=-math.inf)
    most = min((limits[bound].amount for bound in ("lte", "lt") if bound in limits), default=math.inf)
    if least > most:
        raise BadInput(f"the range of {name!r} ends before it starts")
    return scale, least, most


def _limit(name: str, bound: str, value: Value) -> Position:
    """The outermost that a bound lets in. A day is all of that day."""
    own = position(value, time.max if bound in ("lte", "gt") else time.min)
    if not own:
        raise BadInput(f"a range of {name!r} takes numbers such as 2.5 or dates such as 2024-12-31, not {value!r:.100}")
    if bound in ("gte", "lte"):
        return own
    return own._replace(amount=math.nextafter(own.amount, math.inf if bound == "gt" else -math.inf))
