"""The images that a question can be about: a file, an upload, or a frame of the collection."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from indexer.errors import BadInput, NotFound
from indexer.ids import content_id
from indexer.media.picture import Picture
from search_api.values.decoding import Source, read_picture, read_size


@dataclass(frozen=True)
class Original:
    """An image that is decoded only when asked, and only as large as asked. Equal ids mean equal pixels."""

    id: str
    width: int
    height: int
    read: Callable[[int | None], Picture]  # takes the longest side wanted, or None for all pixels


def from_bytes(data: bytes) -> Original:
    """An image file's contents."""
    return _photograph(content_id(data), data)


@lru_cache(1024)
def from_kept(path: Path) -> Original:
    """A file that is named by its id and never changes, so nothing of it needs to be held or read twice."""
    return _photograph(path.name, path)


def _photograph(id: str, source: Source) -> Original:
    width, height = read_size(source)
    return Original(id, width, height, partial(read_picture, source, width, height))


def from_file(path: Path) -> Original:
    """A photograph that the user names. Errors name the file."""
    try:
        read_size(path)  # refuses a video before its bytes are read into memory
        return from_bytes(path.read_bytes())
    except BadInput as error:
        raise (type(error) if path.exists() else NotFound)(f"{path}: {error}") from error
