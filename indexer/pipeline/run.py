"""One run of `index`: which of the listed files to read, which of the known ones have left, and what to report."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from indexer.errors import BadInput
from indexer.media.locations import Location
from indexer.pipeline.absences import doubts
from indexer.pipeline.extract import DEFAULT_FPS, PendingFile
from indexer.pipeline.migration import is_outdated
from indexer.pipeline.walk import Listing
from indexer.progress import Progress
from indexer.store.catalog import Catalog
from indexer.store.presets import check_preset
from indexer.store.records import File, encoded
from indexer.store.sources import Source

MIN_FPS, MAX_FPS = 0.01, 60.0
NOT_MEDIA = "not a photograph or video"

IsReady = Callable[[Source, str], bool]  # whether the file at a path below a source may be read now


@dataclass(frozen=True)
class Options:
    """How one run of `index` works."""

    engine: str | None = None  # None keeps the collection's
    fps: float | None = None  # None keeps each video's, and gives new ones DEFAULT_FPS
    shard: tuple[int, int] = (1, 1)  # this writer's number, from 1, and how many there are
    confirm_deletions: bool = False  # take absent files for deleted, even where a disk may not be mounted
    preset: str | None = None  # None keeps the collection's
    before_publishing: Callable[[Catalog], None] | None = None  # called each time before new files become searchable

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


class Run:
    """Compares what the sources hold with what the catalog said at the start, and keeps the report."""

    def __init__(
        self,
        catalog: Catalog,
        listings: Mapping[Source, Listing],
        before: Mapping[str, Mapping[str, File]],  # by the source's id, and by path
        options: Options,
        progress: Progress,
    ) -> None:
        self.catalog, self.options, self.progress = catalog, options, progress
        self.listings, self.before = listings, before
        self.sources = {source.id: source for source in listings}
        self.arrived: set[str] = set()  # the contents that this run found at new paths
        self.report = Report()

    def changes(self, is_ready: IsReady) -> Iterator[PendingFile]:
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
                elif is_ready(source, path):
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
            doubted = self.catalog.missing_from(source.id) & before.keys()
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
