"""Progress for a Python program."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from indexer.progress import SILENT, Progress

LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class _Bars(Progress):
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._bar: tqdm | None = None

    def stage(self, name: str, total: float) -> None:
        with self._lock:
            self.close()
            self._bar = tqdm(desc=name, total=total, bar_format=LAYOUT) if total else None

    def advance(self, work: float, frames: int = 0) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.update(min(work, self._bar.total - self._bar.n))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def shown(is_wanted: bool) -> Iterator[Progress]:
    """A bar on stderr for each stage of one call, or nothing."""
    bars = _Bars()
    try:
        yield bars if is_wanted else SILENT
    finally:
        bars.close()
