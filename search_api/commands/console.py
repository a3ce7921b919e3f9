"""How things look in a terminal. File names are data here: never markup, and never control codes."""

import re
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from datetime import timedelta

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from indexer.progress import Progress
from indexer.store.records import readable

REDRAW_SECONDS, LOG_SECONDS = 0.2, 10.0  # between two reports of progress, on a terminal and in a log


def plain(text: object) -> str:
    """With control characters spelt out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], readable(str(text)))


def tell(message: object) -> None:
    """One line on stderr, over any line of progress."""
    print("\r\x1b[K" * sys.stderr.isatty() + plain(message), file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On stdout. Long cells are folded on a terminal, and left whole in a pipe."""
    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


class ConsoleProgress(Progress):
    """Rate and time left on stderr: one line that is redrawn on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self.lock, self.live = threading.Lock(), sys.stderr.isatty()
        self.name, self.total, self.work, self.frames = "", 0.0, 0.0, 0
        self.started = self.shown = time.monotonic()

    def stage(self, name: str, total: float) -> None:
        with self.lock:
            self.name, self.total, self.work, self.frames = name, total, 0.0, 0
            self.started = self.shown = time.monotonic()
            if self.live or not total:
                self._show(f"{name}…", final=not self.live)

    def advance(self, work: float, frames: int = 0) -> None:
        with self.lock:
            finished = self.work < self.total - 1e-6 <= self.work + work
            self.work, self.frames, now = self.work + work, self.frames + frames, time.monotonic()
            if self.work > 0 and (finished or now - self.shown > (REDRAW_SECONDS if self.live else LOG_SECONDS)):
                self.shown, elapsed = now, max(now - self.started, 1e-3)
                left = timedelta(seconds=round(max(0, self.total - self.work) * elapsed / self.work))
                rate = (
                    f"{self.frames:,} frames, {self.frames / elapsed:.1f} frames/s"
                    if self.frames
                    else f"{self.work / elapsed:.1f}/s"
                )
                self._show(
                    f"{self.name}: {self.work / self.total:.0%}, {rate}, {left} left", final=finished or not self.live
                )

    def problem(self, path: str, cause: str) -> None:
        with self.lock:
            tell(f"skipped {path}: {cause}")

    def _show(self, line: str, final: bool) -> None:
        if final:
            tell(line)
        else:
            print(f"\r\x1b[K{plain(line)}", end="", file=sys.stderr, flush=True)
