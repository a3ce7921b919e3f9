"""What manifests say about files."""

import hashlib
import os
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import quote

from indexer.media.content import Content
from indexer.store.originals import Signature
from indexer.store.removals import Place

EPOCH = datetime(1970, 1, 1)

OwnFields = dict[str, str | int | float | bool]  # a file's own metadata


def encoded(path: str) -> str:
    """A path percent-encoded, which is safe in any text format even when the name is not valid UTF-8."""
    return quote(os.fsencode(path))


def composed(path: str) -> str:
    """A path in Unicode's form NFC. macOS stores é as e and an accent (NFD), while a keyboard gives one character."""
    return unicodedata.normalize("NFC", path)


def readable(path: str) -> str:
    """A path as valid Unicode, for showing."""
    return os.fsencode(path).decode(errors="replace")


class Departure(NamedTuple):
    """What is kept of a content that has left a place, in case it returns there or turns up elsewhere."""

    left: float  # seconds since 1970
    added: float
    metadata: OwnFields


@dataclass(frozen=True, slots=True)
class File:
    """A file as it was last seen. With a `content` it can be found, and with a `problem` it will be read again."""

    source: str  # the source's id
    path: str  # below the source, with forward slashes
    size: int
    modified: int  # nanoseconds since 1970
    content: Content | None = None
    problem: str = ""  # empty, and without content, for a file that is simply not media
    stamp: str = ""  # see `Signature`
    metadata: OwnFields = field(default_factory=dict)  # never changed in place
    added: float = 0.0  # seconds since 1970, to the millisecond, when these bytes entered the collection; else 0

    @classmethod
    def seen(cls, source: str, path: str, signature: Signature) -> "File":
        """A file that has not been read yet."""
        return cls(source, path, signature.size, signature.modified, stamp=signature.stamp)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "File":
        """The reverse of `as_fields`."""
        content: Any = fields["content"] and Content(**fields["content"])
        return cls(**fields | {"content": content})

    def as_fields(self) -> dict[str, Any]:
        """As a manifest lists it."""
        return _fields(self) | {"content": self.content and _fields(self.content)}

    @property
    def place(self) -> Place:
        """What the catalog knows the file by."""
        return self.source, self.path

    @property
    def content_id(self) -> str | None:
        """That of its content, if it has one."""
        return self.content.id if self.content else None

    @property
    def signature(self) -> Signature:
        """What the file system said when the file was read."""
        return Signature(self.size, self.modified, self.stamp)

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
        frames = self.content.id, self.content.fps, self.content.reader, self.content.times
        facts = (
            self.source,
            encoded(self.path),
            self.date.isoformat(),
            frames,
            self.added,
            sorted(self.metadata.items()),
        )
        return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=8).digest()) >> 2


def _fields(record: File | Content) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__match_args__}
