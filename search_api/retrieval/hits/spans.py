"""Which hits cover which moments."""

from collections import defaultdict
from collections.abc import Iterable

from indexer.store.table import FrameTable
from search_api.retrieval.hits import Span


class Spans:
    """Stretches of files, each given by any row of its file. None stands for the whole file."""

    def __init__(self, table: FrameTable, spans: Iterable[tuple[int, Span | None]]) -> None:
        self._owners = table.owners
        self._spans: dict[int, list[Span | None]] = defaultdict(list)
        for row, span in spans:
            self._spans[self._owners[row]].append(span)

    def around(self, row: int, span: Span) -> Span | None:
        """The first stretch of that row's file that overlaps `span`."""
        known = self._spans.get(self._owners[row], ())
        return next((other for other in known if other and other[0] < span[1] and span[0] < other[1]), None)

    def meets(self, row: int, span: Span | None) -> bool:
        """Whether any stretch has a moment in common with this one."""
        known = self._spans.get(self._owners[row])
        return bool(known and (not span or None in known or self.around(row, span)))


def moment(table: FrameTable, row: int) -> Span | None:
    """The millisecond of a keyframe, or None for a photograph."""
    return None if table.content(row).fps is None else (table.time(row), round(table.time(row) + 0.001, 3))
