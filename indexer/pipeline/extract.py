"""From files to stored features, with every core busy and a bounded number of frames in memory.

    files ─► readers (a thread and a decoder process each) ─► queue ─► extractors (a thread a core) ─► store

The frames of one long video therefore spread over all cores, and there is one copy of the network.
"""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from indexer.errors import BadInput, NotMedia
from indexer.ids import frame_id
from indexer.media import files
from indexer.media.content import Content
from indexer.media.isolation import Worker
from indexer.parallel import cores, pool
from indexer.pipeline.describe import extract_batch
from indexer.pipeline.walk import VIDEO_NAME, looks_like_media
from indexer.progress import Progress
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.records import File

T = TypeVar("T")

BATCH = 4  # frames in one pass of the network; on a CPU more gains nothing
MAX_READERS = 8  # decoding is about a tenth of the work
VIDEO_BYTES_A_FRAME = 200_000  # a rough guess, only for the time left
SLOWEST_READ = 5e6  # bytes a second, allowed for hashing a file


@dataclass(frozen=True)
class PendingFile:
    file: File
    location: Path
    fps: float

    @property
    def work(self) -> float:
        return max(1, self.file.size / VIDEO_BYTES_A_FRAME) if VIDEO_NAME.search(self.file.path) else 1


@dataclass(frozen=True)
class _Frame:
    id: str
    pixels: np.ndarray
    work: float
    stored: Future


class _Stopped(Exception):
    pass


class Extraction:
    """Iterate to run it: gives each job's file, with its content or its problem, once all its frames are stored."""

    def __init__(
        self,
        collection: Collection,
        jobs: Sequence[PendingFile],
        known: dict[tuple[str, float | None], Content],
        progress: Progress,
    ) -> None:
        self.collection, self.known, self.progress, self.count = collection, known, progress, len(jobs)
        self.jobs: queue.SimpleQueue[PendingFile] = queue.SimpleQueue()
        for job in jobs:
            self.jobs.put(job)
        self.frames: queue.Queue[_Frame] = queue.Queue(2 * BATCH * cores())
        self.results: queue.SimpleQueue[File | BaseException] = queue.SimpleQueue()
        self.stop = threading.Event()
        self.workers = [Worker() for _ in range(min(len(jobs), cores(), MAX_READERS))]
        progress.stage("Indexing", sum(job.work for job in jobs))

    def __iter__(self) -> Iterator[File]:
        pool()  # holds BLAS to one thread
        with ThreadPoolExecutor(len(self.workers) + cores()) as threads:
            try:
                for worker in self.workers:
                    threads.submit(self._guarded, self._read_all, worker)
                for _ in range(cores()):
                    threads.submit(self._guarded, self._extract_all)
                for _ in range(self.count):
                    if isinstance(result := self.results.get(), BaseException):
                        raise result
                    yield result
            finally:
                self.stop.set()
                for worker in self.workers:
                    worker.close()

    def _guarded(self, function: Callable[..., None], *arguments: Worker) -> None:
        try:
            function(*arguments)
        except BaseException as error:
            self.results.put(error)

    def _until_stopped(self, attempt: Callable[[], T]) -> T:
        while not self.stop.is_set():
            with suppress(queue.Empty, queue.Full):
                return attempt()
        raise _Stopped

    def _read_all(self, worker: Worker) -> None:
        with suppress(queue.Empty):
            while not self.stop.is_set():
                self._read(self.jobs.get_nowait(), worker)

    def _read(self, job: PendingFile, worker: Worker) -> None:
        waiting: list[Future] = []
        counted = 0.0
        try:
            (identity,) = worker.stream(files.identify, job.location, extra_seconds=job.file.size / SLOWEST_READ)
            content = self.known.get((identity.content, job.fps if identity.is_video else None))
            if not content or not all(frames.is_stored(self.collection, frame) for frame in content.frames):
                threads = max(1, cores() // min(len(self.workers), self.jobs.qsize() + 1))
                for item in worker.stream(files.decode, job.location, identity, job.fps, threads):
                    if isinstance(item, Content):
                        content = item
                    elif not frames.is_stored(self.collection, name := frame_id(identity.content, item.time)):
                        reached = job.work * (min(1, item.time / identity.duration) if identity.duration else 0)
                        waiting.append(self._submit(name, item.picture.pixels, reached - counted))
                        counted = reached
            file = replace(job.file, content=content)
        except BadInput as error:
            expected = isinstance(error, NotMedia) and not looks_like_media(job.file.path)
            file = replace(job.file, problem="" if expected else str(error))
        self._report(file, job.work - counted, waiting)

    def _submit(self, name: str, pixels: np.ndarray, work: float) -> Future:
        frame = _Frame(name, pixels, work, Future())
        self._until_stopped(lambda: self.frames.put(frame, timeout=0.05))
        return frame.stored

    def _report(self, file: File, work: float, waiting: list[Future]) -> None:
        """Hand over the file as soon as its last frame is stored, without keeping the reader waiting."""
        while waiting and waiting[-1].done():
            waiting.pop()
        if waiting:
            waiting[-1].add_done_callback(lambda _: self._report(file, work, waiting))
        else:
            self.progress.advance(work)
            self.results.put(file)

    def _extract_all(self) -> None:
        while True:
            batch = [self._until_stopped(lambda: self.frames.get(timeout=0.05))]
            with suppress(queue.Empty):
                for _ in range(min(BATCH - 1, self.frames.qsize() // cores())):  # leaves the others their share
                    batch.append(self.frames.get_nowait())
            extract_batch(self.collection, [(frame.id, frame.pixels) for frame in batch])
            for frame in batch:
                self.progress.advance(frame.work, frames=1)
                frame.stored.set_result(None)
