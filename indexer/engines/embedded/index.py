"""An index as a list of segments. The list is one file, replaced atomically, so a crash leaves the index as it was."""

import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from indexer.encoding.fields import Schema
from indexer.engines.base import Blobs, Document, IndexLost, TopKeys
from indexer.engines.embedded.reader import Reader
from indexer.engines.embedded.segment import Segment, write_segment
from indexer.errors import ResightError
from indexer.ids import content_id
from indexer.parallel import each
from indexer.store.files import read_json, write_json
from indexer.store.filters import Filter

SEGMENT_SIZE = 16384  # documents; bounds the memory of writing one and the cost of a merge
MERGE_AT = 8  # small segments that may pile up before the smallest are merged
LIST = "segments.json"


class Folder:
    """The indexes in one folder. `base.Engine` says what each method does."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        return [path.name for path in self.folder.glob("*")]

    def create(self, name: str, schema: Schema) -> "SegmentedIndex":
        write_json(self.folder / name / LIST, {})
        return self.open(name, schema)

    def open(self, name: str, schema: Schema) -> "SegmentedIndex":
        return SegmentedIndex(self.folder / name, schema)

    def drop(self, name: str) -> None:
        shutil.rmtree(self.folder / name, ignore_errors=True)  # on NFS, files that a reader has mapped linger

    def is_intact(self, name: str) -> bool:
        try:
            listed = read_json(self.folder / name / LIST)
            return all(each(lambda own: content_id(self.folder / name / own) == listed[own]["checksum"], listed))
        except (FileNotFoundError, ResightError):
            return False


class SegmentedIndex:
    """One index of a folder. `base.Index` says what each method does."""

    def __init__(self, folder: Path, schema: Schema) -> None:
        self.folder, self.schema = folder, schema
        try:
            self.segments = [Segment(folder / name, schema, **own) for name, own in read_json(folder / LIST).items()]
        except (FileNotFoundError, KeyError, TypeError, ValueError, ResightError) as error:
            raise IndexLost(str(folder)) from error
        self.reader = Reader(self.segments)

    def put(self, documents: Iterable[Document]) -> None:
        stream = iter(documents)
        for first in stream:
            self._add(chain([first], islice(stream, SEGMENT_SIZE - 1)))
        self._merge()

    def delete(self, keys: np.ndarray) -> None:
        self._forget(keys)
        self._commit()
        self._merge()

    def expunge(self) -> None:
        for segment in [segment for segment in self.segments if not segment.live.all()]:
            self._add(segment.documents())

    def count(self) -> int:
        return sum(map(len, self.segments))

    def keys(self) -> np.ndarray:
        return self.reader.sorted_keys

    def top_by_tokens(self, field: str, ids: np.ndarray, weights: np.ndarray, count: int, where: Filter) -> TopKeys:
        return self.reader.top_by_tokens(field, ids, weights, count, where)

    def top_by_vector(self, field: str, vector: np.ndarray, count: int, where: Filter) -> TopKeys:
        return self.reader.top_by_vector(field, vector, count, where)

    def fetch(self, field: str, keys: np.ndarray) -> list[Blobs]:
        return self.reader.fetch(field, keys)

    def fetch_together(self, fields: Sequence[str], keys: np.ndarray) -> dict[str, list[Blobs]]:
        return {field: self.reader.fetch(field, keys) for field in fields}

    def _add(self, documents: Iterable[Document]) -> None:
        path = self.folder / f"{uuid.uuid4().hex[:12]}.segment"
        segment = Segment(path, self.schema, write_segment(path, self.schema, documents))
        self._forget(segment.keys)
        self.segments.append(segment)
        self._commit()

    def _forget(self, keys: np.ndarray) -> None:
        for segment in self.segments:  # not through the reader, which would sort all keys first
            segment.live[np.isin(segment.keys, keys)] = False

    def _commit(self) -> None:
        self.segments = [segment for segment in self.segments if len(segment)]
        self.reader = Reader(self.segments)
        listed = {
            segment.name: {"checksum": segment.checksum, "deleted": np.flatnonzero(~segment.live).tolist()}
            for segment in self.segments
        }
        write_json(self.folder / LIST, listed)
        for path in self.folder.glob("*.segment"):
            if path.name not in listed:
                with suppress(OSError):
                    path.unlink()

    def _merge(self) -> None:
        """Rewrite segments that are mostly deleted, and join small ones of similar size."""
        for segment in [segment for segment in self.segments if segment.live.mean() < 0.5]:
            self._add(segment.documents())
        small = sorted((segment for segment in self.segments if len(segment) < SEGMENT_SIZE // 2), key=len)
        if len(small) > MERGE_AT:
            chosen = small[:2]
            for segment in small[2:]:
                if len(segment) <= (total := sum(map(len, chosen))) and total + len(segment) <= SEGMENT_SIZE:
                    chosen.append(segment)
            self._add(chain.from_iterable(segment.documents() for segment in chosen))
