"""An index as a list of segments. The list is one file, replaced atomically, so a crash leaves the index as it was."""

import shutil
import uuid
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np

from indexer.engines.base import Blobs, Document, Filter, IndexLost, Ranking, Schema, best
from indexer.engines.embedded.segment import Segment, is_intact, write_segment
from indexer.engines.products import best_products
from indexer.errors import ResightError
from indexer.parallel import each
from indexer.store.files import read_json, write_json

SEGMENT_SIZE = 8192  # documents; bounds the memory of writing one and the cost of a merge
MERGE_AT = 8  # small segments that may pile up before the smallest are merged
REFINED = 6  # frames whose products are computed, for each that a vector query asks for
LIST = "segments.json"


class Folder:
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
            return all(is_intact(self.folder / name / segment) for segment in read_json(self.folder / name / LIST))
        except (FileNotFoundError, ResightError):
            return False


class SegmentedIndex:
    def __init__(self, folder: Path, schema: Schema) -> None:
        self.folder, self.schema = folder, schema
        try:
            self.segments = [
                Segment(folder / name, schema, deleted) for name, deleted in read_json(folder / LIST).items()
            ]
        except (FileNotFoundError, EOFError, ValueError, ResightError) as error:
            raise IndexLost(str(folder)) from error

    def put(self, documents: Iterable[Document]) -> None:
        stream = iter(documents)
        for first in stream:
            self._add(chain([first], islice(stream, SEGMENT_SIZE - 1)))
        self._merge()

    def delete(self, keys: np.ndarray) -> None:
        self._forget(keys)
        self._commit()
        self._merge()

    def count(self) -> int:
        return sum(map(len, self.segments))

    def keys(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, np.int64), *(segment.keys[segment.live] for segment in self.segments)])

    def top_by_tokens(self, field: str, ids: np.ndarray, weights: np.ndarray, count: int, where: Filter) -> Ranking:
        found = []
        for segment in self.segments:
            scores = segment.token_scores(field, ids, weights)
            rows = np.flatnonzero(segment.allowed(where) & (scores > 0))
            found.append((segment.keys[rows], scores[rows]))
        return _best_of(found, count)

    def top_by_vector(self, field: str, vector: np.ndarray, count: int, where: Filter) -> Ranking:
        """Where there are many frames, the signs of their vectors choose those whose products are computed."""
        chosen, refined = (
            [np.flatnonzero(segment.allowed(where)) for segment in self.segments],
            max(REFINED * count, 2000),
        )
        if sum(map(len, chosen)) > refined:
            pairs = list(zip(self.segments, chosen, strict=True))
            distances = each(lambda pair: pair[0].sign_distances(field, vector, pair[1]), pairs)
            limit = np.partition(np.concatenate(distances), refined)[refined]
            chosen = [rows[own <= limit] for rows, own in zip(chosen, distances, strict=True)]
        found = []
        for segment, rows in zip(self.segments, chosen, strict=True):
            found.append((segment.keys[rows], best_products(segment.blobs(field, rows, rows), vector[None])[0][:, 0]))
        return _best_of(found, count)

    def fetch(self, field: str, keys: np.ndarray) -> list[Blobs]:
        return [segment.blobs(field, *segment.find(keys)) for segment in self.segments]

    def _add(self, documents: Iterable[Document]) -> None:
        folder = self.folder / uuid.uuid4().hex[:12]
        write_segment(folder, self.schema, documents)
        segment = Segment(folder, self.schema)
        self._forget(segment.keys)
        self.segments.append(segment)
        self._commit()

    def _forget(self, keys: np.ndarray) -> None:
        for segment in self.segments:
            segment.live[segment.find(keys)[1]] = False

    def _commit(self) -> None:
        self.segments = [segment for segment in self.segments if len(segment)]
        listed = {segment.name: np.flatnonzero(~segment.live).tolist() for segment in self.segments}
        write_json(self.folder / LIST, listed)
        for path in self.folder.glob("*/"):
            if path.name not in listed:
                shutil.rmtree(path, ignore_errors=True)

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


def _best_of(found: list[tuple[np.ndarray, np.ndarray]], count: int) -> Ranking:
    keys, scores = zip((np.zeros(0, np.int64), np.zeros(0, np.float32)), *found, strict=True)
    return best(np.concatenate(keys), np.concatenate(scores), count)
