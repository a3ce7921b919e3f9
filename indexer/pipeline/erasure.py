"""Deleting stored features: at once for removed files, and after a while for files that merely vanished.

All of it happens under the lock "features". A writer takes that lock to record its files, and checks then that their
features are still there. So nothing that the catalog names is ever erased.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from indexer.store.catalog import Catalog
from indexer.store.collection import Collection

DAY = 86_400  # seconds
KEPT_DAYS = 30  # for which a vanished file can return without being extracted again
DRAFT_DAYS = 1  # after which an unfinished write is surely a dead writer's


def erase(collection: Collection, catalog: Catalog, contents: set[str]) -> set[str]:
    """Delete the features, thumbnails and alerts of those `contents` that no file has, and return their ids.

    The caller holds the lock "features", and has refreshed the catalog since taking it."""
    unused = {content for content in contents if not catalog.copies(content)}
    for shard in {content[:2] for content in unused}:
        for path in (*_stored(collection, shard), *collection.folder.glob(f"alerts/{shard}/[!.]*")):
            if _content_of(path) in unused:
                path.unlink(missing_ok=True)
    return unused


def prune(collection: Collection, catalog: Catalog) -> None:
    """Delete the features that nothing needs any more, and what killed writers left unfinished."""
    with collection.lock(), collection.lock("features"):
        catalog.refresh()
        needed = {content.id for _, content in catalog.indexed()} | _awaited(catalog)
        recorded = set(catalog.state.readings)
        misread = _misread_frames(catalog)
        for path in _stored(collection):
            content = _content_of(path)
            if content in needed:
                if path.stem in misread:
                    path.unlink(missing_ok=True)
            elif content in recorded or _is_older(path, KEPT_DAYS):  # the unrecorded may be a running writer's
                path.unlink(missing_ok=True)
    for draft in [*collection.folder.rglob(".*.tmp"), *collection.folder.glob("activity/*.json")]:
        if _is_older(draft, DRAFT_DAYS):
            draft.unlink(missing_ok=True)


def _awaited(catalog: Catalog) -> set[str]:
    """The contents that may come back: those that left lately, and those of files that are there but have a problem."""
    awaited, earliest = set(), time.time() - KEPT_DAYS * DAY
    for place, departures in catalog.departed.items():
        has_problem = place in catalog.files and bool(catalog.files[place].problem)
        awaited |= {content for content, departure in departures.items() if has_problem or departure.left >= earliest}
    return awaited


def _misread_frames(catalog: Catalog) -> set[str]:
    """The frames that earlier readers saw in a file, and today's did not when they read it again."""
    misread = set()
    for readings in catalog.state.readings.values():
        current = [reading for reading in readings if reading.is_current]
        if 0 < len(current) < len(readings):
            confirmed = {frame for reading in current for frame in reading.frames}
            misread |= {frame for reading in readings for frame in reading.frames} - confirmed
    return misread


def _stored(collection: Collection, shard: str = "*") -> Iterator[Path]:
    yield from collection.folder.glob(f"features/*/{shard}/[!.]*")
    yield from collection.folder.glob(f"thumbnails/{shard}/[!.]*")


def _content_of(path: Path) -> str:
    return path.name.partition("-")[0]


def _is_older(path: Path, days: float) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime > days * DAY
    return False
