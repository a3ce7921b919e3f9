"""A further family of features for frames that are already indexed: the originals are decoded again."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from indexer.errors import BadInput, Unavailable
from indexer.features import parts
from indexer.features.networks import PATCH_NETWORK
from indexer.ids import frame_id
from indexer.media.files import frames_at
from indexer.media.isolation import Worker
from indexer.parallel import cores, each
from indexer.progress import Progress
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection
from indexer.store.files import write_arrays
from indexer.store.table import FrameTable


def extend(
    collection: Collection,
    table: FrameTable,
    family: str,
    extract: Callable[[str, np.ndarray], dict[str, np.ndarray]],
    progress: Progress,
    failures: list[Unavailable] | None = None,
) -> int:
    """Store `extract(frame id, pixels)` for each frame that lacks it, and count them. An original that cannot be read
    is added to `failures`, or without that list ends the work. What is done stays done."""
    wanted = {
        content.id: (content.kind, times)
        for _, content in table.entries()
        if (times := [t for t in content.times if not collection.features(family, frame_id(content.id, t)).exists()])
    }
    if not wanted:
        return 0
    progress.stage(f"Extracting {family}", sum(len(times) for _, times in wanted.values()))

    def of_file(worker: Worker, content: str) -> Iterator[tuple[str, np.ndarray]]:
        path, (kind, times) = table.locate(content), wanted[content]
        try:
            for time, pixels in worker.stream(frames_at, path, times if kind == "video" else None):
                yield frame_id(content, time), pixels
        except BadInput as error:
            raise Unavailable(f"{path} cannot be decoded again ({error}): run `resight index`") from error

    def decoded(worker: Worker) -> Iterator[tuple[str, np.ndarray]]:
        for content in wanted:
            try:
                yield from of_file(worker, content)
            except Unavailable as error:
                if failures is None:
                    raise
                failures.append(error.with_traceback(None))

    def store(frame: tuple[str, np.ndarray]) -> None:
        write_arrays(collection.features(family, frame[0]), extract(*frame))
        progress.advance(1, frames=1)

    with closing(Worker()) as worker:
        frames, count = decoded(worker), 0
        while batch := list(islice(frames, 8 * cores())):
            count += len(each(store, batch))
    return count


def complete_parts(collection: Collection, progress: Progress, catalog: Catalog | None = None) -> int:
    """Extract the parts of frames that have none, and count them."""

    def extract(_: str, pixels: np.ndarray) -> dict[str, np.ndarray]:
        return parts.Parts.of(PATCH_NETWORK.embed([pixels])[0].patches).to_arrays()

    failures: list[Unavailable] = []
    count = extend(
        collection, FrameTable.of(catalog or collection.catalog()), parts.FAMILY, extract, progress, failures
    )
    if failures:
        progress.problem(f"the parts of {len(failures):,} files, for which regions stand in", str(failures[0]))
    return count
