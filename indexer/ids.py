"""The ids of files and frames. They follow from the bytes, so they are the same on every machine."""

import hashlib
import io
import re
from typing import IO, Literal, Protocol

ID_LENGTH = 24  # hex digits of SHA-256: 96 bits
FRAME_ID = re.compile(r"([0-9a-f]{24})-(0|[1-9][0-9]{0,11})")


class Openable(Protocol):
    """A file on disk, or an object in a bucket."""

    def open(self, mode: Literal["rb"], /) -> IO[bytes]:
        """Its bytes."""


def content_id(content: bytes | Openable) -> str:
    """The id of some bytes, or of a file, which is read in full."""
    with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:ID_LENGTH]  # type: ignore[call-overload]


def frame_id(content: str, time: float) -> str:
    """The content's id and the time in milliseconds: the same after any move or rebuild."""
    return f"{content}-{round(time * 1000)}"
