"""A collection that is open for questions. The command and the server both go through this."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from indexer.errors import BadInput
from indexer.ids import FRAME_ID
from indexer.media.picture import jpeg
from indexer.parallel import each
from indexer.pipeline.migration import open_collection
from indexer.progress import SILENT, Progress
from indexer.store.status import Watcher
from search_api.retrieval.examples import Example
from search_api.retrieval.explanation import Explanation, explain
from search_api.retrieval.hits import Hit, spell_out
from search_api.retrieval.mode import Mode, Query
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import Question
from search_api.retrieval.search import Search
from search_api.retrieval.snapshot import Snapshot
from search_api.service.media import Media
from search_api.service.uploads import Uploads
from search_api.service.view import View
from search_api.values.originals import from_bytes

BATCH_MASK_PIXELS = 200_000_000  # held at once, besides those of the last question


class Service:
    """Safe for many threads. It follows the collection: what a writer publishes is seen by the next call."""

    def __init__(self, folder: Path, progress: Progress = SILENT) -> None:
        """Opening a collection of an earlier release upgrades it, which `progress` shows."""
        self.collection = open_collection(folder, progress)
        self.uploads = Uploads(self.collection)
        view = View(self.collection)
        self.media = Media(view, self.uploads)
        self.table, self.snapshot, self.consistently = view.table, view.snapshot, view.consistently
        self.status = Watcher(self.collection).status

    def search(self, mode: Mode, question: Question, progress: Progress = SILENT) -> list[Hit]:
        """One question's page of hits."""
        return self.search_all(mode, [question], progress)[0]

    def search_all(self, mode: Mode, questions: Sequence[Question], progress: Progress = SILENT) -> list[list[Hit]]:
        """Each question's page of hits. What the mode needs beside the main index is built first, if it is missing."""
        for question in questions:
            self.check(mode, question)

        def job(snapshot: Snapshot) -> list[list[Hit]]:
            _build(mode, snapshot, progress)
            asked = zip(_queries(snapshot, mode, questions), questions, strict=True)
            pages = each(lambda pair: Search(snapshot, mode, *pair).page(), asked)
            return [[spell_out(snapshot.table, found) for found in page] for page in pages]

        return self.consistently(job, [[] for _ in questions])

    def search_each(
        self, mode: Mode, questions: Iterable[Question], progress: Progress = SILENT
    ) -> Iterator[list[Hit]]:
        """As `search_all`, for any number of questions: only a batch of them is held at a time."""
        for batch in _batches(questions, mode.batch):
            yield from self.search_all(mode, batch, progress)

    def check(self, mode: Mode, question: Question) -> None:
        """Refuse what is wrong with a question before any work is done on it."""
        question.conditions.checked(self.table())
        for frame in (*question.feedback.relevant, *question.feedback.not_relevant):
            if not FRAME_ID.fullmatch(frame):
                raise BadInput(f"{frame[:80]!r} is not the id of a frame, so it cannot be judged")
        if question.text.strip() and not mode.takes_text:
            raise BadInput(f"only the mode {DEFAULT_MODE} searches by words: use it, or leave the text out")
        if question.min_confidence and not mode.gives_confidence:
            raise BadInput(
                f"only the mode {DEFAULT_MODE} gives a confidence: use it, or leave the least confidence out"
            )

    def explain(self, example: Example, frame: str) -> Explanation:
        """The keypoints that match between an example and an indexed frame."""
        size = self.media.indexed_frame(frame).size(self.media.frame(frame)[2])
        return self.consistently(lambda snapshot: explain(snapshot, example, frame, size), Explanation([], False))

    def build(self, mode: Mode, progress: Progress) -> None:
        """What the mode needs beyond the default index, if it is not there."""
        self.consistently(lambda snapshot: _build(mode, snapshot, progress), None)

    def warm(self) -> None:
        """Load the network, the kernels and the index, by searching once."""
        noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
        self.search(parse_mode(DEFAULT_MODE), Question([Example(from_bytes(jpeg(noise)))]))


def _batches(questions: Iterable[Question], size: int) -> Iterator[list[Question]]:
    """`size` questions at a time, or fewer where their masks are large."""
    batch: list[Question] = []
    for question in questions:
        batch.append(question)
        masks = [example.mask for asked in batch for example in asked.examples if example.mask is not None]
        if len(batch) == size or sum(mask.size for mask in masks) > BATCH_MASK_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch


def _build(mode: Mode, snapshot: Snapshot, progress: Progress) -> None:
    for index in mode.side_indexes(snapshot):
        if not index.is_built():
            index.build(progress)


def _queries(snapshot: Snapshot, mode: Mode, questions: Sequence[Question]) -> list[list[Query]]:
    """Those of each question. All examples are prepared together, which keeps the cores busy."""
    examples = [example for question in questions for example in question.examples]
    prepared = iter(mode.queries(snapshot, examples if mode.masked else [Example(own.original) for own in examples]))
    queries = [list(islice(prepared, len(question.examples))) for question in questions]
    return [
        mode.with_text(snapshot, own, question.text) if question.text.strip() else own
        for own, question in zip(queries, questions, strict=True)
    ]
