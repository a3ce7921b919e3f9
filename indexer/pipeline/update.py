"""`resight index`: bring sources up to date."""

import time
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from indexer.errors import BadInput, NotFound
from indexer.pipeline.walk import looks_like_media, walk
from indexer.progress import SILENT, Progress
from indexer.store.activity import announced
from indexer.store.catalog import Catalog, Place, Source
from indexer.store.collection import LIBRARY, SETTINGS, Collection
from indexer.store.records import File, encoded

DEFAULT_FPS = 1.0
MIN_FPS, MAX_FPS = 0.01, 60.0
RECORD_EVERY = 10.0  # seconds between manifests; what a crash loses is only this bookkeeping, not the features
PUBLISH_EVERY = 600.0  # seconds after which a long run makes what it has searchable


@dataclass(frozen=True)
class Options:
    engine: str | None = None  # None keeps the collection's
    fps: float | None = None  # None keeps each video's, and gives new ones DEFAULT_FPS
    shard: tuple[int, int] = (1, 1)  # this writer's number, from 1, and how many there are

    def __post_init__(self) -> None:
        if self.fps is not None and not MIN_FPS <= self.fps <= MAX_FPS:
            raise BadInput(f"frames a second must be from {MIN_FPS:g} to {MAX_FPS:g}, not {self.fps:g}")
        if not 1 <= self.shard[0] <= self.shard[1]:
            raise BadInput("a shard is I/N with I from 1 to N, not {}/{}".format(*self.shard))

    def owns(self, path: str) -> bool:
        return self.shard[1] == 1 or zlib.crc32(encoded(path).encode()) % self.shard[1] == self.shard[0] - 1


@dataclass
class Report:
    indexed: int = 0
    frames: int = 0
    unchanged: int = 0
    removed: int = 0
    problems: list[tuple[str, str]] = field(default_factory=list)  # path and cause


def update(folder: Path, roots: Sequence[Path], options: Options, progress: Progress = SILENT) -> Report:
    """Add, update and remove the files of `roots` in the collection at `folder`, which is made if need be."""
    from indexer.engines import check_engine
    from indexer.pipeline.migration import open_collection
    from indexer.pipeline.publish import publish

    roots = list(dict.fromkeys(root.resolve() for root in roots))
    catalog = Collection(folder).catalog() if (folder / SETTINGS).exists() else None
    known = {source.root for source in catalog.sources.values()} if catalog else set()
    for root in roots:
        if not root.exists() and str(root) not in known:
            raise NotFound(f"{root} does not exist")
        if root.is_relative_to(folder.resolve()) and root != folder.resolve() / LIBRARY:
            raise BadInput(f"{root} lies in the collection itself: give -c another folder")
    engine = check_engine(options.engine) if options.engine else None  # before hours of extraction, not after
    collection = open_collection(Collection.create(folder).folder, progress, engine)
    if not engine:
        check_engine(collection.published().engine)
    with announced(collection, progress) as shown:
        run = _Run(collection, catalog or collection.catalog(), options, shown)
        changes = [change for source in run.catalog.sources_at(roots) for change in run.changes(source)]
        with closing(run.extract(changes)) as files:  # stops the threads when this loop fails, too
            for file in files:
                if run.note(file):
                    publish(collection, engine, catalog=run.catalog)
        run.catalog.record(run.unrecorded, run.gone)
        publish(collection, engine, shown, catalog=run.catalog)
    return run.report


class _Run:
    def __init__(self, collection: Collection, catalog: Catalog, options: Options, progress: Progress) -> None:
        self.collection, self.catalog, self.options, self.progress = collection, catalog, options, progress
        self.before: dict[str, dict[str, File]] = defaultdict(dict)  # by source and path
        for file in self.catalog.files.values():
            self.before[file.source][file.path] = file
        self.report = Report()
        self.unrecorded: list[File] = []
        self.gone: list[Place] = []
        self.recorded_at = self.published_at = time.monotonic()

    def changes(self, source: Source) -> Iterator[tuple[File, float]]:
        """The files to read, each with its frames a second. Notes those that are gone."""
        listing = walk(Path(source.root))
        before = self.before[source.id]
        indexed = {path for path, file in before.items() if file.content}
        if indexed and not listing.failures and not any(p in indexed or looks_like_media(p) for p in listing.files):
            listing.failures[""] = "it is empty, like a disk that is not mounted"
        hiding = {listing.hidden_by(path) for path in indexed} if listing.failures else set()
        for path, cause in listing.failures.items():
            self.complain(
                source.locate(path), f"{cause}; what was indexed from it is kept" if path in hiding else cause
            )
        for path in before.keys() - listing.files.keys():
            if self.options.owns(path) and listing.hidden_by(path) is None:
                self.gone.append((source.id, path))
                self.report.removed += path in indexed
        for path, (size, modified) in listing.files.items():
            if not self.options.owns(path) or (source.id, path) in self.catalog.excluded:
                continue
            old = before.get(path)
            old_fps = old.content.fps if old and old.content else None
            fps = self.options.fps or old_fps or DEFAULT_FPS
            if old and (old.size, old.modified) == (size, modified) and not old.problem and old_fps in (None, fps):
                if not old.content and source.is_file:
                    self.complain(source.locate(path), "not a photograph or video")
                self.report.unchanged += bool(old.content)
            else:
                yield File(source.id, path, size, modified), fps

    def extract(self, changes: list[tuple[File, float]]) -> Generator[File, None, None]:
        if changes:
            from indexer.pipeline.extract import Extraction, PendingFile

            jobs = [PendingFile(file, self.catalog.locate(file), fps) for file, fps in changes]
            yield from Extraction(self.collection, jobs, dict(self.catalog.contents), self.progress)

    def note(self, file: File) -> bool:
        """Take in a finished file. True when it is time to publish."""
        if file.content:
            self.report.indexed += 1
            self.report.frames += len(file.content.times)
            if file.content.damage:
                self.complain(self.catalog.locate(file), f"{file.content.damage}; the rest is indexed")
        elif file.problem or self.catalog.sources[file.source].is_file:
            self.complain(self.catalog.locate(file), file.problem or "not a photograph or video")
        if self.catalog.files.get((file.source, file.path)) != file:
            self.unrecorded.append(file)
        if (now := time.monotonic()) - self.recorded_at < RECORD_EVERY:
            return False
        self.catalog.record(self.unrecorded)
        self.unrecorded, self.recorded_at = [], now
        if due := now - self.published_at > PUBLISH_EVERY:
            self.published_at = now
        return due

    def complain(self, path: Path, cause: str) -> None:
        self.report.problems.append((str(path), cause))
        self.progress.problem(str(path), cause)
