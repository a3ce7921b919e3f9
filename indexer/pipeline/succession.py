"""What a file that was just read takes over from its earlier self: its own metadata, and the time when it was added.

Both follow the bytes when a file is moved, or vanishes and returns. Other bytes under an old name keep that name's
metadata, and count as added now. A copy starts afresh.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from os.path import commonprefix
from typing import NamedTuple

from indexer.store.catalog import Catalog
from indexer.store.originals import holds
from indexer.store.records import File, OwnFields


class _Origin(NamedTuple):
    """A place from which a content may have been moved."""

    path: str
    left: float  # seconds since 1970; infinite if no run has noted yet that it left
    added: float
    metadata: OwnFields


def with_history(catalog: Catalog, files: Iterable[File]) -> list[File]:
    """The files, each with the metadata and the time that are its due."""
    origins_of = cache(partial(_origins, catalog))

    def succeed(file: File) -> File:
        old = catalog.files.get(file.place)
        metadata = old.metadata if old else {}
        if old and old.content_id == file.content_id:
            return replace(file, metadata=metadata, added=old.added)
        if not file.content:
            return replace(file, metadata=metadata)
        returned = catalog.departed.get(file.place, {}).get(file.content.id)
        if returned and not (old and old.content):
            return replace(file, metadata=metadata if old else returned.metadata, added=returned.added)
        origins = origins_of(file.content.id)
        origin = max(origins, key=lambda origin: (_shared_ending(origin.path, file.path), origin.left), default=None)
        if origin and not (returned and returned.left == origin.left):  # or else an edit was undone
            return replace(file, metadata=origin.metadata or metadata, added=origin.added)
        return replace(file, metadata=metadata)

    return list(map(succeed, files))


def _origins(catalog: Catalog, content: str) -> list[_Origin]:
    """A departure is passed over if a file that is in place has taken it over already."""
    origins, taken = [], set()
    for file in catalog.copies(content):
        taken.add(file.added)
        if not _is_in_place(catalog, file, content):
            origins.append(_Origin(file.path, float("inf"), file.added, file.metadata))
    for place in catalog.places_of(content):
        departure = catalog.departed.get(place, {}).get(content)
        if departure and departure.added not in taken:
            origins.append(_Origin(place[1], *departure))
    return origins


def _is_in_place(catalog: Catalog, file: File, content: str) -> bool:
    try:
        return holds(catalog.locate(file), content, file.signature)
    except OSError:
        return False


def _shared_ending(path: str, other: str) -> int:
    """How many names two paths end with alike. It tells which of several copies went where when a folder is moved."""
    return len(commonprefix([path.split("/")[::-1], other.split("/")[::-1]]))  # noqa: RUF071
