"""Whether the file at a path is still the one that was indexed."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, cached

from indexer.ids import content_id

# File systems whose times are this coarse (FAT, exFAT, SFTP) also number their files anew at each mount.
COARSE_NANOSECONDS = 10_000_000
REMEMBERED_HASHES = 100_000


class Signature(NamedTuple):
    """What the file system says about a file without reading it. While that stays the same, so do the bytes."""

    size: int
    modified: int  # nanoseconds since 1970
    stamp: str  # the change time and the inode, which no program can set back

    @classmethod
    def of(cls, facts: os.stat_result) -> "Signature":
        """From what `stat` gave."""
        inode = facts.st_ino if facts.st_ctime_ns % COARSE_NANOSECONDS else 0
        return cls(facts.st_size, facts.st_mtime_ns, f"{facts.st_ctime_ns:x}-{inode:x}")


def holds(path: Path, content: str, known: Signature) -> bool:
    """Whether `path` has this content, as it had when its signature was `known`. Raises `OSError` if it cannot be read.

    A chmod, a remount or a restore changes the signature just as a replacement does, so then the bytes decide."""
    now = Signature.of(path.stat())
    if now == known:
        return True
    return now.size == known.size and _content_at(path, now) == content


@cached(LRUCache(REMEMBERED_HASHES), condition=threading.Condition())
def _content_at(path: Path, signature: Signature) -> str:
    """Hashed once for each `signature`, however many threads ask."""
    return content_id(path)
