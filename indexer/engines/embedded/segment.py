"""A segment: some documents in one immutable, memory-mapped file."""

import mmap
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from indexer.encoding.fields import Fields, Schema, Tokens
from indexer.engines.base import Blobs, Document
from indexer.engines.embedded.packed import Packer, unpack
from indexer.engines.embedded.postings import Postings
from indexer.engines.embedded.signs import Signs
from indexer.store.fact_columns import FactColumns, fact_arrays
from indexer.store.filters import Filter

RESIDENT_SECONDS = 120  # for which blobs that were read are taken to be still in memory


def write_segment(path: Path, schema: Schema, documents: Iterable[Document]) -> str:
    """Returns its checksum. Blobs stream to disk, a document's side by side so that one read brings them all."""
    keys, facts = [], []
    tokens: dict[str, list[Tokens]] = defaultdict(list)
    vectors: dict[str, bytearray] = defaultdict(bytearray)
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    with path.open("wb", buffering=1 << 22) as stream:
        packer = Packer(stream)
        for document in documents:
            keys.append(document.key)
            facts.append(document.facts)
            for name, value in document.fields.items():
                if isinstance(value, Tokens):
                    tokens[name].append(value)
                elif name in schema.vectors:
                    vectors[name] += bytes(value)
                else:
                    spans[name].append(packer.append(bytes(value)))
        distinct = {fact: number for number, fact in enumerate(dict.fromkeys(facts))}  # a video's frames share theirs
        columns: dict[str, np.ndarray] = {"keys": np.array(keys, np.int64)}
        columns["facts"] = np.array([distinct[fact] for fact in facts], np.int32)
        columns |= fact_arrays(list(distinct))
        for name, shape in schema.vectors.items():
            held = vectors.pop(name)
            edges = np.linspace(*packer.append(memoryview(held)), len(keys) + 1).round().astype(np.int64)
            columns[f"{name}.spans"] = np.column_stack([edges[:-1], edges[1:]])
            columns |= _named(name, Signs.of(np.frombuffer(held, np.int8).reshape(-1, *shape)))
        for name in schema.blobs:
            columns[f"{name}.spans"] = np.array(spans[name], np.int64)
        for name in schema.tokens:
            columns |= _named(name, Postings.of(tokens.pop(name)))
        checksum = packer.finish(columns)
        stream.flush()
        os.fsync(stream.fileno())
    return checksum


def _named(field: str, arrays: Signs | Postings) -> dict[str, np.ndarray]:
    return {f"{field}.{name}": array for name, array in arrays._asdict().items()}


class Segment:
    """It is mapped on opening, so a search goes on undisturbed when a writer deletes the file."""

    def __init__(self, path: Path, schema: Schema, checksum: str, deleted: Iterable[int] = ()) -> None:
        self.mapped, columns = unpack(path)
        self.name, self.checksum, self.keys = path.name, checksum, columns["keys"]
        self.data = np.frombuffer(self.mapped, np.uint8)
        self.live = np.ones(len(self.keys), bool)
        self.live[list(deleted)] = False
        self.fact_numbers, self.facts = columns["facts"], FactColumns(columns)
        self.spans = {name: columns[f"{name}.spans"] for name in (*schema.vectors, *schema.blobs)}
        self._blob_fields, self._asked_at = schema.blobs, np.full(len(self.keys), -np.inf)
        self.signs = {name: Signs(*(columns[f"{name}.{part}"] for part in Signs._fields)) for name in schema.vectors}
        self.postings = {
            name: Postings(*(columns[f"{name}.{part}"] for part in Postings._fields)) for name in schema.tokens
        }

    def __len__(self) -> int:
        return int(np.count_nonzero(self.live))

    def allowed(self, where: Filter) -> np.ndarray:
        """For each row, whether it is live and passes the filter."""
        return self.live & self.facts.admitted(where)[self.fact_numbers]

    def blobs(self, field: str, places: np.ndarray, rows: np.ndarray) -> Blobs:
        """The field's values in these rows, which answer for these `places` of a request."""
        return Blobs(places, self.data, self.spans[field][rows, 0], self.spans[field][rows, 1])

    def read_ahead(self, field: str, rows: np.ndarray) -> None:
        """Ask the disk for all these rows' blobs at once. Left to page faults, they would be read one after another,
        each with ten times its size around it."""
        if field in self._blob_fields:
            rows = rows[self._asked_at[rows] < (now := time.monotonic()) - RESIDENT_SECONDS]
            self._asked_at[rows], spans = now, np.hstack([self.spans[name][rows] for name in self._blob_fields])
            starts = spans.min(axis=1).clip(0, len(self.data) - 1) // mmap.PAGESIZE * mmap.PAGESIZE
            for start, size in zip(starts.tolist(), (spans.max(axis=1) - starts).clip(0).tolist(), strict=True):
                self.mapped.madvise(mmap.MADV_WILLNEED, start, size)

    def documents(self) -> Iterator[Document]:
        """The live documents, for a merge."""
        tokens = {name: postings.lists() for name, postings in self.postings.items()}
        for row in np.flatnonzero(self.live):
            fields: Fields = {name: self.mapped[slice(*spans[row])] for name, spans in self.spans.items()}
            fields |= {name: lists[row] for name, lists in tokens.items()}
            yield Document(int(self.keys[row]), self.facts.facts(self.fact_numbers[row]), fields)
