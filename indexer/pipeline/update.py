"""`resight index`: bring sources up to date."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from indexer.engines import check_engine
from indexer.errors import BadInput
from indexer.media.locations import Location
from indexer.pipeline.families import complete_features
from indexer.pipeline.intake import take_in
from indexer.pipeline.migration import is_outdated, open_collection
from indexer.pipeline.publish import publish
from indexer.pipeline.removal import readmit_location
from indexer.pipeline.run import IsReady, Options, Report, Run
from indexer.pipeline.walk import Listing, walk
from indexer.progress import SILENT, Progress
from indexer.store.activity import announced
from indexer.store.catalog import LIBRARY, Catalog
from indexer.store.collection import SETTINGS, Collection
from indexer.store.originals import Signature
from indexer.store.presets import choose_preset
from indexer.store.sources import Source, check_exists, real_location

PUBLISH_EVERY = 600.0  # seconds after which a long run makes what it has searchable


def _always(source: Source, path: str) -> bool:
    return True


def update(folder: Path, roots: Sequence[Location], options: Options, progress: Progress = SILENT) -> Report:
    """Add, update and remove the files of `roots` in the collection at `folder`, which is made if need be."""
    return Writer(folder, roots, options, progress).update()


class Writer:
    """Keeps a collection open for any number of changes to some of its sources. Not for several threads.

    Each change ends with the search index up to date. If the engine is away, it raises `Unavailable` with its files
    recorded, and the next change makes them searchable."""

    def __init__(self, folder: Path, roots: Sequence[Location], options: Options, progress: Progress = SILENT) -> None:
        """The collection is made if need be, and `roots` become sources of it."""
        roots = list(dict.fromkeys(root.resolve() for root in roots))
        catalog = Collection(folder).catalog() if (folder / SETTINGS).exists() else None
        _check_roots(folder.resolve(), roots, catalog)
        self._engine = check_engine(options.engine) if options.engine else None  # before hours of extraction
        self.collection, self.options, self.progress = Collection.create(folder), options, progress
        self.collection.check_writable()
        open_collection(self.collection.folder, progress, self._engine)
        if not self._engine:
            check_engine(self.collection.published().engine)
        if options.preset:
            choose_preset(self.collection, options.preset)
        self._may_lack_features = bool(options.preset)
        self.catalog = catalog or self.collection.catalog()
        self.catalog.refresh()
        for root in roots:
            if str(root) in self.catalog.dropped_roots:  # a removed source returns when it is named
                readmit_location(self.catalog, str(root))
        self._source_ids = [source.id for source in self.catalog.sources_at(roots)]

    @property
    def sources(self) -> list[Source]:
        """Those of the roots, as the catalog last showed them. One that the user has since removed is left out."""
        return [self.catalog.sources[id] for id in self._source_ids if id in self.catalog.sources]

    def update(self, listings: Mapping[Source, Listing] | None = None, is_ready: IsReady = _always) -> Report:
        """Bring whole sources up to date with their `listings`. By default, it walks all of its `sources`.

        A listed file that is not ready is neither read nor taken for absent."""
        with announced(self.collection, self.progress) as shown:
            self.catalog.refresh()
            if listings is None:
                listings = {source: walk(source.locate(), self.catalog.keeps_out) for source in self.sources}
            before = {source.id: self.catalog.files_of(source.id) for source in listings}
            return self._carry_out(Run(self.catalog, listings, before, self.options, shown), is_ready)

    def update_files(self, source: Source, paths: Iterable[str]) -> Report:
        """Bring only these files of a source up to date, and look at no other. One that is not there has left."""
        with announced(self.collection, self.progress) as shown:
            self.catalog.refresh()
            paths = list(paths)
            known = filter(None, (self.catalog.files.get((source.id, path)) for path in paths))
            before = {source.id: {file.path: file for file in known}}
            listings = {source: _listing_of(source, paths, self.catalog.keeps_out)}
            options = replace(self.options, confirm_deletions=True)
            return self._carry_out(Run(self.catalog, listings, before, options, shown), _always)

    def _carry_out(self, run: Run, is_ready: IsReady) -> Report:
        jobs, published_at = list(run.changes(is_ready)), time.monotonic()
        self._may_lack_features |= any(job.before and is_outdated(job.before) for job in jobs)
        with closing(take_in(self.collection, self.catalog, jobs, run.progress)) as files:  # stops its threads
            for file in files:
                run.note(file)
                if time.monotonic() - published_at > PUBLISH_EVERY:
                    self._publish(SILENT)
                    published_at = time.monotonic()
        run.settle_absences()
        completed = self._may_lack_features and complete_features(self.collection, self.catalog, run.progress)
        self._publish(run.progress, refit=bool(completed))
        self._may_lack_features = False
        return run.report

    def _publish(self, progress: Progress, refit: bool = False) -> None:
        if self.options.before_publishing:
            self.options.before_publishing(self.catalog)
        publish(self.collection, self._engine, progress, refit, self.catalog)
        self._engine = None  # from now on, wherever the collection is moved to


def _listing_of(source: Source, paths: Iterable[str], keeps_out: Callable[[str], bool]) -> Listing:
    """What a walk of the source would say about these paths."""
    listing = Listing()
    for path in paths:
        location = source.location(path)
        try:
            if keeps_out(location) or keeps_out(real_location(location)):
                listing.kept_out.add(path)
            else:
                listing.files[path] = Signature.of(source.locate(path).stat())
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            listing.failures[path] = error.strerror or str(error)
    return listing


def _check_roots(folder: Path, roots: Sequence[Location], catalog: Catalog | None) -> None:
    known = {source.root for source in catalog.sources.values()} if catalog else set()
    for root in roots:
        if str(root) not in known:
            check_exists(root)
        if root.is_relative_to(folder) and root != folder / LIBRARY:
            raise BadInput(f"{root} lies in the collection itself: give -c another folder")
