"""Which files have arrived since a topic began to stand, and which of them have been checked."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from indexer.store.collection import Collection
from indexer.store.files import read_json, write_json
from indexer.store.table import FrameTable


class Arrival(NamedTuple):
    """Some bytes, at the time when they entered the collection. Moving, touching or describing a file keeps both."""

    added: float
    content: str

    def first_row(self, table: FrameTable) -> int | None:
        """That of its file, or else of a copy. None if it has left the collection."""
        rows = [int(table.firsts[number]) for number in table.copies(self.content)]
        return min(rows, key=lambda row: table.file(row).added != self.added, default=None)


class Ledger:
    """A mark for each arrival that has been checked, and for one that is only partly checked, the topics that are."""

    def __init__(self, collection: Collection) -> None:
        self._folder = collection.folder / "monitoring"
        self._marked = np.zeros(0, np.int64)  # the keys of files that were seen to have a mark

    def unchecked(self, table: FrameTable, since: float) -> list[Arrival]:
        """The oldest first. Only the records of files that were not known to be checked are read."""
        rows = table.added_since(since)
        is_marked = np.isin(table.keys[rows], self._marked)
        found = set()
        for place in np.flatnonzero(~is_marked).tolist():
            arrival = Arrival(table.file(rows[place]).added, table.content(rows[place]).id)
            is_marked[place] = self._mark(arrival).exists()
            if not is_marked[place]:
                found.add(arrival)
        self._marked = table.keys[rows[is_marked]]
        return sorted(found)

    def is_begun(self, arrival: Arrival) -> bool:
        """Whether an unchecked arrival has had its turn, and waits for something that cannot be read."""
        return self._notes(arrival).exists()

    def topics_done(self, arrival: Arrival) -> set[str]:
        """The ids of those for which an unchecked arrival need not be looked at again."""
        path = self._notes(arrival)
        return set(read_json(path)) if path.exists() else set()

    def note_topics_done(self, arrival: Arrival, topics: set[str]) -> None:
        """For an arrival that other topics must still wait for."""
        write_json(self._notes(arrival), sorted(topics))

    def mark(self, arrival: Arrival) -> None:
        """A mark that a power cut loses costs only the work of checking again."""
        self._mark(arrival).parent.mkdir(parents=True, exist_ok=True)
        self._mark(arrival).touch()
        self._notes(arrival).unlink(missing_ok=True)

    def _mark(self, arrival: Arrival) -> Path:
        return self._folder / "checked" / arrival.content[:2] / f"{arrival.content}-{round(1000 * arrival.added)}"

    def _notes(self, arrival: Arrival) -> Path:
        return self._folder / "partly-checked" / f"{self._mark(arrival).name}.json"
