"""The facts of many files as arrays, so that a filter is applied to all of them at once."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from indexer.store.filters import Facts, Filter
from indexer.store.terms import TermRange

PREFIX = "facts."
TEXTS = ("source", "path", "kind")


def fact_arrays(files: Sequence[Facts]) -> dict[str, np.ndarray]:
    """The arrays for `FactColumns`, by name. Those that would say nothing are left out."""
    arrays = {name: np.array([getattr(facts, name) for facts in files], np.bytes_) for name in TEXTS}
    arrays["date"] = np.array([facts.date for facts in files], np.int64)
    if any(facts.added for facts in files):
        arrays["added"] = np.array([facts.added for facts in files], np.int64)
    if any(facts.terms for facts in files):
        arrays |= _inverted([facts.terms for facts in files])
    return {PREFIX + name: array for name, array in arrays.items()}


def _inverted(files: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """An inverted file: term i of the sorted `terms` is held by the files `holders[starts[i]:starts[i + 1]]`."""
    distinct = sorted({term for terms in files for term in terms})
    numbers = {term: number for number, term in enumerate(distinct)}
    held = np.array([numbers[term] for terms in files for term in terms], np.int32)
    holders = np.repeat(np.arange(len(files), dtype=np.int32), [len(terms) for terms in files])
    return {
        "terms": np.array(distinct, np.bytes_),
        "holders": holders[np.argsort(held, kind="stable")],
        "starts": np.append(0, np.bincount(held).cumsum()),
    }


class FactColumns:
    """Reads what `fact_arrays` made, from among any other arrays. It touches only those that a filter needs."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays, self._count = arrays, len(arrays[f"{PREFIX}date"])

    def admitted(self, where: Filter) -> np.ndarray:
        """For each file, whether it passes: `Filter.admits` for all of them."""
        passes = np.ones(self._count, bool)
        if where.path_prefix:
            passes &= np.strings.startswith(self._column("path"), where.path_prefix.encode())
        if where.sources:
            passes &= np.isin(self._column("source"), [source.encode() for source in where.sources])
        if where.kind:
            passes &= self._column("kind") == where.kind.encode()
        for name, (first, last) in where.periods.items():
            if first is not None:
                passes &= self._column(name) >= first
            if last is not None:
                passes &= self._column(name) <= last
        for alternatives in where.metadata:
            passes &= self._holding_any(alternatives)
        return passes

    def facts(self, number: int) -> Facts:
        """Those of one file, as they were given."""
        source, path, kind = (self._column(name)[number].decode() for name in TEXTS)
        date, added = (int(self._column(name)[number]) for name in ("date", "added"))
        return Facts(source, path, kind, date, added, tuple(self._terms_by_file[number]))

    def _column(self, name: str) -> np.ndarray:
        if name == "added" and PREFIX + name not in self._arrays:
            return np.broadcast_to(0, self._count)
        return self._arrays[PREFIX + name]

    @property
    def _has_terms(self) -> bool:
        return f"{PREFIX}terms" in self._arrays

    def _holding_any(self, ranges: Sequence[TermRange]) -> np.ndarray:
        holding = np.zeros(self._count, bool)
        if self._has_terms:
            terms, holders, starts = map(self._column, ("terms", "holders", "starts"))
            for first, last in ranges:
                start, end = terms.searchsorted(first.encode()), terms.searchsorted(last.encode(), "right")
                holding[holders[starts[start] : starts[end]]] = True
        return holding

    @cached_property
    def _terms_by_file(self) -> list[list[str]]:
        by_file: list[list[str]] = [[] for _ in range(self._count)]
        if self._has_terms:
            terms, holders, starts = (self._column(name).tolist() for name in ("terms", "holders", "starts"))
            for term, start, end in zip(map(bytes.decode, terms), starts, starts[1:], strict=False):
                for holder in holders[start:end]:
                    by_file[holder].append(term)
        return by_file
