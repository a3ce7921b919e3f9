"""Further features for frames that are already indexed: the originals are decoded again."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from indexer.errors import BadInput, Unavailable
from indexer.ids import frame_id
from indexer.media.content import Content
from indexer.media.files import frames_at
from indexer.media.isolation import Worker
from indexer.parallel import cores, each
from indexer.pipeline.describe import describe, lacks_features
from indexer.progress import Progress
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection
from indexer.store.files import write_arrays
from indexer.store.frames import global_networks
from indexer.store.table import FrameTable

Work = Callable[[str, np.ndarray], None]  # takes a frame's id and its pixels


def extend(
    collection: Collection,
    table: FrameTable,
    family: str,
    extract: Callable[[str, np.ndarray], dict[str, np.ndarray]],
    progress: Progress,
) -> None:
    """Store `extract(frame id, pixels)` for each frame that lacks the family. What is done stays done."""

    def store(frame: str, pixels: np.ndarray) -> None:
        write_arrays(collection.features(family, frame), extract(frame, pixels))

    wanted = _wanted(table, lambda frame: not collection.features(family, frame).exists())
    _, failures = _decode_again(table, wanted, store, f"Extracting {family}", progress)
    if failures:
        raise failures[0]


def complete_features(collection: Collection, catalog: Catalog, progress: Progress) -> int:
    """Extract what frames lack of the features that a new one would get, and count those frames."""
    table, networks = FrameTable.of(catalog), global_networks(collection)
    wanted = _wanted(table, lambda frame: lacks_features(collection, frame, networks))
    count, failures = _decode_again(
        table, wanted, lambda frame, pixels: describe(collection, frame, pixels, networks), "Completing", progress
    )
    if failures:
        progress.problem(f"completing {len(failures):,} files, which keep the features they have", str(failures[0]))
    return count


def _wanted(table: FrameTable, lacks: Callable[[str], bool]) -> list[tuple[Content, list[float]]]:
    """Each content that has such frames, with their times."""
    contents = {(content.id, content.fps): content for _, content in table.entries()}.values()
    lacking = ((own, [time for time in own.times if lacks(frame_id(own.id, time))]) for own in contents)
    return [(content, times) for content, times in lacking if times]


def _decode_again(
    table: FrameTable, wanted: list[tuple[Content, list[float]]], work: Work, title: str, progress: Progress
) -> tuple[int, list[Unavailable]]:
    """Do the work on those frames. Returns how many were done, and why any originals could not be read."""
    if not wanted:
        return 0, []
    progress.stage(title, sum(len(times) for _, times in wanted))
    failures: list[Unavailable] = []

    def decoded(worker: Worker) -> Iterator[tuple[str, np.ndarray]]:
        for content, times in wanted:
            try:
                path = table.locate(content.id)
                for time, pixels in worker.stream(frames_at, path, times if content.fps else None, content):
                    yield frame_id(content.id, time), pixels
            except Unavailable as error:
                failures.append(error.with_traceback(None))
            except BadInput as error:
                failures.append(Unavailable(f"{path} cannot be decoded again ({error}): run `resight index`"))

    def do(frame: tuple[str, np.ndarray]) -> None:
        work(*frame)
        progress.advance(1, frames=1)

    with closing(Worker()) as worker:
        frames, count = decoded(worker), 0
        while batch := list(islice(frames, 8 * cores())):
            count += len(each(do, batch))
    return count, failures
