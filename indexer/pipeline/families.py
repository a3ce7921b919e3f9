"""A further family of features for frames that are already indexed: the originals are decoded again."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from indexer.errors import BadInput, Unavailable
from indexer.media.files import frames_at
from indexer.parallel import cores, each
from indexer.pipeline.isolation import Worker
from indexer.progress import Progress
from indexer.store.collection import Collection
from indexer.store.files import write_arrays
from indexer.store.records import frame_id
from indexer.store.table import FrameTable


def extend(
    collection: Collection,
    table: FrameTable,
    family: str,
    extract: Callable[[str, np.ndarray], dict[str, np.ndarray]],
    progress: Progress,
) -> None:
    """Store `extract(frame id, pixels)` for each frame that lacks it. What is done stays done if this fails."""
    wanted = {
        content.id: (content, times)
        for _, content in table.entries
        if (times := [t for t in content.times if not collection.features(family, frame_id(content.id, t)).exists()])
    }
    if not wanted:
        return
    progress.stage(f"Extracting {family}", sum(len(times) for _, times in wanted.values()))

    def decoded(worker: Worker) -> Iterator[tuple[str, np.ndarray]]:
        for content, times in wanted.values():
            path = table.locate(content.id)
            try:
                for time, pixels in worker.stream(frames_at, path, times if content.kind == "video" else None):
                    yield frame_id(content.id, time), pixels
            except BadInput as error:
                raise Unavailable(f"{path} cannot be decoded again ({error}): run `resight index`") from error

    def store(frame: tuple[str, np.ndarray]) -> None:
        write_arrays(collection.features(family, frame[0]), extract(*frame))
        progress.advance(1, frames=1)

    with closing(Worker()) as worker:
        frames = decoded(worker)
        while batch := list(islice(frames, 8 * cores())):
            each(store, batch)
