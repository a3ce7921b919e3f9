"""Decoders run in processes of their own, so that one which hangs or crashes costs only its file."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar

from indexer.errors import BadInput, Unavailable, Unreadable
from indexer.parallel import keep_freed_memory

T = TypeVar("T")

HOME = str(Path(__file__).parents[2])  # first on a child's path, where a user's `indexer.py` would hide this package
PATIENCE = 120.0  # seconds without a result; a 250-megapixel image takes about a tenth of it


class Stalled(Unreadable):
    """The decoder gave no result in time, and was ended."""


class Worker:
    """Runs generators, one at a time, in a child process that is replaced when it fails."""

    def __init__(self) -> None:
        self._child: tuple[subprocess.Popen, Connection] | None = None
        self._closed = False

    def stream(self, function: Callable[..., Iterator[T]], *arguments: Any, extra_seconds: float = 0) -> Iterator[T]:
        """What `function` yields. The child runs at most a pipe's worth ahead."""
        process, pipe = self._child or self._start()
        finished = False
        try:
            pipe.send((function, arguments))
            while True:
                if not pipe.poll(PATIENCE + extra_seconds):
                    raise Stalled(f"the decoder gave nothing for {PATIENCE + extra_seconds:.0f} s")
                item = pipe.recv()
                if finished := item is None or isinstance(item, BadInput):
                    break
                yield item
        except (EOFError, OSError) as error:
            raise Unreadable("the decoder crashed") from error
        finally:
            if not finished:
                self._child = None
                _end(process)
        if item:
            raise item

    def close(self) -> None:
        """May be called while another thread streams, which then gets `Unreadable`."""
        self._closed = True
        if child := self._child:
            _end(child[0])

    def _start(self) -> tuple[subprocess.Popen, Connection]:
        """Not through multiprocessing, whose children first import the whole program that started them."""
        if self._closed:
            raise Unreadable("the work was stopped")
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join([HOME, *sys.path]), "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is the parent's to handle
            )
        self._child = process, ours
        return self._child


def _end(process: subprocess.Popen) -> None:
    with process:  # which closes its input and waits for it
        process.kill()


def _serve(pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    keep_freed_memory()
    try:
        while True:
            function, arguments = pipe.recv()
            try:
                for item in function(*arguments):
                    pipe.send(item)
                pipe.send(None)
            except BadInput as error:
                pipe.send(error)
            except Unavailable as error:
                pipe.send(Unreadable(str(error)))
            except Exception as error:  # whatever a decoder makes of a strange file
                pipe.send(Unreadable(getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"))
    except (EOFError, OSError):
        return


def _end_with_parent() -> None:
    """Even when a decoder hangs and the parent was killed: the input then closes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
