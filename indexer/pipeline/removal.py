"""Taking files out of a collection. Originals are never touched."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from indexer.errors import NotFound
from indexer.pipeline.publish import publish
from indexer.store.catalog import Catalog, Place
from indexer.store.collection import Collection

STALE_SECONDS = 86_400  # after which an unfinished write is surely a dead writer's


def places_at(catalog: Catalog, among: Iterable[Place], target: Path) -> list[Place]:
    """Those at or below `target`: a path on disk, whether or not it is still there, or else a path below a source."""
    places, spellings = list(among), {target.resolve(), target.parent.resolve() / target.name}
    on_disk = [
        (source, path)
        for source, path in places
        if any(catalog.sources[source].locate(path).is_relative_to(spelling) for spelling in spellings)
    ]
    if on_disk or not target.parts:
        return on_disk
    below = [(source, path) for source, path in places if Path(path).is_relative_to(target)]
    if len({source for source, _ in below}) > 1:
        raise NotFound(f"several sources have {target}: give its whole path")
    return below


def remove(collection: Collection, targets: Sequence[Path]) -> int:
    """Remove files, folders or whole sources, and count the files. Nothing goes if a target is unknown."""
    catalog = collection.catalog()
    sources: set[str] = set()
    places: set[Place] = set()
    for target in targets:
        whole = {s.id for s in catalog.sources.values() if str(target.resolve()) == s.root or str(target) == s.name}
        found = [] if whole else places_at(catalog, [*catalog.files, *catalog.excluded], target)
        if not whole and not found:
            raise NotFound(f"{target} is not in the collection")
        sources, places = sources | whole, places | set(found)
    return remove_places(collection, catalog, places, sources)


def remove_places(collection: Collection, catalog: Catalog, places: set[Place], sources: Iterable[str] = ()) -> int:
    """Single files are kept out of later runs. A whole source is forgotten, and comes back when it is indexed again."""
    before = {place: file.content.id for place, file in catalog.files.items() if file.content}
    catalog.exclude(sorted(places - catalog.excluded))
    for source in sources:
        catalog.drop(source)
    gone = {place: content for place, content in before.items() if place not in catalog.files}
    with collection.lock():  # servers drop the files at once, even if the engine cannot be reached just now
        collection.publish(replace(collection.published(), catalog=f"before {catalog.version}"))
        _erase(collection, set(gone.values()))
    publish(collection)
    return len(gone)


def readmit(collection: Collection, targets: Sequence[Path]) -> int:
    """Let the next `index` take removed files again."""
    catalog = collection.catalog()
    places = {place for target in targets for place in places_at(catalog, catalog.excluded, target)}
    if not places:
        raise NotFound(f"nothing was removed at {', '.join(map(str, targets))}")
    catalog.readmit(sorted(places))
    publish(collection)
    return len(places)


def prune(collection: Collection) -> None:
    """Delete the features of files that have left their sources, and what killed writers left unfinished."""
    with collection.lock():
        _erase(collection, {content for content, _ in collection.catalog().contents})
    for draft in [*collection.folder.rglob(".*.tmp"), *collection.folder.glob("activity/*.json")]:
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > STALE_SECONDS:
                draft.unlink()


def _erase(collection: Collection, contents: set[str]) -> None:
    """The features and thumbnails of those `contents` that no file has any more."""
    unused = contents - {content.id for _, content in collection.catalog().indexed()}
    for shard in {content[:2] for content in unused}:
        for pattern in (f"features/*/{shard}/*", f"thumbnails/{shard}/*"):
            for path in collection.folder.glob(pattern):
                if path.name.partition("-")[0] in unused:
                    path.unlink(missing_ok=True)
