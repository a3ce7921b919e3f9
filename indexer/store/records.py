"""What manifests say about files."""

import hashlib
import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import quote

from indexer.media.content import Content

EPOCH = datetime(1970, 1, 1)


def encoded(path: str) -> str:
    """A path percent-encoded, which is safe in any text format even when the name is not valid UTF-8."""
    return quote(os.fsencode(path))


def readable(path: str) -> str:
    """A path as valid Unicode, for showing."""
    return os.fsencode(path).decode(errors="replace")


@dataclass(frozen=True, slots=True)
class File:
    """A file as it was last seen: indexed, with its `content`, or not, with the `problem`."""

    source: str  # the source's id
    path: str  # below the source, with forward slashes
    size: int
    modified: int  # nanoseconds since 1970
    content: Content | None = None
    problem: str = ""  # empty, and without content, for a file that is simply not media

    @property
    def date(self) -> datetime:
        """The capture date, or else the modification time in UTC."""
        if self.content and self.content.taken:
            return datetime.fromisoformat(self.content.taken)
        return EPOCH + timedelta(seconds=self.modified // 10**9)

    @property
    def key(self) -> int:
        """The engine's key of the first frame; the others follow it. It changes with anything that the engine holds."""
        assert self.content
        facts = (self.source, encoded(self.path), self.content.id, self.content.fps, self.date.isoformat())
        return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=8).digest()) >> 2
