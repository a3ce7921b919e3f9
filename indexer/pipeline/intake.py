"""Extracts files and records them in the catalog, while other writers may be removing files and erasing features."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing

from indexer.errors import ResightError
from indexer.pipeline.erasure import erase
from indexer.pipeline.extract import Extraction, PendingFile
from indexer.pipeline.succession import with_history
from indexer.progress import Progress
from indexer.store import frames
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection
from indexer.store.records import File
from indexer.store.removals import Place

RECORD_EVERY = 10.0  # seconds between manifests; what a crash loses is only this bookkeeping, not the features
ATTEMPTS = 3  # to extract a file whose features another writer erases before it is recorded


def take_in(
    collection: Collection, catalog: Catalog, jobs: Sequence[PendingFile], progress: Progress
) -> Generator[File, None, None]:
    """Gives each job's file once it is recorded. One that the user removed meanwhile is left out."""
    for _ in range(ATTEMPTS):
        if not jobs:
            return
        erased: set[Place] = set()
        with closing(iter(Extraction(collection, jobs, catalog.reading, progress))) as files:
            finished, recorded_at = [], time.monotonic()
            for number, file in enumerate(files, 1):
                finished.append(file)
                if number == len(jobs) or time.monotonic() - recorded_at > RECORD_EVERY:
                    recorded, incomplete = _record(collection, catalog, finished)
                    erased |= {file.place for file in incomplete}
                    finished, recorded_at = [], time.monotonic()
                    yield from recorded
        jobs = [job for job in jobs if job.file.place in erased]
    if jobs:
        raise ResightError(f"the features of {jobs[0].location} are deleted as soon as they are stored: run this again")


def _record(collection: Collection, catalog: Catalog, files: list[File]) -> tuple[list[File], list[File]]:
    """Returns the files that are recorded now, and those whose features another writer has erased."""
    recorded, incomplete, removed = [], [], set()
    with collection.lock("features"):
        catalog.refresh()
        for file in files:
            if file.source not in catalog.sources or catalog.keeps_out(catalog.location(file.place)):
                removed |= {file.content.id} if file.content else set()
            elif file.problem or _is_stored(collection, file):
                recorded.append(file)
            else:
                incomplete.append(file)
        recorded = with_history(catalog, recorded)
        catalog.record([file for file in recorded if catalog.files.get(file.place) != file])
        erase(collection, catalog, removed)
    return recorded, incomplete


def _is_stored(collection: Collection, file: File) -> bool:
    return not file.content or all(frames.is_stored(collection, frame) for frame in file.content.frames)
