"""Keeps a collection up to date with its sources by listing them again and again, as any mount or bucket allows."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from indexer.errors import ResightError
from indexer.media.locations import Location
from indexer.pipeline.metadata import Description, check_room
from indexer.pipeline.run import Options, Report
from indexer.pipeline.update import Writer
from indexer.pipeline.walk import Listing, walk
from indexer.store.catalog import Catalog, Source
from indexer.store.originals import Signature
from indexer.store.records import File
from search_api.monitoring.running import Teller
from search_api.monitoring.settling import Settling, Verdict
from search_api.values.metadata_table import read_metadata

INTERVAL, BUCKET_INTERVAL = 2.0, 10.0  # seconds between two listings. Those of a bucket are paid for
RESTING = 4  # times as long as the listings took passes before the next, so that the disk gets some peace
# What a round reads at most, so that a new file need not wait for a whole backlog. Of a huge source it reads a share,
# since listing that again for every hundred files would take longer than reading them.
ROUND_FILES, ROUND_BYTES, ROUND_SHARE = 100, 200 << 20, 0.01


@dataclass(frozen=True)
class Watching:
    """How sources are watched."""

    settle: float  # seconds for which a file must stay as it is
    interval: float | None = None  # None goes by the kind of source
    metadata: Location | None = None  # a table, which is read again when it changes


class Watcher:
    """All that it must remember is in the collection, so it may be killed and started again at any time."""

    title = "indexing"

    def __init__(
        self, folder: Path, roots: Sequence[Location], options: Options, watching: Watching, teller: Teller
    ) -> None:
        """Refuses what `index` would refuse."""
        self._watching, self._teller = watching, teller
        self._table = _Table(watching.metadata, roots, teller) if watching.metadata else None
        options = replace(options, before_publishing=self._table.apply) if self._table else options
        self._writer = Writer(folder, roots, options, teller)
        self._settling: dict[str, Settling] = {}  # by the source's id
        self._known: dict[Source, dict[str, File]] = {}  # the catalog's files by their paths,
        self._known_version: str | None = None  # as of this version of it
        self._recorded: Mapping[Source, Listing] | None = None  # at the last update that went through
        self.growing = self.backlog = 0  # files, as of the last round
        self.has_skipped = False

    def step(self) -> float:
        """List the sources, and bring the collection up to date with all but the files that must wait."""
        catalog, started = self._writer.catalog, time.monotonic()
        catalog.refresh()
        listings = {source: walk(source.locate(), catalog.keeps_out) for source in self._writer.sources}
        listing_time = time.monotonic() - started
        verdicts = self._verdicts(listings)
        chosen = {source: _round_of(verdict.ready, listings[source].files) for source, verdict in verdicts.items()}
        self.growing = sum(len(verdict.growing) for verdict in verdicts.values())
        self.backlog = sum(len(verdict.ready) - len(chosen[source]) for source, verdict in verdicts.items())

        is_described_anew = bool(self._table and self._table.refresh())
        is_renamed = any(verdict.renamed for verdict in verdicts.values())
        is_simple = not is_described_anew and not is_renamed and self._has_only_arrivals(listings, chosen)
        self._recorded = None  # so that a failure is followed by a whole update, with or without anything new
        reports = self._add(chosen) if is_simple else [self._update(listings, verdicts, chosen)]
        self._recorded = listings
        for source, paths in chosen.items():
            for path in paths:
                self._settling[source.id].note_read(path, listings[source].files[path])
        for report in reports:
            self.has_skipped |= bool(report.problems)
            if report.indexed or report.removed:
                self._teller.say(_summary(report, self.backlog))
        return 0.0 if self.backlog else max(self._interval(), RESTING * listing_time)

    def _verdicts(self, listings: Mapping[Source, Listing]) -> dict[Source, Verdict]:
        catalog = self._writer.catalog
        if self._known_version != catalog.version or self._known.keys() != listings.keys():
            self._known = {source: catalog.files_of(source.id) for source in listings}
            self._known_version = catalog.version
        known = self._known
        absent = (known[source][path] for source in listings for path in known[source].keys() - listings[source].files)
        vanished = {(file.size, file.modified) for file in absent if file.content}
        verdicts, now = {}, time.monotonic()
        for source, listing in listings.items():
            seconds = 0 if source.is_remote else self._watching.settle  # an object appears only once it is whole
            settling = self._settling.setdefault(source.id, Settling(seconds))
            verdicts[source] = settling.judge(listing.files, known[source], vanished, now)
        return verdicts

    def _has_only_arrivals(self, listings: Mapping[Source, Listing], chosen: Mapping[Source, set[str]]) -> bool:
        """Whether all that has come, gone or is to be read since the last update is unknown to the collection."""
        if self._recorded is None or self._recorded.keys() != listings.keys():
            return False
        for source, listing in listings.items():
            before = self._recorded[source]
            touched = (before.files.keys() ^ listing.files.keys()) | chosen[source]
            if before.failures != listing.failures or any(path in self._known[source] for path in touched):
                return False
        return True

    def _add(self, chosen: Mapping[Source, set[str]]) -> list[Report]:
        """Index new files at a cost that does not grow with their sources."""
        catalog, known = self._writer.catalog, self._known
        reports = [self._writer.update_files(source, paths) for source, paths in chosen.items() if paths]
        for source, paths in chosen.items():
            known[source] |= {path: file for path in paths if (file := catalog.files.get((source.id, path)))}
        self._known_version = catalog.version
        return reports

    def _update(
        self, listings: Mapping[Source, Listing], verdicts: Mapping[Source, Verdict], chosen: Mapping[Source, set[str]]
    ) -> Report:
        waiting = {source: {*own.growing, *own.held, *own.ready} - chosen[source] for source, own in verdicts.items()}
        return self._writer.update(listings, lambda source, path: path not in waiting[source])

    def _interval(self) -> float:
        has_bucket = any(source.is_remote for source in self._writer.sources)
        return self._watching.interval or (BUCKET_INTERVAL if has_bucket else INTERVAL)


def _round_of(ready: Sequence[str], listed: Mapping[str, Signature]) -> set[str]:
    """The first of the ready files, and at least one."""
    chosen: set[str] = set()
    size = 0
    for path in ready:
        chosen.add(path)
        size += listed[path].size
        if (len(chosen) >= ROUND_FILES or size >= ROUND_BYTES) and len(chosen) >= ROUND_SHARE * len(listed):
            break
    return chosen


def _summary(report: Report, backlog: int) -> str:
    done = f"{report.indexed:,} files indexed ({report.frames:,} frames), {report.removed:,} removed"
    return f"{done}, {backlog:,} waiting" if backlog else done


class _Table:
    """A table of metadata that is kept up to date by someone else. Its rows may come before their files."""

    def __init__(self, location: Location, roots: Sequence[Location], teller: Teller) -> None:
        self._location, self._roots, self._teller = location, roots, teller
        self._signature: Signature | None = None
        with suppress(OSError):  # reading names the cause. The signature comes first, so that no edit is missed
            self._signature = Signature.of(location.stat())
        self._description = self._read()
        self._is_applied = False

    def refresh(self) -> bool:
        """Whether it has changed. While it cannot be read, it counts as it last was."""
        try:
            signature = Signature.of(self._location.stat())
            if signature == self._signature:
                return False
            self._description, self._signature, self._is_applied = self._read(), signature, False
        except (ResightError, OSError) as error:
            self._teller.say_once(f"the table of metadata is used as it last was: {error}")
            return False
        return True

    def apply(self, catalog: Catalog) -> None:
        """Record the fields of the files that the catalog has."""
        self._description.apply(catalog)
        if not self._is_applied and (unmatched := self._description.unmatched):
            entry, cause = unmatched[0]
            self._teller.say(f"{len(unmatched):,} rows of metadata are not used yet, such as {entry.name}: {cause}")
        self._is_applied = True

    def _read(self) -> Description:
        table = read_metadata(self._location)
        check_room([], table.entries)
        for note in table.notes:
            self._teller.say_once(note)
        return Description(table.entries, self._roots)
