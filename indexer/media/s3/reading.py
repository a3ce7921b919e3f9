"""An object as a file that can seek. Only the blocks that are read are fetched."""

import io
import os
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import lru_cache
from shutil import disk_usage
from typing import IO, NamedTuple

from cachetools import LRUCache

from indexer.media.s3 import requests
from indexer.media.versions import ObjectVersion

BLOCK = 2**18  # bytes; a smaller request would take hardly less time
LONGEST_RUN = 32  # blocks in one request. Reading on in order doubles the run, up to this
REMEMBERED_BYTES = 2**26  # of all objects together; a video's header is read again for each frame that is shown
SHARE_OF_FREE_SPACE = 1 / 10  # that one copy may take, since up to eight decoders keep one each


class _Object(NamedTuple):
    bucket: str
    key: str
    version: ObjectVersion


class _Memory:
    """The blocks that were read last, of any object."""

    def __init__(self) -> None:
        self._blocks: LRUCache[tuple[_Object, int], bytes] = LRUCache(REMEMBERED_BYTES, getsizeof=len)
        self._lock = threading.Lock()

    def get(self, of: _Object, number: int) -> bytes | None:
        with self._lock:
            return self._blocks.get((of, number))

    def put(self, of: _Object, number: int, block: bytes) -> None:
        with self._lock:
            self._blocks[of, number] = block


class _Copy:
    """All blocks of one object, in a temporary file. It has no name, so even a killed process leaves nothing."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._held: set[int] = set()
        weakref.finalize(self, self._file.close)

    def get(self, of: _Object, number: int) -> bytes | None:
        return os.pread(self._file.fileno(), BLOCK, number * BLOCK) if number in self._held else None

    def put(self, of: _Object, number: int, block: bytes) -> None:
        with suppress(OSError):  # on a full disk, the block is fetched again when it is needed
            if os.pwrite(self._file.fileno(), block, number * BLOCK) == len(block):
                self._held.add(number)


_MEMORY = _Memory()


@lru_cache(1)
def _room_for_whole(of: _Object) -> _Memory | _Copy:
    """An object that there is no room for is fetched each time that it is read."""
    size = of.version.st_size
    if size <= REMEMBERED_BYTES / 2 or size > SHARE_OF_FREE_SPACE * disk_usage(tempfile.gettempdir()).free:
        return _MEMORY
    return _Copy()


class _Reader(io.RawIOBase):
    """One version of an object."""

    def __init__(self, of: _Object, is_read_whole: bool) -> None:
        self._object, self._size, self._position = of, of.version.st_size, 0
        self._kept = _room_for_whole(of) if is_read_whole else _MEMORY
        self._shortest_run = LONGEST_RUN if is_read_whole else 1
        self._last_run: dict[int, bytes] = {}  # by number; held here too, since other readers may push them out

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._position >= self._size:
            return 0
        number, offset = divmod(self._position, BLOCK)
        part = memoryview(self._block(number))[offset : offset + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _block(self, number: int) -> bytes:
        if number not in self._last_run:
            if kept := self._kept.get(self._object, number):
                return kept
            self._fetch(self._run_from(number))
        return self._last_run[number]

    def _run_from(self, first: int) -> range:
        """The blocks to fetch in one request: this one, and those that will probably be read next."""
        reads_on = first - 1 in self._last_run
        longest = max(self._shortest_run, min(2 * len(self._last_run), LONGEST_RUN) if reads_on else 1)
        stop = first + 1
        while stop < first + longest and self._kept.get(self._object, stop) is None:
            stop += 1
        return range(first, stop)

    def _fetch(self, run: range) -> None:
        data = requests.get(*self._object, run.start * BLOCK, min(run.stop * BLOCK, self._size))
        blocks = [data[start : start + BLOCK] for start in range(0, len(data), BLOCK)]
        self._last_run = dict(enumerate(blocks, run.start))
        for number, block in self._last_run.items():
            self._kept.put(self._object, number, block)


def open_object(bucket: str, key: str, version: ObjectVersion, is_read_whole: bool) -> IO[bytes]:
    """That version as a file. What `is_read_whole` is fetched once, however often this process opens it in a row."""
    return io.BufferedReader(_Reader(_Object(bucket, key, version), is_read_whole), BLOCK)
