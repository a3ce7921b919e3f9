"""Taking files out of a collection, and letting them in again. No original is touched, except an upload."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from indexer.errors import NotFound
from indexer.pipeline.erasure import erase
from indexer.pipeline.publish import publish, purge
from indexer.pipeline.targets import location_of
from indexer.store.catalog import LIBRARY, Catalog
from indexer.store.collection import Collection
from indexer.store.removals import Place, lies_in
from indexer.store.reports import erase_pictures
from indexer.store.sources import Source, real_location


class Removed(NamedTuple):
    """What went for one target."""

    location: str
    files: int  # that could be found until now
    source: Source | None  # if the target was a whole source
    uploads: int  # files that were deleted from the library


@dataclass
class _Plan:
    """What one manifest will take out."""

    files: set[Place] = field(default_factory=set)
    folders: set[Place] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)


def remove(collection: Collection, targets: Sequence[str | Path]) -> list[Removed]:
    """Remove files, folders or whole sources. Nothing goes if a target is unknown or ambiguous."""
    collection.check_writable()
    catalog = collection.catalog()
    locations = [location_of(catalog, str(target)) for target in targets]
    sources = {source.id for source in catalog.sources.values() if source.root in locations}
    return _remove(collection, catalog, locations, _Plan(sources=sources))


def remove_places(collection: Collection, catalog: Catalog, places: set[Place]) -> int:
    """Remove these files, through whichever sources have them, and count them."""
    collection.check_writable()
    locations = [catalog.location(place) for place in sorted(places)]
    return sum(removed.files for removed in _remove(collection, catalog, locations, _Plan()))


def files_at(catalog: Catalog, location: str) -> set[Place]:
    """The files that removing a path on disk takes out, through whichever sources and links they were indexed."""
    known = {*catalog.files, *catalog.departed, *catalog.excluded}
    real = real_location(location)
    files = _inside(catalog, known, location) | _inside(catalog, known, real)
    return files | _linked(catalog, files, real)


def readmit(collection: Collection, targets: Sequence[str | Path]) -> int:
    """Let the next `index` take removed files again, and count those that it had before."""
    collection.check_writable()
    catalog = collection.catalog()
    locations = [location_of(catalog, str(target)) for target in targets]
    for target, location in zip(targets, locations, strict=True):
        removed = _inside(catalog, catalog.excluded | catalog.removals.folders, location)
        if not removed and not catalog.keeps_out(location):
            raise NotFound(f"nothing was removed at {target}")
    count = sum(readmit_location(catalog, location) for location in locations)
    publish(collection, catalog=catalog)
    return count


def readmit_location(catalog: Catalog, location: str) -> int:
    """Lift every removal at or below a path on disk, and count the files."""
    files = _inside(catalog, catalog.excluded, location)
    is_in_removed_folder = catalog.keeps_out(location.rpartition("/")[0])
    exceptions = _places_of(catalog, location) if is_in_removed_folder else set()
    catalog.readmit(files | _inside(catalog, catalog.removals.folders, location), exceptions)
    return len({catalog.location(place) for place in files})


def _remove(collection: Collection, catalog: Catalog, locations: Sequence[str], plan: _Plan) -> list[Removed]:
    with collection.lock(), collection.lock("features"):
        catalog.refresh()
        removed = [_add_to_plan(collection, catalog, plan, location) for location in locations]
        contents = {content for place in plan.files for content in _contents_at(catalog, place)}
        catalog.exclude(plan.files - catalog.excluded, plan.folders, plan.sources)
        # Servers drop the files at once, even if the engine cannot be reached just now.
        collection.publish(replace(collection.published(), catalog=f"before {catalog.version}"))
        erase_pictures(collection, erase(collection, catalog, contents))
    publish(collection, catalog=catalog)
    purge(collection)
    return removed


def _add_to_plan(collection: Collection, catalog: Catalog, plan: _Plan, location: str) -> Removed:
    """Uploads are deleted here, before anything is recorded, so that the same command finishes a killed one."""
    files, real = files_at(catalog, location), real_location(location)
    whole = next((source for source in catalog.sources.values() if source.root == location), None)
    roots = {(source.id, "") for source in catalog.sources.values()}
    folders = _places_of(catalog, location) | _places_of(catalog, real) | _inside(catalog, roots, location)
    found = {catalog.location(p) for p in files - plan.files if p in catalog.files and catalog.files[p].content}
    uploads = _delete_uploads(collection, location)
    plan.files |= files
    plan.folders |= folders - files
    return Removed(location, len(found), whole, uploads)


def _sources_reaching(catalog: Catalog, location: str) -> list[Source]:
    """The library stands apart: a folder that holds the collection does not hold its uploads."""
    library = str(catalog.folder.with_name(LIBRARY))
    return [source for source in catalog.sources.values() if (source.root == library) == lies_in(location, library)]


def _inside(catalog: Catalog, places: Iterable[Place], location: str) -> set[Place]:
    """The places at or below a path on disk."""
    sources = {source.id for source in _sources_reaching(catalog, location)}
    return {place for place in places if place[0] in sources and lies_in(catalog.location(place), location)}


def _places_of(catalog: Catalog, location: str) -> set[Place]:
    """A path on disk, as a place in each source that encloses it."""
    enclosing = [source for source in _sources_reaching(catalog, location) if lies_in(location, source.root)]
    return {(source.id, location.removeprefix(source.root).lstrip("/")) for source in enclosing}


def _linked(catalog: Catalog, places: set[Place], real: str) -> set[Place]:
    """The places at which the same files were indexed through links into `real`."""
    contents = {content for place in places for content in _contents_at(catalog, place)}
    copies = [file.place for file, content in catalog.indexed() if content.id in contents and file.place not in places]
    sources = {source.id for source in _sources_reaching(catalog, real)}
    reached = [place for place in copies if place[0] in sources]
    return {place for place in reached if lies_in(real_location(catalog.location(place)), real)}


def _contents_at(catalog: Catalog, place: Place) -> set[str]:
    """The ids of the file's content and of its earlier versions."""
    file = catalog.files.get(place)
    return {*catalog.departed.get(place, ()), *([file.content.id] if file and file.content else [])}


def _delete_uploads(collection: Collection, location: str) -> int:
    """The collection keeps the files that were sent to the server, so removing one deletes it. No link is followed."""
    target = Path(location)
    if not target.is_relative_to(collection.library):
        return 0
    with collection.lock("library"):
        paths = [target, *target.rglob("[!.]*")]
        uploads = [path for path in paths if path.is_file() and path.parent.resolve() == path.parent]
        for path in uploads:
            path.unlink()
    return len(uploads)
