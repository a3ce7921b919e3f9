"""Brings the documents of an index level with the catalog: by its changes, or by comparing all keys."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from indexer.encoding.fields import Fields
from indexer.engines.base import Document, Index
from indexer.parallel import each, slices
from indexer.progress import Progress
from indexer.store.filters import Facts
from indexer.store.records import File
from indexer.store.state import State
from indexer.store.table import FrameTable

CHUNK = 128  # frames encoded at a time

Change = tuple[File | None, File | None]  # what a place held, and what it holds now
Encode = Callable[[str], Fields]  # gives what an index holds of the frame with this id


class _Frame(NamedTuple):
    key: int
    facts: Facts
    id: str


def changed_files(state: State) -> list[Change]:
    """For each place whose documents are not those of the checkpoint, the files there then and now."""
    return [(old, new) for old, new in state.files.changes() if _key_of(old) != _key_of(new)]


def _key_of(file: File | None) -> int | None:
    return file.key if file and file.content else None


def apply_changes(index: Index, changes: list[Change], fields: Encode, progress: Progress) -> None:
    """Put the frames of the files that have come, and delete those of the files that they replace."""
    arrived = sorted((frame for _, new in changes for frame in _frames_of(new)), key=lambda frame: frame.key)
    _put(index, len(arrived), arrived.__getitem__, fields, progress)
    if left := [frame.key for old, _ in changes for frame in _frames_of(old)]:
        index.delete(np.array(left, np.int64))


def _frames_of(file: File | None) -> list[_Frame]:
    if not file or not file.content:
        return []
    facts = Facts.of(file)
    return [_Frame(key, facts, frame) for key, frame in enumerate(file.content.frames, file.key)]


def synchronise(index: Index, table: FrameTable, fields: Encode, progress: Progress) -> None:
    """Put the frames that `index` lacks, with the `fields` of each frame id, and delete those it should not have."""
    held, lacking = index.keys(), np.ones(len(table), bool)
    rows = table.rows(held)
    lacking[rows] = False
    missing = np.flatnonzero(lacking)

    def frame(number: int) -> _Frame:
        row = missing[number]
        return _Frame(int(table.keys[row]), table.facts(row), table.frame(row))

    _put(index, len(missing), frame, fields, progress)
    if len(rows) < len(held):
        index.delete(np.setdiff1d(held, table.keys, assume_unique=True))


def _put(index: Index, count: int, frame: Callable[[int], _Frame], fields: Encode, progress: Progress) -> None:
    def document(number: int) -> Document:
        key, facts, id = frame(number)
        return Document(key, facts, fields(id))

    def documents() -> Iterator[Document]:
        progress.stage("Building the index", count)
        for part in slices(count, CHUNK, CHUNK):
            numbers = range(count)[part]
            yield from each(document, numbers)
            progress.advance(len(numbers), frames=len(numbers))

    if count:
        index.put(documents())
