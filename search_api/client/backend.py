"""The contract between the Python API and a collection. Questions are plain values, and answers are JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from indexer.media.locations import Location
from indexer.store.metadata import Entry

Json = dict[str, Any]
Image = Path | bytes | str  # a file, its contents, or the id of a frame or an upload


class Shown(NamedTuple):
    """An example."""

    image: Image
    box: list[float] | None = None
    mask: Image | None = None


class Asked(NamedTuple):
    """One thing to look for."""

    name: str = ""
    examples: Sequence[Shown] = ()
    text: str = ""
    stored: str | None = None  # a stored topic, which supplies what is left out


class Backend(Protocol):
    """`options` are named as in the server's routes. Every failure is a `ResightError`."""

    def index(self, sources: Sequence[Location], entries: Sequence[Entry], options: Json) -> Json:
        """Take in these sources and their metadata, and report on it."""

    def describe(self, entries: Sequence[Entry]) -> Json:
        """Change files' metadata, and report on it."""

    def search(self, topics: Sequence[Asked], options: Json) -> list[list[Json]]:
        """Each topic's hits."""

    def find(self, topics: Sequence[Asked], options: Json) -> list[Json]:
        """The appearances of all topics."""

    def segment(self, image: Image, options: Json) -> tuple[Json, bytes]:
        """The cut-out, and a JPEG of the image with at most PREVIEW pixels on a side."""

    def status(self) -> Json:
        """What the collection holds."""

    def picture(self, frame: str, longest: int | None) -> bytes:
        """A frame of an original, as JPEG."""

    def thumbnail(self, frame: str) -> bytes:
        """An indexed frame's stored thumbnail, as JPEG."""

    def close(self) -> None:
        """Let go of what is held open."""


PREVIEW = 480


def stated(fields: Json) -> Json:
    """Without the fields that are empty, which a request leaves out."""
    return {name: value for name, value in fields.items() if value}
