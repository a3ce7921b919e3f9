"""What all work that goes on for ever needs: to say what happens, to wait longer after each failure, and to stop."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cachetools import TTLCache
from filelock import FileLock, Timeout

from indexer.errors import ResightError
from indexer.progress import Progress

FIRST_WAIT, LONGEST_WAIT = 2.0, 60.0  # seconds, before something that is away is tried again
REMINDER, REMEMBERED = (
    3600,
    10_000,
)  # seconds after which a lasting trouble is told again, and how many are kept in mind
PARTING = 20.0  # seconds that a thread is given to end


class Teller(Progress):
    """The operator's log. As a `Progress`, it tells of skipped files alone."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._told: TTLCache[str, bool] = TTLCache(REMEMBERED, REMINDER)
        self._lock = threading.Lock()

    def say_once(self, trouble: str) -> None:
        """For what every round would say again."""
        with self._lock:
            if trouble not in self._told:
                self._told[trouble] = True
                self.say(trouble)

    def problem(self, path: str, cause: str) -> None:
        self.say_once(f"{path}: {cause}")


@dataclass
class Backoff:
    """When to try something again. The wait doubles with each failure."""

    first: float = FIRST_WAIT
    longest: float = LONGEST_WAIT
    wait: float = 0.0
    until: float = 0.0

    @property
    def is_over(self) -> bool:
        """Whether it is time for the next try."""
        return time.monotonic() >= self.until

    def fail(self) -> None:
        """Begin the next wait."""
        self.wait = min(self.longest, 2 * self.wait or self.first)
        self.until = time.monotonic() + self.wait


class Chore(Protocol):
    """Work that is done in rounds."""

    title: str  # such as "checking new files"

    def step(self) -> float:
        """Do one round, and give the seconds until the next."""


def keep_doing(chore: Chore, stop: threading.Event, teller: Teller) -> None:
    """Until `stop` is set. No failure ends it."""
    backoff = Backoff()
    while not stop.is_set():
        try:
            pause = chore.step()
        except CancelledError:
            return
        except (ResightError, OSError) as error:
            teller.say_once(f"{chore.title} is held up, and will be tried again: {error}")
        except Exception:
            logging.getLogger(__name__).exception("%s failed, and will be tried again", chore.title)
        else:
            if backoff.wait:
                teller.say(f"{chore.title} goes on")
                backoff = Backoff()
            stop.wait(pause)
            continue
        backoff.fail()
        stop.wait(backoff.wait)


@contextmanager
def in_background(chores: list[Chore], stop: threading.Event, teller: Teller) -> Iterator[None]:
    """Each chore goes on in a thread of its own while the block runs."""
    threads = [threading.Thread(target=keep_doing, args=[chore, stop, teller], daemon=True) for chore in chores]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(PARTING)


class Duty:
    """Work that one process does for all that share a collection. Another takes it over when that one ends."""

    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path, thread_local=False)

    def take(self) -> bool:
        """Whether this process has it now."""
        if not self._lock.is_locked:
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                return False
        return True

    def leave(self) -> None:
        """Let another take it."""
        self._lock.release()
