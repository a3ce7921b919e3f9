"""A collection that is open for questions. The command and the server both go through this."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from indexer.activity import announced
from indexer.errors import BadInput, NotFound, ResightError
from indexer.media.photos import read_photo
from indexer.media.picture import Picture, jpeg
from indexer.media.video import read_frame
from indexer.parallel import each
from indexer.pipeline.publish import publish
from indexer.progress import SILENT, Progress
from indexer.status import Watcher
from indexer.store.collection import Collection, Published
from indexer.store.files import ID_LENGTH, write_atomic
from indexer.store.records import FRAME_ID, Content, File
from indexer.store.table import FrameTable
from search_api.originals import Original, from_bytes, from_file, from_kept
from search_api.ranking import Ranking
from search_api.retrieval.examples import Example
from search_api.retrieval.explanation import Explanation, explain
from search_api.retrieval.hits import Hit, spell_out
from search_api.retrieval.mode import Mode
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import Question
from search_api.retrieval.snapshot import Snapshot

T = TypeVar("T")


class Service:
    """Safe for many threads. It follows the collection: what a writer publishes is seen by the next call."""

    def __init__(self, folder: Path) -> None:
        self.collection = Collection(folder)
        self.status = Watcher(self.collection).status
        self._lock = threading.RLock()
        self._seen: tuple[Published, FrameTable] | None = None
        self._snapshot: Snapshot | None = None

    def table(self) -> FrameTable:
        return self._current()[1]

    def _current(self) -> tuple[Published, FrameTable]:
        with self._lock:
            published = self.collection.published()
            if not self._seen or self._seen[0] != published:
                table = FrameTable.saved(self.collection, published) or FrameTable.of(self.collection.catalog())
                self._seen = published, table
            return self._seen

    def snapshot(self, progress: Progress = SILENT) -> Snapshot | None:
        """None while nothing is searchable. A collection in an older format is first brought up to date."""
        if self.collection.published().is_outdated:
            with announced(self.collection, progress) as shown:
                publish(self.collection, progress=shown)
        with self._lock:
            (published, table), before = self._current(), self._snapshot
            if not published.index or not len(table):
                return None
            if not before or before.published != published:
                self._snapshot = Snapshot.open(self.collection, published, table, before)
            return self._snapshot

    def consistently(self, job: Callable[[Snapshot], T], nothing: T, progress: Progress = SILENT) -> T:
        """`job` on one snapshot. If a writer replaces the index under it, it runs again on the new one."""
        while True:
            seen = self.collection.published()
            try:
                snapshot = self.snapshot(progress)
                return job(snapshot) if snapshot else nothing
            except ResightError as error:
                if isinstance(error, BadInput) or self.collection.published() == seen:
                    raise

    def search(self, mode: Mode, question: Question, progress: Progress = SILENT) -> list[Hit]:
        return self.search_all(mode, [question], progress)[0]

    def search_all(self, mode: Mode, questions: Sequence[Question], progress: Progress = SILENT) -> list[list[Hit]]:
        """Builds what the mode needs first, if that is not there."""
        for question in questions:  # what is wrong is refused before any work
            question.conditions.resolve(list(self.table().sources.values()))
            for frame in (*question.feedback.relevant, *question.feedback.not_relevant):
                if not FRAME_ID.fullmatch(frame):
                    raise BadInput(f"{frame[:80]!r} is not the id of a frame, so it cannot be judged")

        def job(snapshot: Snapshot) -> list[list[Hit]]:
            if not mode.is_built(snapshot):
                mode.build(snapshot, progress)
            examples = [e if mode.masked else Example(e.original) for question in questions for e in question.examples]
            queries = iter(mode.queries(snapshot, examples))
            asked = [([next(queries) for _ in question.examples], question) for question in questions]
            pages = each(lambda pair: Ranking(snapshot, mode, *pair).page(), asked)
            return [[spell_out(snapshot.table, found) for found in page] for page in pages]

        return self.consistently(job, [[] for _ in questions], progress)

    def explain(self, example: Example, frame: str) -> Explanation:
        content = self.indexed_frame(frame)
        return self.consistently(lambda snapshot: explain(snapshot, example, frame, content), Explanation([], False))

    def build(self, mode: Mode, progress: Progress) -> None:
        """What the mode needs beyond the default index, if it is not there."""
        self.consistently(lambda own: None if mode.is_built(own) else mode.build(own, progress), None, progress)

    def warm(self) -> None:
        """Load the network, the kernels and the index, by searching once."""
        noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
        self.search(parse_mode(DEFAULT_MODE), Question([Example(from_bytes(jpeg(noise)))]))

    def upload(self, data: bytes) -> Original:
        """Keep an image for later questions."""
        original = from_bytes(data)
        if not (path := self.collection.upload(original.id)).exists():
            original.read(64)  # what cannot be decoded is refused now, and not kept
            write_atomic(path, data)
        return original

    def uploaded(self, name: str) -> bytes:
        return self._kept(name).read_bytes()

    def _kept(self, name: str) -> Path:
        if not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", name) or not self.collection.upload(name).exists():
            raise NotFound(f"there is no uploaded image or frame with the id {name[:80]!r}")
        return self.collection.upload(name)

    def original(self, name: str) -> Original:
        """An upload, or a frame. A frame of a video may be at any time, not only at one that is indexed."""
        if not FRAME_ID.fullmatch(name):
            return from_kept(self._kept(name))
        _, content, time = self.frame(name)
        return Original(name, content.width, content.height, partial(self._read, name, content, time))

    def named(self, text: str) -> Original:
        """For the command line only: an image file, or else a frame."""
        return self.original(text) if FRAME_ID.fullmatch(text) and not Path(text).exists() else from_file(Path(text))

    def frame(self, name: str) -> tuple[list[File], Content, float]:
        """The files that hold a frame, their content, and its time."""
        table, parts = self.table(), FRAME_ID.fullmatch(name)
        copies = [table.entry(number) for number in table.copies(parts[1])] if parts else []
        if not parts or not copies or int(parts[2]) / 1000 > copies[0][1].end:
            raise NotFound(f"there is no frame with the id {name[:80]!r}")
        return [file for file, _ in copies], copies[0][1], int(parts[2]) / 1000

    def indexed_frame(self, name: str) -> Content:
        """For what needs a frame's stored features."""
        self.frame(name)
        if not len(rows := self.table().rows_of([name])):
            raise NotFound(f"the frame {name} is not one that was indexed")
        return self.table().content(rows[0])

    def locate(self, name: str) -> Path:
        """A frame's original."""
        return self.table().locate(self.frame(name)[1].id)

    def _read(self, name: str, content: Content, time: float, longest: int | None) -> Picture:
        path = self.locate(name)
        return read_photo(path, longest) if content.fps is None else read_frame(path, time, longest)
