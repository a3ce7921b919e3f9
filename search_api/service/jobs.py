"""Work that takes too long for a request. Jobs live in the memory of the server that took them."""

import logging
import queue
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from indexer.errors import Busy, NotFound, ResightError, Unavailable
from indexer.progress import Progress


@dataclass(frozen=True)
class Lane:
    """Jobs of one lane run one at a time, in order. They neither wait for those of another nor take their room."""

    name: str
    queued: int  # how many may run or wait
    kept: int  # how many of the most recent can be asked about


MAIN = Lane("jobs", queued=16, kept=200)
STOPPED = "it was stopped"


class GrowingResult(ABC):
    """A result that is a long list, and that can be read while its job adds to it."""

    @abstractmethod
    def after(self, count: int) -> Any:
        """The result so far, without its first `count` entries, as orjson can encode it."""


class Job(Progress):
    """One piece of work, with its progress and then its result."""

    def __init__(self, title: str, work: Callable[["Job"], Any], key: str, lane: Lane) -> None:
        self.id, self.title, self.work, self.key, self.lane = uuid.uuid4().hex[:16], title, work, key, lane
        self.state: Literal["queued", "running", "done", "failed"] = "queued"
        self.step, self.done, self.total = "", 0.0, 0.0
        self.problems: list[dict[str, str]] = []
        self.result: Any = None
        self.error = ""
        self.error_kind = ""  # the name of the error's class
        self._is_stopped, self._starting = False, threading.Lock()

    @property
    def is_active(self) -> bool:
        """Whether it runs or waits."""
        return self.state in ("queued", "running")

    def stop(self) -> None:
        """A job that waits fails at once, and one that runs when it next tells its progress."""
        with self._starting:
            self._is_stopped = True
            if self.state == "queued":
                self.error, self.state = STOPPED, "failed"
                del self.work

    def _check_wanted(self) -> None:
        if self._is_stopped:
            raise ResightError(STOPPED)

    def stage(self, name: str, total: float) -> None:
        self._check_wanted()
        self.step, self.done, self.total = name, 0.0, total

    def advance(self, work: float, frames: int = 0) -> None:
        self._check_wanted()
        self.done += work

    def problem(self, path: str, cause: str) -> None:
        self.problems.append({"path": path, "cause": cause})

    def run(self) -> None:
        """Does the work. A failure is kept in `error`, not raised."""
        with self._starting:
            if self._is_stopped:
                return
            self.state = "running"
        try:
            self.result, self.state = self.work(self), "done"
        except (ResightError, OSError) as error:
            self.error_kind = type(error).__name__ if isinstance(error, ResightError) else Unavailable.__name__
            self.error, self.state = str(error), "failed"
        except Exception:
            logging.getLogger(__name__).exception("%s failed", self.title)
            self.error, self.state = "an internal error; the server's log has the details", "failed"
        del self.work  # which may hold large examples


class Jobs:
    """The queue of each lane, and the jobs that are remembered."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}  # replaced and never changed, so that reading it needs no lock
        self._queues: dict[Lane, queue.Queue[str]] = {}  # of ids, so that a job that is forgotten is also freed
        self._lock = threading.Lock()

    def submit(
        self,
        title: str,
        work: Callable[[Job], Any],
        key: str = "",
        reuse: bool = False,
        lane: Lane = MAIN,
        result: GrowingResult | None = None,
    ) -> Job:
        """A job with the same `key` that is under way is returned instead; with `reuse`, also one that is done."""
        useful = ("queued", "running", "done") if reuse else ("queued", "running")
        with self._lock:
            if key and (same := [job for job in self._jobs.values() if job.key == key and job.state in useful]):
                return same[0]
            self.check_room(lane)
            job = Job(title, work, key, lane)
            job.result = result
            self._remember(job)
            if lane not in self._queues:
                self._queues[lane] = queue.Queue()
                threading.Thread(target=self._run, args=[lane], daemon=True).start()  # all jobs are safe to kill
            self._queues[lane].put(job.id)
        return job

    def check_room(self, lane: Lane = MAIN) -> None:
        """Raises `Busy` if the lane's queue is full."""
        if sum(job.lane == lane and job.is_active for job in self._jobs.values()) >= lane.queued:
            raise Busy(f"{lane.queued} {lane.name} are waiting already: try again when one is done")

    def get(self, name: str) -> Job:
        """The job with this id."""
        if not (job := self._jobs.get(name)):
            raise NotFound(f"this server has no job with the id {name[:80]!r}")
        return job

    def recent(self) -> list[Job]:
        """Newest first."""
        return list(self._jobs.values())[::-1]

    def _remember(self, job: Job) -> None:
        """The oldest of its lane that have ended make room for it."""
        jobs = [*self._jobs.values(), job]
        in_lane = [each for each in jobs if each.lane == job.lane]
        excess = max(0, len(in_lane) - job.lane.kept)
        forgotten = [each for each in in_lane if not each.is_active][:excess]
        self._jobs = {each.id: each for each in jobs if each not in forgotten}

    def _run(self, lane: Lane) -> None:
        while True:
            name = self._queues[lane].get()  # before `_jobs` is read, which is replaced during the wait
            if job := self._jobs.get(name):
                job.run()
