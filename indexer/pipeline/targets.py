"""What the user means by an argument of `resight remove`: a source's name, a location, or a path below a source."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from indexer.errors import BadInput, NotFound
from indexer.media.locations import BucketPath
from indexer.store.catalog import Catalog
from indexer.store.records import composed
from indexer.store.removals import Place, lies_in
from indexer.store.sources import parse_location


def location_of(catalog: Catalog, target: str) -> str:
    """The location that `target` stands for, whether or not it is still there. What is ambiguous is refused."""
    named = parse_location(target)
    places = {*catalog.files, *catalog.departed, *catalog.excluded, *catalog.removals.folders}
    places = {place for place in places if place[0] in catalog.sources} | {(id, "") for id in catalog.sources}
    known = {catalog.location(place) for place in places}
    if isinstance(named, BucketPath):
        return _in_bucket(catalog, known, str(named))
    on_disk = _on_disk(catalog, known, named)
    meanings = {on_disk} if on_disk else set()
    if not Path(target).is_absolute() and target.split("/")[0] not in (".", ".."):
        meanings |= {source.root for source in catalog.sources.values() if composed(source.name) == composed(target)}
        as_written = _below_sources(catalog, places, target.rstrip("/"))  # a key may hold two slashes in a row
        meanings |= as_written or _below_sources(catalog, places, named.as_posix())
        if meanings and not on_disk and os.path.lexists(target):
            meanings.add(str(Path(target).resolve()))
    if len(meanings) > 1:
        raise BadInput(f"{target} could mean {' or '.join(sorted(meanings))}: give its whole path")
    if not meanings:
        raise NotFound(f"{target} is not in the collection")
    return meanings.pop()


def _in_bucket(catalog: Catalog, known: Collection[str], target: str) -> str:
    if found := _as_recorded(known, target):
        return min(found)
    if catalog.keeps_out(target):
        return target
    raise NotFound(f"{target} is not in the collection")


def _on_disk(catalog: Catalog, known: Collection[str], target: Path) -> str | None:
    """A link is known by its own path or by the one that it leads to, depending on how it was indexed."""
    as_written = os.path.abspath(target)  # noqa: PTH100
    spellings = [str(target.resolve()), os.path.normpath(target.parent.resolve() / target.name)]
    if ".." not in target.parts:
        spellings.append(as_written)
    for spelling in reversed(spellings):
        if found := _as_recorded(known, spelling):
            return min(found)
    return next(filter(catalog.keeps_out, spellings), None)


def _below_sources(catalog: Catalog, places: Iterable[Place], target: str) -> set[str]:
    by_source: dict[str, list[str]] = {}
    for source, path in places:
        by_source.setdefault(source, []).append(path)
    return {
        catalog.location((source, path)) for source, paths in by_source.items() for path in _as_recorded(paths, target)
    }


def _as_recorded(known: Collection[str], target: str) -> set[str]:
    """`target`, if a `known` path lies in it. Failing that, as they spell it: accents can be composed in two ways."""
    if any(lies_in(path, target) for path in known):
        return {target}
    depth, wanted = target.count("/") + 1, composed(target)
    return {"/".join(path.split("/")[:depth]) for path in known if lies_in(composed(path), wanted)}
