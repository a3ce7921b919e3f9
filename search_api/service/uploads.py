"""Images that users send to ask with. They are kept under their content id, and are not searchable.

An upload that people's work refers to is kept for good. The others are *loose*: they expire, and share a quota.
A file's modification time is when it was last used, so all servers of a collection agree on it.
"""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from indexer.errors import Full, NotFound
from indexer.ids import ID_LENGTH
from indexer.store.collection import Collection
from indexer.store.files import write_atomic
from search_api.values.originals import Original, from_bytes, from_kept

ID = re.compile(f"[0-9a-f]{{{ID_LENGTH}}}(?![0-9a-f])")
DEFAULT_QUOTA_MB = 2048
LIFETIME = 7 * 24 * 3600  # seconds after its last use at which a loose upload is deleted
IN_USE = 3600  # seconds after its last use in which an upload is safe even when the quota is full
LEAST_SIZE = 64 << 10  # what a tiny file counts for, so that the quota also bounds the number of files
READERS_SHARE = 0.75  # of the quota; the rest stays free for those who may write
RECOUNT = 5.0  # seconds between two sweeps of a full folder, so that refusals are cheap


class _Stored(NamedTuple):
    used: float
    size: int
    path: Path


class Uploads:
    """The collection's `uploads/` folder."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.quota = DEFAULT_QUOTA_MB << 20  # bytes of loose uploads
        self._loose = 0  # bytes, as of the last sweep and with what this process has added since
        self._swept: float | None = None
        self._lock = threading.RLock()

    def keep(self, data: bytes, share: float = 1.0) -> Original:
        """Keep an image for later questions, if the loose uploads then fit in this `share` of the quota."""
        original = from_bytes(data)
        path = self.collection.upload(original.id)
        if not _mark_used(path):
            original.read(64)  # what cannot be decoded is refused now, and not kept
            self._make_room(max(len(data), LEAST_SIZE), int(share * self.quota))
            write_atomic(path, data)
        return original

    def read(self, name: str) -> bytes:
        """An upload's bytes, as they were sent."""
        return self._path(name).read_bytes()

    def original(self, name: str) -> Original:
        """An upload as an image."""
        return from_kept(self._path(name))

    def sweep(self, target: int | None = None) -> None:
        """Delete the loose uploads that have expired, and then the longest unused until `target` bytes are left."""
        target = self.quota if target is None else target
        with self._lock:
            stored = self._stored()
            referred = _ids_below(self.collection.folder / "work") if stored else set()
            loose = sorted(upload for upload in stored if upload.path.name not in referred)
            self._loose, self._swept = sum(upload.size for upload in loose), time.monotonic()
            for upload in loose:
                unused = time.time() - upload.used
                if unused > LIFETIME or (unused > IN_USE and self._loose > target):
                    with suppress(FileNotFoundError):  # another server sweeps too
                        if upload.path.stat().st_mtime != upload.used:
                            continue  # it was used just now, perhaps for work that was not there to be read
                        upload.path.unlink()
                    self._loose -= upload.size

    def _make_room(self, size: int, limit: int) -> None:
        with self._lock:
            if self._swept is None or (self._loose + size > limit and time.monotonic() - self._swept > RECOUNT):
                self.sweep(int(0.9 * limit) - size)  # a tenth more than is needed, so that sweeps are rare
            if self._loose + size > limit:
                raise Full(
                    f"the uploads of the last hour fill their quota of {limit >> 20:,} MB: "
                    "try again later, or raise RESIGHT_UPLOADS_MB on the server"
                )
            self._loose += size

    def _stored(self) -> list[_Stored]:
        stored = []
        for path in (self.collection.folder / "uploads").glob("*"):
            with suppress(FileNotFoundError):
                if ID.fullmatch(path.name):
                    facts = path.stat()
                    stored.append(_Stored(facts.st_mtime, max(facts.st_size, LEAST_SIZE), path))
        return stored

    def _path(self, name: str) -> Path:
        if not ID.fullmatch(name) or not _mark_used(self.collection.upload(name)):
            expiry = ": if it was an upload, it may have expired, so send it again" if ID.fullmatch(name) else ""
            raise NotFound(f"there is no uploaded image or frame with the id {name[:80]!r}{expiry}")
        return self.collection.upload(name)


def _mark_used(path: Path) -> bool:
    """Whether the upload exists."""
    with suppress(OSError):  # the collection may be read-only
        os.utime(path)
    return path.exists()


def _ids_below(folder: Path) -> set[str]:
    """All that looks like an id in the files of `folder`. What cannot be read raises, so that nothing is deleted."""
    ids: set[str] = set()
    with suppress(FileNotFoundError):
        for path in folder.iterdir():
            with suppress(FileNotFoundError):  # the temporary file of an entry that was being written
                ids.update(_ids_below(path) if path.is_dir() else ID.findall(path.read_text("latin-1")))
    return ids
