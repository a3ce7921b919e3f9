"""`resight status`: what a collection holds. Reads the catalog's running counts, and loads no array library."""

import posixpath
import threading
from collections import defaultdict
from dataclasses import dataclass

from indexer.store.activity import Activity, activities
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection
from indexer.store.records import readable

COUNTED = ("photo", "video", "shots", "frames", "removed")


@dataclass(frozen=True)
class SourceStatus:
    """How much of a source is indexed."""

    name: str
    root: str
    photos: int
    videos: int
    shots: int
    frames: int
    removed: int  # by `resight remove`


@dataclass(frozen=True)
class Skipped:
    """A file or folder that is not indexed, or not wholly, or is missing."""

    source: str
    path: str
    cause: str


@dataclass(frozen=True)
class Status:
    """What a collection holds, and who is writing to it."""

    format: int
    engine: str
    searchable: bool  # whether the search index holds all that is stored
    frames: int
    sources: list[SourceStatus]
    skipped: list[Skipped]
    indexing: list[Activity]  # one for each writer at work


class Watcher:
    """For any number of threads. The lists are made again only when a manifest has come."""

    def __init__(self, collection: Collection) -> None:
        self.collection, self._lock = collection, threading.Lock()
        self._catalog: Catalog | None = None
        self._counted: tuple[str, list[SourceStatus], list[Skipped]] = "", [], []

    def status(self) -> Status:
        """The collection as it is now."""
        with self._lock:
            self._catalog = self._catalog or self.collection.catalog()
            self._catalog.refresh()
            if self._counted[0] != self._catalog.version:
                self._counted = self._catalog.version, *_count(self._catalog)
            version, sources, skipped = self._counted
        published, frames = self.collection.published(), sum(source.frames for source in sources)
        awaits_upgrade = bool(published.index) and not published.checkpoint  # which the next search does by itself
        searchable, writers = not frames or published.catalog == version or awaits_upgrade, activities(self.collection)
        return Status(self.collection.format, published.engine, searchable, frames, sources, skipped, writers)


def _count(catalog: Catalog) -> tuple[list[SourceStatus], list[Skipped]]:
    sources = []
    for id, name, root, _ in catalog.sources.values():
        counts = catalog.counts(id)
        sources.append(SourceStatus(name, readable(root), *(counts[what] for what in COUNTED)))
    skipped = [
        Skipped(catalog.sources[source].name, readable(path), cause)
        for (source, path), cause in sorted(catalog.state.troubles.items())
    ]
    return sources, skipped + _missing(catalog)


def _missing(catalog: Catalog) -> list[Skipped]:
    """One entry for each source with files that are kept although they are not there."""
    paths: dict[str, list[str]] = defaultdict(list)
    for source, path in sorted(catalog.state.missing):
        paths[catalog.sources[source].name].append(path)
    cause = "files are missing, and are kept until they return or `resight index --confirm-deletions` is run"
    return [Skipped(name, readable(posixpath.commonpath(own)), f"{len(own):,} {cause}") for name, own in paths.items()]
