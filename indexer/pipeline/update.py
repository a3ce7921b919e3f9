"""`resight index`: bring sources up to date."""

import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from indexer.engines import check_engine
from indexer.errors import BadInput
from indexer.media.locations import Location
from indexer.pipeline.absences import doubts
from indexer.pipeline.extract import DEFAULT_FPS, PendingFile
from indexer.pipeline.families import complete_features
from indexer.pipeline.intake import take_in
from indexer.pipeline.migration import is_outdated, open_collection
from indexer.pipeline.publish import publish
from indexer.pipeline.removal import readmit_location
from indexer.pipeline.walk import Listing, walk
from indexer.progress import SILENT, Progress
from indexer.store.activity import announced
from indexer.store.catalog import LIBRARY, Catalog
from indexer.store.collection import SETTINGS, Collection
from indexer.store.presets import check_preset, choose_preset
from indexer.store.records import File, encoded
from indexer.store.sources import Source, check_exists

MIN_FPS, MAX_FPS = 0.01, 60.0
PUBLISH_EVERY = 600.0  # seconds after which a long run makes what it has searchable
NOT_MEDIA = "not a photograph or video"


@dataclass(frozen=True)
class Options:
    """How one run of `index` works."""

    engine: str | None = None  # None keeps the collection's
    fps: float | None = None  # None keeps each video's, and gives new ones DEFAULT_FPS
    shard: tuple[int, int] = (1, 1)  # this writer's number, from 1, and how many there are
    confirm_deletions: bool = False  # take absent files for deleted, even where a disk may not be mounted
    preset: str | None = None  # None keeps the collection's

    def __post_init__(self) -> None:
        if self.preset is not None:
            check_preset(self.preset)
        if self.fps is not None and not MIN_FPS <= self.fps <= MAX_FPS:
            raise BadInput(f"frames a second must be from {MIN_FPS:g} to {MAX_FPS:g}, not {self.fps:g}")
        if not 1 <= self.shard[0] <= self.shard[1]:
            raise BadInput("a shard is I/N with I from 1 to N, not {}/{}".format(*self.shard))

    def owns(self, path: str) -> bool:
        """Whether a file belongs to this writer's shard."""
        number, count = self.shard
        return count == 1 or zlib.crc32(encoded(path).encode()) % count == number - 1


@dataclass
class Report:
    """What a run did. All but `frames` count files."""

    indexed: int = 0
    frames: int = 0
    unchanged: int = 0
    removed: int = 0
    problems: list[tuple[str, str]] = field(default_factory=list)  # path and cause


def update(folder: Path, roots: Sequence[Location], options: Options, progress: Progress = SILENT) -> Report:
    """Add, update and remove the files of `roots` in the collection at `folder`, which is made if need be."""
    roots = list(dict.fromkeys(root.resolve() for root in roots))
    catalog = Collection(folder).catalog() if (folder / SETTINGS).exists() else None
    _check_roots(folder.resolve(), roots, catalog)
    engine = check_engine(options.engine) if options.engine else None  # before hours of extraction, not after
    collection = Collection.create(folder)
    collection.check_writable()
    open_collection(collection.folder, progress, engine)
    if not engine:
        check_engine(collection.published().engine)
    if options.preset:
        choose_preset(collection, options.preset)
    catalog = catalog or collection.catalog()
    may_lack_features = bool(options.preset) or any(map(is_outdated, catalog.files.values()))
    for root in roots:
        if str(root) in catalog.dropped_roots:  # a removed source returns when it is named
            readmit_location(catalog, str(root))
    with announced(collection, progress) as shown:
        run = _Run(catalog, catalog.sources_at(roots), options, shown)
        published_at = time.monotonic()
        with closing(take_in(collection, catalog, list(run.changes()), shown)) as files:  # stops its threads
            for file in files:
                run.note(file)
                if time.monotonic() - published_at > PUBLISH_EVERY:
                    publish(collection, engine, catalog=catalog)
                    published_at = time.monotonic()
        run.settle_absences()
        completed = may_lack_features and complete_features(collection, catalog, shown)
        publish(collection, engine, shown, refit=bool(completed), catalog=catalog)
    return run.report


def _check_roots(folder: Path, roots: Sequence[Location], catalog: Catalog | None) -> None:
    known = {source.root for source in catalog.sources.values()} if catalog else set()
    for root in roots:
        if str(root) not in known:
            check_exists(root)
        if root.is_relative_to(folder) and root != folder / LIBRARY:
            raise BadInput(f"{root} lies in the collection itself: give -c another folder")


class _Run:
    """Compares what the sources hold with what the catalog said at the start, and keeps the report."""

    def __init__(self, catalog: Catalog, sources: Sequence[Source], options: Options, progress: Progress) -> None:
        self.catalog, self.options, self.progress = catalog, options, progress
        self.sources = {source.id: source for source in sources}
        self.before: dict[str, dict[str, File]] = defaultdict(dict)  # by source and path
        for file in catalog.files.values():
            self.before[file.source][file.path] = file
        self.listings = {source: walk(source.locate(), catalog.keeps_out) for source in sources}
        self.arrived: set[str] = set()  # the contents that this run found at new paths
        self.report = Report()

    def changes(self) -> Iterator[PendingFile]:
        """The files to read."""
        for source, listing in self.listings.items():
            self._report_listing(source, listing)
            for path, signature in listing.files.items():
                if not self.options.owns(path):
                    continue
                old = self.before[source.id].get(path)
                old_fps = old.content.fps if old and old.content else None
                fps = self.options.fps or old_fps or DEFAULT_FPS
                is_settled = old is not None and not old.problem and not is_outdated(old)
                if old and is_settled and old.signature == signature and old_fps in (None, fps):
                    self._note_unchanged(old)
                else:
                    yield PendingFile(File.seen(source.id, path, signature), source.locate(path), fps, old)

    def note(self, file: File) -> None:
        """Take in a file that was read."""
        old = self.before[file.source].get(file.path)
        location = self.sources[file.source].locate(file.path)
        if file.problem:
            self._complain(location, file.problem)
        elif not file.content or (old and not old.problem and old.content == file.content):
            self._note_unchanged(file)
        else:
            self.report.indexed += 1
            self.report.frames += len(file.content.times)
            if file.content.damage:
                self._complain(location, f"{file.content.damage}; what could be read is indexed")
            if not old:
                self.arrived.add(file.content.id)

    def settle_absences(self) -> None:
        """Take out the files that were deleted or moved, and report those that may only be offline."""
        arrivals = self._arrivals()
        for source, listing in self.listings.items():
            before = self.before[source.id]
            absent = {path for path in before.keys() - listing.files.keys() if listing.hidden_by(path) is None}
            doubted = {path for id, path in self.catalog.missing if id == source.id}
            lost = {path for path in absent - listing.kept_out if self._is_lost(before[path], arrivals)}
            kept = set() if self.options.confirm_deletions else self._keep_doubtful(source, lost, doubted)
            gone, missing, back = (
                [(source.id, path) for path in paths if self.options.owns(path)]
                for paths in (absent - kept, kept - doubted, doubted & listing.files.keys())
            )
            self.report.removed += sum(before[path].content is not None for _, path in gone)
            self.catalog.note_absences(gone, missing, back)

    def _arrivals(self) -> set[tuple[int, int]]:
        """The sizes and times of the files at new paths. Another shard may have recorded some, so then all count."""
        is_shared = self.options.shard[1] > 1
        return {
            (signature.size, signature.modified)
            for source, listing in self.listings.items()
            for path, signature in listing.files.items()
            if is_shared or path not in self.before[source.id]
        }

    def _is_lost(self, file: File, arrivals: set[tuple[int, int]]) -> bool:
        """Whether an absent file was indexed, and has neither been moved nor been removed by the user."""
        if not file.content or file.content.id in self.arrived or (file.size, file.modified) in arrivals:
            return False
        return not self.catalog.keeps_out(self.sources[file.source].location(file.path))

    def _keep_doubtful(self, source: Source, lost: set[str], doubted: set[str]) -> set[str]:
        if not lost:
            return set()
        listing, indexed, kept = self.listings[source], self._indexed(source), set()
        for doubt in doubts(indexed, indexed & listing.files.keys(), lost, listing.folders, doubted):
            kept |= doubt.paths
            self._complain(
                source.locate(doubt.folder),
                f"{doubt.sign}, as when a disk is not mounted; what was indexed from it is kept ({len(doubt.paths):,} "
                "files). If they were deleted, run `resight index` on the source with --confirm-deletions",
            )
        return kept

    def _indexed(self, source: Source) -> set[str]:
        return {path for path, file in self.before[source.id].items() if file.content}

    def _report_listing(self, source: Source, listing: Listing) -> None:
        hiding = {listing.hidden_by(path) for path in self._indexed(source)} if listing.failures else set()
        for path, cause in listing.failures.items():
            kept = "; what was indexed from it is kept" if path in hiding else ""
            self._complain(source.locate(path), cause + kept)
        if self.catalog.keeps_out(source.root) and not listing.files:
            self.progress.problem(source.root, "it was removed; `resight remove --undo` lets it in again")

    def _note_unchanged(self, file: File) -> None:
        source = self.sources[file.source]
        if file.content:
            self.report.unchanged += 1
        elif source.is_file:
            self._complain(source.locate(file.path), NOT_MEDIA)

    def _complain(self, path: Location, cause: str) -> None:
        self.report.problems.append((str(path), cause))
        self.progress.problem(str(path), cause)
