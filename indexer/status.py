"""`resight status`: what a collection holds. Reads only manifests, and loads no array library."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from indexer.activity import Activity, activities
from indexer.store.catalog import Catalog
from indexer.store.collection import FORMAT, Collection
from indexer.store.records import readable


@dataclass(frozen=True)
class SourceStatus:
    name: str
    root: str
    photos: int
    videos: int
    shots: int
    frames: int
    removed: int  # by `resight remove`


@dataclass(frozen=True)
class Skipped:
    source: str
    path: str
    cause: str


@dataclass(frozen=True)
class Status:
    format: int
    engine: str
    searchable: bool  # whether the search index holds all that is stored
    frames: int
    sources: list[SourceStatus]
    skipped: list[Skipped]
    indexing: list[Activity]  # one for each writer at work


def status(collection: Collection, catalog: Catalog) -> Status:
    counts: dict[str, Counter] = defaultdict(Counter)
    for file, content in catalog.indexed():
        counts[file.source].update({content.kind: 1, "shots": len(content.cuts), "frames": len(content.times)})
    for source, _ in catalog.excluded:
        counts[source]["removed"] += 1
    sources = [
        SourceStatus(
            name, readable(root), *(counts[id][what] for what in ("photo", "video", "shots", "frames", "removed"))
        )
        for id, name, root, _ in catalog.sources.values()
    ]
    skipped = [
        Skipped(catalog.sources[file.source].name, readable(file.path), cause)
        for file in catalog.files.values()
        if (cause := file.content.damage if file.content else file.problem)
    ]
    published, frames = collection.published(), sum(source.frames for source in sources)
    return Status(
        FORMAT,
        published.engine,
        not frames or published.catalog == catalog.version,
        frames,
        sources,
        skipped,
        activities(collection),
    )
