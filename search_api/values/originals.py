"""The images that a question can be about: a file, an upload, or a frame of the collection."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from indexer.errors import BadInput, NotFound
from indexer.ids import content_id
from indexer.media.photos import opened, read_photo, shown_size
from indexer.media.picture import Picture


@dataclass(frozen=True)
class Original:
    """An image that is decoded only when asked, and only as large as asked. Equal ids mean equal pixels."""

    id: str
    width: int
    height: int
    read: Callable[[int | None], Picture]  # takes the longest side wanted, or None for all pixels


def from_bytes(data: bytes) -> Original:
    with opened(data) as image:
        return Original(content_id(data), *shown_size(image), partial(read_photo, data))


@lru_cache(1024)
def from_kept(path: Path) -> Original:
    """A file that is named by its id and never changes, so nothing of it needs to be held or read twice."""
    with opened(path) as image:
        return Original(path.name, *shown_size(image), partial(read_photo, path))


def from_file(path: Path) -> Original:
    """A photograph that the user names. Errors name the file."""
    try:
        with opened(path):  # refuses a video before its bytes are read into memory
            return from_bytes(path.read_bytes())
    except BadInput as error:
        raise (type(error) if path.exists() else NotFound)(f"{path}: {error}") from error
