"""What a collection holds at this moment. The view follows what writers publish."""

import threading
from collections.abc import Callable
from typing import TypeVar

from indexer.errors import BadInput, ResightError
from indexer.store.collection import Collection, Published
from indexer.store.table import FrameTable
from search_api.retrieval.snapshot import Snapshot

T = TypeVar("T")


class View:
    """It only reads, and any number of threads may share it."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self._lock = threading.RLock()
        self._seen: tuple[Published, FrameTable] | None = None
        self._snapshot: Snapshot | None = None

    def table(self) -> FrameTable:
        """The files and frames of the collection."""
        return self._current()[1]

    def snapshot(self) -> Snapshot | None:
        """The table with the index that belongs to it, or None while nothing is searchable."""
        with self._lock:
            published, table = self._current()
            if not published.index or not len(table):
                return None
            if not self._snapshot or self._snapshot.published != published:
                self._snapshot = Snapshot.open(self.collection, published, table, self._snapshot)
            return self._snapshot

    def consistently(self, job: Callable[[Snapshot], T], nothing: T) -> T:
        """Run `job` on one snapshot. If a writer replaces the index under it, it runs again on the new one."""
        while True:
            seen = self.collection.published()
            try:
                snapshot = self.snapshot()
                return job(snapshot) if snapshot else nothing
            except ResightError as error:
                if isinstance(error, BadInput) or self.collection.published() == seen:
                    raise

    def _current(self) -> tuple[Published, FrameTable]:
        with self._lock:
            published = self.collection.published()
            if not self._seen or self._seen[0] != published:
                table = FrameTable.saved(self.collection, published) or FrameTable.of(self.collection.catalog())
                self._seen = published, table
            return self._seen
