"""Writers say what they are doing in the collection, so that any server or `resight status` can show it."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass

from indexer.errors import ResightError
from indexer.progress import Progress
from indexer.store.collection import Collection
from indexer.store.files import read_json, write_json

BEAT, SILENCE = 2.0, 20.0  # seconds between a writer's reports, and without one until it counts as dead


@dataclass
class Activity:
    """The step that a writer is at, and how much of its work is done."""

    step: str = "Looking for files"
    done: float = 0.0
    total: float = 0.0


class _Tee(Progress):
    def __init__(self, inner: Progress) -> None:
        self.inner, self.activity = inner, Activity()

    def stage(self, name: str, total: float) -> None:
        self.activity = Activity(name, 0.0, total)
        self.inner.stage(name, total)

    def advance(self, work: float, frames: int = 0) -> None:
        self.activity.done += work
        self.inner.advance(work, frames)

    def problem(self, path: str, cause: str) -> None:
        self.inner.problem(path, cause)


@contextmanager
def announced(collection: Collection, progress: Progress) -> Iterator[Progress]:
    """Gives a `Progress` that also reports to the collection, for as long as the block runs."""
    path, tee, over = collection.folder / "activity" / f"{uuid.uuid4().hex}.json", _Tee(progress), threading.Event()

    def beat() -> None:
        while not over.wait(BEAT):
            with suppress(OSError):  # the job itself reports a full disk
                write_json(path, asdict(tee.activity))

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield tee
    finally:
        over.set()
        thread.join()
        path.unlink(missing_ok=True)


def activities(collection: Collection) -> list[Activity]:
    """What each living writer is doing."""
    found = []
    for path in collection.folder.glob("activity/*.json"):
        with suppress(FileNotFoundError, ResightError):
            if time.time() - path.stat().st_mtime < SILENCE:
                found.append(Activity(**read_json(path)))
    return found
