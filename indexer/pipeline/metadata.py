"""Giving files their own metadata. Nothing is extracted again: their documents are only put again."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from indexer.errors import BadInput, NotFound
from indexer.media.locations import Location
from indexer.pipeline.publish import publish
from indexer.pipeline.run import Options, Report
from indexer.pipeline.update import update
from indexer.progress import SILENT, Progress
from indexer.store.catalog import Catalog, source_named
from indexer.store.collection import SETTINGS, Collection
from indexer.store.metadata import Changes, Entry, check_field_count, merged
from indexer.store.records import File, composed, readable
from indexer.store.removals import Place
from indexer.store.spelling import folded
from indexer.store.table import FrameTable


@dataclass
class Described(Report):
    """What a run with metadata did."""

    described: int = 0  # files whose fields changed
    unmatched: list[tuple[str, str]] = field(default_factory=list)  # each entry that was passed over, and why


class Description:
    """Entries, to be applied to a catalog. That can be done again and again, as more of their files arrive."""

    def __init__(self, entries: Sequence[Entry], roots: Iterable[Location] | None = None) -> None:
        """With `roots`, only the files of those sources are meant."""
        self.entries, self.roots = entries, None if roots is None else {str(root.resolve()) for root in roots}
        self.changed: set[Place] = set()
        self.unmatched: list[tuple[Entry, str]] = []  # as of the last matching, each with its cause

    def apply(self, catalog: Catalog) -> None:
        """Record the fields of those files that the catalog has. It is for the caller to publish them."""
        self.changed |= change_fields(catalog, self.match(catalog))

    def match(self, catalog: Catalog) -> dict[Place, Changes]:
        """The changes for each file that an entry names."""
        files, self.unmatched = _Files(catalog, self.roots), []
        first: dict[Place, Entry] = {}
        for entry in self.entries:
            try:
                places = files.named(entry)
            except BadInput as error:
                self.unmatched.append((entry, str(error)))
                continue
            rivals = [first[place] for place in places if first.setdefault(place, entry).changes != entry.changes]
            if rivals:
                self.unmatched.append((entry, f"its file has other values at {rivals[0].name}, which are kept"))
        return {place: entry.changes for place, entry in first.items()}

    def report(self, run: Report, progress: Progress, is_own: Callable[[str], bool] = lambda _: True) -> Described:
        """That of a run, with what came of the entries. `progress` is told of those that were passed over."""
        unmatched = [(entry.name, cause) for entry, cause in self.unmatched if is_own(_tidied(entry.path))]
        for name, cause in unmatched:
            progress.problem(name, cause)
        return Described(**vars(run), described=len(self.changed), unmatched=unmatched)


def index_described(
    folder: Path, roots: Sequence[Location], options: Options, entries: Sequence[Entry], progress: Progress = SILENT
) -> Described:
    """`update`, and the `entries` for files of these `roots`. A new file has its fields as soon as it can be found."""
    description = Description(entries, roots)
    if entries:
        check_room(_field_names(Collection(folder)) if (folder / SETTINGS).exists() else [], entries)
        options = replace(options, before_publishing=description.apply)
    return description.report(update(folder, roots, options, progress), progress, options.owns)


def describe(collection: Collection, entries: Sequence[Entry], progress: Progress = SILENT) -> Described:
    """Change the fields of files that the collection has, without looking at their sources."""
    collection.check_writable()
    catalog, description = collection.catalog(), Description(entries)
    check_room(_field_names(collection), entries)
    description.apply(catalog)
    publish(collection, progress=progress, catalog=catalog)
    return description.report(Report(), progress)


def check_room(known: Iterable[str], entries: Iterable[Entry]) -> None:
    """Refuses entries that would give a collection with the `known` fields too many."""
    given = {name for entry in entries for name, value in entry.changes.items() if value not in (None, "")}
    check_field_count(len(set(map(folded, given.union(known)))))


def change_fields(catalog: Catalog, changes: Mapping[Place, Changes]) -> set[Place]:
    """Record the changes, and tell to which files they made a difference."""
    if not changes:
        return set()
    collection = Collection(catalog.folder.parent)
    with collection.lock("metadata"):  # or two writers could each undo the other's change
        catalog.refresh()
        spellings = {folded(name): name for name in _field_names(collection)}
        old = {place: catalog.files[place].metadata for place in changes if place in catalog.files}
        new = {place: merged(fields, changes[place], spellings) for place, fields in old.items()}
        changed = {place: fields for place, fields in new.items() if repr(fields) != repr(old[place])}  # 1 == True
        catalog.describe(changed)
    return set(changed)


def _field_names(collection: Collection) -> list[str]:
    """The saved table has them at hand. Without one, every file is asked."""
    published = collection.published()
    table = FrameTable.saved(collection, published) if published.index else None
    if table:
        return [summary.name for summary in table.fields]
    return sorted({name for file in collection.catalog().files.values() for name in file.metadata})


def _tidied(path: str) -> str:
    """With forward slashes, and without what leads nowhere, such as `./` or a slash in front."""
    return posixpath.normpath(composed(readable(path)).replace("\\", "/")).lstrip("/")


class _Files:
    """Finds a catalog's files by the ways in which people write their paths."""

    def __init__(self, catalog: Catalog, roots: set[str] | None) -> None:
        self.catalog, self.all_sources = catalog, list(catalog.sources.values())
        self.sources = {source.id: source for source in self.all_sources if roots is None or source.root in roots}
        self.by_folder: dict[str, set[str]] = defaultdict(set)  # the sources that a path's first part can mean
        for source in self.sources.values():
            root = posixpath.dirname(source.root) if source.is_file else source.root
            for folder in (source.name, root):
                self.by_folder[folded(_tidied(folder))].add(source.id)

    @cached_property
    def by_path(self) -> dict[str, list[File]]:
        """Made only once a path is not spelt exactly, as it goes through all files."""
        by_path = defaultdict(list)
        for source in self.sources:
            for file in filter(_is_media, self.catalog.files_of(source).values()):
                by_path[folded(_tidied(file.path))].append(file)
        return by_path

    def named(self, entry: Entry) -> list[Place]:
        """At least one, and at most one of each source."""
        if not entry.path:
            raise NotFound("it has no path")
        asked = {source_named(self.all_sources, entry.source).id} if entry.source else self.sources.keys()
        meant = [source for source in self.sources if source in asked]
        exact = filter(None, (self.catalog.files.get((source, entry.path)) for source in meant))
        if places := [file.place for file in exact if _is_media(file)]:
            return places
        parts = _tidied(entry.path).split("/")
        for depth in range(len(parts)):
            folder, path = "/".join(parts[:depth]), "/".join(parts[depth:])
            sources = self.by_folder.get(folded(folder), set()) if depth else meant
            alike = [file for file in self.by_path.get(folded(path), ()) if file.source in sources]
            if alike := [file for file in alike if file.source in meant]:
                return _closest(alike, path)
        raise NotFound(f"no indexed file has the path {entry.path[:200]!r}")


def _is_media(file: File) -> bool:
    """One that cannot be read just now keeps its fields until it can."""
    return bool(file.content or file.problem)


def _closest(alike: list[File], path: str) -> list[Place]:
    """Letter case is overlooked only where no file is spelt just so."""
    closest = [file for file in alike if _tidied(file.path) == path] or alike
    if len({file.source for file in closest}) < len(closest):
        paths = " or ".join(repr(readable(file.path)) for file in closest[:2])
        raise BadInput(f"{path!r} could be {paths}: spell it as one of them")
    return [file.place for file in closest]
