"""Work that takes too long for a request. Jobs run one at a time, in the memory of the server that took them."""

import logging
import queue
import threading
import uuid
from collections.abc import Callable
from typing import Any, Literal

from indexer.errors import Busy, NotFound, ResightError
from indexer.progress import Progress

MAX_QUEUED = 16
KEPT = 200  # the most recent jobs can be asked about


class Job(Progress):
    """One piece of work, with its progress and then its result."""

    def __init__(self, title: str, work: Callable[["Job"], Any], key: str) -> None:
        self.id, self.title, self.work, self.key = uuid.uuid4().hex[:16], title, work, key
        self.state: Literal["queued", "running", "done", "failed"] = "queued"
        self.step, self.done, self.total = "", 0.0, 0.0
        self.problems: list[dict[str, str]] = []
        self.result: Any = None
        self.error = ""

    def stage(self, name: str, total: float) -> None:
        self.step, self.done, self.total = name, 0.0, total

    def advance(self, work: float, frames: int = 0) -> None:
        self.done += work

    def problem(self, path: str, cause: str) -> None:
        self.problems.append({"path": path, "cause": cause})

    def run(self) -> None:
        """Does the work. A failure is kept in `error`, not raised."""
        self.state = "running"
        try:
            self.result, self.state = self.work(self), "done"
        except (ResightError, OSError) as error:
            self.error, self.state = str(error), "failed"
        except Exception:
            logging.getLogger(__name__).exception("%s failed", self.title)
            self.error, self.state = "an internal error; the server's log has the details", "failed"
        del self.work  # which may hold large examples


class Jobs:
    """The queue, and the jobs that are remembered."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._queue: queue.Queue[Job] = queue.Queue()
        self._lock = threading.Lock()
        self._runner = threading.Thread(target=self._run, daemon=True)  # all jobs are safe to kill

    def submit(self, title: str, work: Callable[[Job], Any], key: str = "", reuse: bool = False) -> Job:
        """A job with the same `key` that is under way is returned instead; with `reuse`, also one that is done."""
        useful = ("queued", "running", "done") if reuse else ("queued", "running")
        with self._lock:
            if key and (same := [job for job in self._jobs.values() if job.key == key and job.state in useful]):
                return same[0]
            self.check_room()
            job = Job(title, work, key)
            self._jobs = dict([*self._jobs.items(), (job.id, job)][-KEPT:])
            self._queue.put(job)
            if not self._runner.is_alive():
                self._runner.start()
        return job

    def check_room(self) -> None:
        """Raises `Busy` if the queue is full."""
        if len(self._active()) >= MAX_QUEUED:
            raise Busy(f"{MAX_QUEUED} jobs are waiting already: try again when one is done")

    def get(self, name: str) -> Job:
        """The job with this id."""
        if name not in self._jobs:
            raise NotFound(f"this server has no job with the id {name[:80]!r}")
        return self._jobs[name]

    def recent(self) -> list[Job]:
        """Newest first."""
        return list(self._jobs.values())[::-1]

    def _active(self) -> list[Job]:
        return [job for job in self._jobs.values() if job.state in ("queued", "running")]

    def _run(self) -> None:
        while True:
            self._queue.get().run()
