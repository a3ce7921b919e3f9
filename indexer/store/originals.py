"""Whether the file at a path is still the one that was indexed."""

import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache, cached

from indexer.errors import Unavailable
from indexer.ids import content_id
from indexer.media.locations import BucketPath, Location
from indexer.media.versions import ObjectVersion

# File systems whose times are this coarse (FAT, exFAT, SFTP) also number their files anew at each mount.
COARSE_NANOSECONDS = 10_000_000
REMEMBERED_HASHES = 100_000


class Signature(NamedTuple):
    """What the file system says about a file without reading it. While that stays the same, so do the bytes."""

    size: int
    modified: int  # nanoseconds since 1970
    stamp: str  # the change time and the inode, which no program can set back; in a bucket, the ETag

    @classmethod
    def of(cls, facts: os.stat_result | ObjectVersion) -> "Signature":
        """From what `stat` gave."""
        if isinstance(facts, ObjectVersion):
            return cls(*facts)
        inode = facts.st_ino if facts.st_ctime_ns % COARSE_NANOSECONDS else 0
        return cls(facts.st_size, facts.st_mtime_ns, f"{facts.st_ctime_ns:x}-{inode:x}")


def holds(path: Location, content: str, known: Signature) -> bool:
    """Whether `path` has this content, as it had when its signature was `known`. Raises `OSError` if it cannot be read.

    A chmod, a remount or a restore changes the signature just as a replacement does, so then the bytes decide."""
    now = Signature.of(path.stat())
    if now == known:
        return True
    return now.size == known.size and _content_at(path, now) == content


def may_be_unchanged(path: Location, known: Signature, now: Signature) -> bool:
    """The best guess for a file that cannot be read. An object's time is that of its upload, and so says nothing."""
    return known.size == now.size and (known.modified == now.modified or isinstance(path, BucketPath))


def find_original(name: str, content: str, copies: Iterable[tuple[Location, Signature]]) -> Location:
    """The first of the copies that `holds` the content. In a bucket, only the version that was checked will be read."""
    cause = "is gone or has changed since it was indexed: run `resight index`"
    for path, known in copies:
        try:
            original = replace(path, version=path.stat()) if isinstance(path, BucketPath) else path
            if holds(original, content, known):
                return original
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            cause = f"cannot be read just now: {error.strerror}"
    raise Unavailable(f"{name} {cause}")


def for_indexing(path: Location, seen: Signature) -> Location:
    """`path` for hashing and then decoding it. An object is fetched once for both, in the version that was `seen`."""
    return replace(path, version=ObjectVersion(*seen), is_read_whole=True) if isinstance(path, BucketPath) else path


@cached(LRUCache(REMEMBERED_HASHES), condition=threading.Condition())
def _content_at(path: Location, signature: Signature) -> str:
    """Hashed once for each `signature`, however many threads ask."""
    return content_id(path)
