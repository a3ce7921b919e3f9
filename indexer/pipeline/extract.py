"""From files to stored features, with every core busy and a bounded number of frames in memory.

    files ─► readers (a thread and a decoder process each) ─► queue ─► extractors (threads) ─► store

The frames of one long video therefore spread over all cores, and there is one copy of the network.
"""

import queue
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from indexer.errors import BadInput, NotMedia, ResightError, Unreadable
from indexer.features.networks.device import CPU, device
from indexer.ids import content_id, frame_id
from indexer.media import files
from indexer.media.content import Content
from indexer.media.isolation import Worker
from indexer.media.locations import Location
from indexer.media.photos import read_photo
from indexer.media.shots import is_same_picture
from indexer.parallel import cores, pool
from indexer.pipeline.carrying import Link
from indexer.pipeline.describe import extract_frame, thumbnail
from indexer.pipeline.walk import VIDEO_NAME, looks_like_media
from indexer.progress import Progress
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.originals import Signature, for_indexing, holds, may_be_unchanged
from indexer.store.records import File

T = TypeVar("T")

DEFAULT_FPS = 1.0
WAITING = 4  # decoded frames for each core, which even out the readers' pace
SHARING_CORES = 2  # have one more extractor between them, which works while another waits for the disk
GPU_EXTRACTORS = 8  # beyond one a core. They wait for the GPU, and so make its batches, while the others work
MAX_READERS = 8  # each is a process. Where they are few, their decoders take several threads
VIDEO_BYTES_A_FRAME = 200_000  # a rough guess, only for the time left
SLOWEST_READ = 5e6  # bytes a second, allowed for hashing a file


@dataclass(frozen=True)
class PendingFile:
    """A file to read."""

    file: File
    location: Location
    fps: float
    before: File | None = None  # what the catalog says of it

    @property
    def original(self) -> Location:
        """What the decoder is given."""
        return for_indexing(self.location, self.file.signature)

    @property
    def work(self) -> float:
        """About how many frames it has."""
        return max(1, self.file.size / VIDEO_BYTES_A_FRAME) if VIDEO_NAME.search(self.file.path) else 1


@dataclass(frozen=True)
class _Frame:
    id: str
    pixels: np.ndarray
    link: Link
    work: float
    stored: Future


class _Submitted(NamedTuple):
    """A `_Frame` without its pixels, which must not pile up while a long video is read."""

    id: str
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
        known: Callable[[str, float | None], Content | None],  # the record of a content id at a rate, if there is one
        progress: Progress,
    ) -> None:
        self.collection, self.known, self.progress, self.count = collection, known, progress, len(jobs)
        self.jobs: queue.SimpleQueue[PendingFile] = queue.SimpleQueue()
        for job in jobs:
            self.jobs.put(job)
        self.frames: queue.Queue[_Frame] = queue.Queue(WAITING * cores())
        self.results: queue.SimpleQueue[File | BaseException] = queue.SimpleQueue()
        self.stop = threading.Event()
        self.families = collection.families()
        self.workers = [Worker() for _ in range(min(len(jobs), cores(), MAX_READERS))]
        progress.stage("Indexing", sum(job.work for job in jobs))

    def __iter__(self) -> Generator[File, None, None]:
        pool()  # holds BLAS to one thread
        extractors = cores() + (cores() // SHARING_CORES if device() == CPU else GPU_EXTRACTORS)
        with ThreadPoolExecutor(len(self.workers) + extractors) as threads:
            try:
                for worker in self.workers:
                    threads.submit(self._guarded, self._read_all, worker)
                for _ in range(extractors):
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
            with suppress(queue.Empty, queue.Full, TimeoutError):
                return attempt()
        raise _Stopped

    def _read_all(self, worker: Worker) -> None:
        with suppress(queue.Empty):
            while not self.stop.is_set():
                self._read(self.jobs.get_nowait(), worker)

    def _read(self, job: PendingFile, worker: Worker) -> None:
        submitted: list[_Submitted] = []
        with suppress(OSError):  # the file may have been listed hours ago
            job = replace(job, file=File.seen(*job.file.place, Signature.of(job.location.stat())))
        try:
            (identity,) = worker.stream(files.identify, job.original, extra_seconds=job.file.size / SLOWEST_READ)
            content = self._reusable(job, identity) or self._decode(job, identity, worker, submitted)
            file = replace(job.file, content=content)
        except BadInput as error:
            file = _unread(job, error)
        counted = sum(frame.work for frame in submitted)
        self._report(file, job.work - counted, [frame.stored for frame in submitted])

    def _reusable(self, job: PendingFile, identity: files.Identity) -> Content | None:
        """The record of the same bytes, if nothing would be gained by decoding them again."""
        content = self.known(identity.content, job.fps if identity.is_video else None)
        needs_mending = job.before is not None and bool(job.before.problem)
        if not content or not content.is_current or needs_mending:
            return None
        return content if all(frames.is_stored(self.collection, frame) for frame in content.frames) else None

    def _decode(
        self, job: PendingFile, identity: files.Identity, worker: Worker, submitted: list[_Submitted]
    ) -> Content | None:
        """Hands the extractors each keyframe that is not stored as it looks now, and adds it to `submitted`."""
        content, counted, link = None, 0.0, None
        threads = max(1, cores() // min(len(self.workers), self.jobs.qsize() + 1))
        for item in worker.stream(files.decode, job.original, identity, job.fps, threads):
            if isinstance(item, Content):
                content = item
                continue
            name = frame_id(identity.content, item.time)
            if not self._is_stored_as(name, item.picture.pixels):
                share = min(1, item.time / identity.duration) if identity.duration else 0
                self._forget_further_families(name)
                link = Link(item.time, None if item.starts_shot else link)
                submitted.append(self._submit(name, item.picture.pixels, link, job.work * share - counted))
                counted = job.work * share
            else:
                link = None
        if _has_changed(job, identity.content):
            self._discard(submitted)
            raise Unreadable("it changed while it was being read")
        return content

    def _is_stored_as(self, frame: str, pixels: np.ndarray) -> bool:
        """Earlier readers may have given another picture for the same frame id. Its thumbnail shows that."""
        if not frames.is_stored(self.collection, frame):
            return False
        try:
            keypoints = frames.load_keypoints(self.collection, frame)
            stored = read_photo(self.collection.thumbnail(frame)).pixels
        except ResightError:
            return False
        has_same_size = (keypoints.height, keypoints.width) == pixels.shape[:2]
        return has_same_size and is_same_picture(stored, read_photo(thumbnail(pixels)).pixels)

    def _forget_further_families(self, frame: str) -> None:
        """They may be of another picture. What a frame cannot do without is overwritten instead, and so never lacks."""
        stored = {self.collection.features(family, frame) for family in self.families}
        for path in stored - set(frames.paths(self.collection, frame)):
            path.unlink(missing_ok=True)

    def _discard(self, submitted: list[_Submitted]) -> None:
        """Frames that may have been decoded from other bytes than their id stands for."""
        for frame in submitted:
            self._until_stopped(partial(frame.stored.result, timeout=0.05))
            self.collection.thumbnail(frame.id).unlink(missing_ok=True)
            for family in self.collection.families():
                self.collection.features(family, frame.id).unlink(missing_ok=True)

    def _submit(self, name: str, pixels: np.ndarray, link: Link, work: float) -> _Submitted:
        frame = _Frame(name, pixels, link, work, Future())
        self._until_stopped(lambda: self.frames.put(frame, timeout=0.05))
        return _Submitted(name, work, frame.stored)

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
            frame = self._until_stopped(lambda: self.frames.get(timeout=0.05))
            extract_frame(self.collection, frame.id, frame.pixels, frame.link)
            self.progress.advance(frame.work, frames=1)
            frame.stored.set_result(None)


def _has_changed(job: PendingFile, content: str) -> bool:
    with suppress(OSError):  # a disk that went away after the last frame has changed nothing
        return not holds(job.location, content, job.file.signature)
    return False


def _unread(job: PendingFile, error: BadInput) -> File:
    """The record of a file that could not be read. What was indexed from it is kept, unless its bytes have changed."""
    before = job.before
    if before and before.content and before.size == job.file.size:
        try:
            is_same = content_id(job.location) == before.content.id
        except OSError:
            is_same = may_be_unchanged(job.location, before.signature, job.file.signature)
        if is_same:
            return replace(before, problem=f"{error}; what was indexed from it is kept")
    is_expected = isinstance(error, NotMedia) and not looks_like_media(job.file.path)
    return replace(job.file, problem="" if is_expected else str(error))
