"""Counts of the values of own metadata, kept up file by file, so that listing the fields reads no file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from indexer.store.layers import Layer
from indexer.store.metadata import FieldSummary, as_text, position, summary_of
from indexer.store.records import OwnFields
from indexer.store.spelling import folded
from indexer.store.stacks import Stack

TEXT = "text"  # stands for the scale of a value that has none
EXAMINED = 2000  # of a field's values on one scale, among which the commonest are looked for


class FieldCounts:
    """How many indexed files have each value of each field."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._values: Stack[tuple[str, str, str], int] = Stack(layers, "values")  # by field, scale and value
        self._totals: Stack[tuple[str, str], list[int]] = Stack(layers, "fields")  # [files, values] by field and scale
        self.stacks: list[Stack] = [self._values, self._totals]

    def count(self, metadata: OwnFields, change: int) -> None:
        """Add a file's fields, or with a `change` of -1 take them away."""
        for name, value in metadata.items():
            text = as_text(value)
            scale = own.scale if (own := position(text)) else TEXT
            key = name, scale, text
            before = self._values.get(key, 0)
            self._values.put(key, before + change or None)
            files, distinct = self._totals.get((name, scale), (0, 0))
            distinct += bool(before + change) - bool(before)
            self._totals.put((name, scale), [files + change, distinct] if distinct else None)

    def summaries(self) -> list[FieldSummary]:
        """The fields by name. Names that are the same once `folded` are one field."""
        spellings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, scale in sorted(self._totals):
            spellings[folded(name)].append((name, scale))
        return [self._summary(spellings[name]) for name in sorted(spellings)]

    def _summary(self, keys: list[tuple[str, str]]) -> FieldSummary:
        examined: Counter[str] = Counter()
        on_scale: Counter = Counter()
        unexamined = 0
        for name, scale in keys:
            files, distinct = self._totals[name, scale]
            on_scale[scale] += files
            unexamined += max(0, distinct - EXAMINED)
            for (*_, text), count in islice(self._values.below(name, scale), EXAMINED):
                examined[text] += count
        ((usual, files),) = on_scale.most_common(1)
        kind: Any = usual if 2 * files > on_scale.total() else TEXT
        summary = summary_of(keys[0][0], examined)
        return replace(summary, kind=kind, files=on_scale.total(), distinct=summary.distinct + unexamined)
