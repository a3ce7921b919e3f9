"""Tells a collection from a copy of it.

Indexes in Elasticsearch are named by the collection's id, and a copy starts with its original's. So before it writes
to an engine, a copy takes an id of its own. A collection that was only moved, or is mounted elsewhere, keeps its id.
When in doubt it counts as a copy: that costs a rebuild, while the opposite mistake would cost the original its index.
"""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from indexer.errors import ResightError
from indexer.store.collection import SETTINGS, Collection, new_id
from indexer.store.files import read_json, write_json

HOME = "home.json"


class Home(NamedTuple):
    """Where a collection's settings file lies. Copying changes its inode and its change time, and moving does not."""

    inode: int
    changed: int  # nanoseconds since 1970
    host: str
    folder: str

    @classmethod
    def of(cls, folder: Path) -> "Home":
        """As the file system shows it now."""
        facts = (folder / SETTINGS).stat()
        return cls(facts.st_ino, facts.st_ctime_ns, socket.gethostname(), str(folder))

    @property
    def file(self) -> tuple[int, int]:
        """What every machine that mounts the collection sees alike."""
        return self.inode, self.changed


def is_at_home(collection: Collection) -> bool:
    """Whether this is the very folder for which the collection's id was made. It needs write access."""
    known, now = _recorded(collection), Home.of(collection.folder)
    if not known:
        return False
    if (known.host, known.folder) == (now.host, now.folder):
        return known.inode == now.inode or known.changed == now.changed  # chmod changes one, and a remount the other
    return known.file == now.file and not _is_snapshot(now, Path(known.folder))


def claim(collection: Collection) -> None:
    """Make sure that the collection's id is its alone. The caller holds the collection's lock."""
    if not is_at_home(collection):
        collection.write_settings(new_id())
    if (now := Home.of(collection.folder)) != _recorded(collection):
        write_json(collection.folder / HOME, now._asdict())


@contextmanager
def staying_at_home(collection: Collection) -> Iterator[None]:
    """Around a change to the settings file, which would otherwise make the collection look like a copy."""
    was_at_home = is_at_home(collection)
    yield
    if was_at_home:
        write_json(collection.folder / HOME, Home.of(collection.folder)._asdict())


def _recorded(collection: Collection) -> Home | None:
    try:
        return Home(**read_json(collection.folder / HOME))
    except (FileNotFoundError, ResightError, TypeError):
        return None


def _is_snapshot(now: Home, former: Path) -> bool:
    """A file system's snapshot keeps inodes and times. Unlike a second mount, it does not show what is written here."""
    try:
        if Home.of(former).file != now.file:
            return False
    except OSError:
        return False
    with tempfile.NamedTemporaryFile(dir=now.folder, prefix=".", suffix=".tmp") as probe:
        return not (former / Path(probe.name).name).exists()
