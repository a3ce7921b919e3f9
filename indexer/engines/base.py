"""The contract of an engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from indexer.encoding.fields import Fields, Schema
from indexer.errors import Unavailable
from indexer.parallel import each, slices
from indexer.store.filters import Facts, Filter

MAX_RESULTS = 10_000  # of one query: Elasticsearch's limit


class IndexLost(Unavailable):
    """The index is not there: a newer one has replaced it, or it was deleted or damaged."""

    def __init__(self, where: str) -> None:
        super().__init__(f"the search index {where} is missing or damaged: run `resight rebuild`")


@dataclass(frozen=True)
class Document:
    """A frame of a file."""

    key: int
    facts: Facts
    fields: Fields


class TopKeys(NamedTuple):
    keys: np.ndarray  # int64, best first
    scores: np.ndarray  # float32


class Blobs(NamedTuple):
    """Values of a field where they already lie, without a copy: value i is `data[starts[i]:ends[i]]`."""

    places: np.ndarray  # int64: which of the requested keys each value belongs to
    data: np.ndarray  # uint8, read-only
    starts: np.ndarray  # int64
    ends: np.ndarray  # int64

    @classmethod
    def of(cls, values: Sequence[bytes], places: Sequence[int] | None = None) -> "Blobs":
        offsets = np.cumsum([0, *map(len, values)])
        listed = np.arange(len(values)) if places is None else np.array(places, np.int64)
        return cls(listed, np.frombuffer(b"".join(values), np.uint8), offsets[:-1], offsets[1:])

    def part(self, which: slice | np.ndarray) -> "Blobs":
        return Blobs(self.places[which], self.data, self.starts[which], self.ends[which])

    def items(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each value, with its place."""
        for place, start, end in zip(self.places.tolist(), self.starts.tolist(), self.ends.tolist(), strict=True):
            yield place, self.data[start:end]

    def stacked(self, dtype: type | str) -> np.ndarray:
        """A copy of values that all have one size, as rows. There must be at least one."""
        return np.lib.stride_tricks.sliding_window_view(self.data, self.ends[0] - self.starts[0])[self.starts].view(
            dtype
        )


def in_shares(work: Callable[[Blobs], object], found: Sequence[Blobs], least: int) -> None:
    """`work` on all the values, spread over the cores in shares of at least `least`."""
    firsts = np.cumsum([0, *(len(blobs.places) for blobs in found)]).tolist()

    def run(share: slice) -> None:
        for blobs, first, end in zip(found, firsts, firsts[1:], strict=False):
            if first < share.stop and share.start < end:
                work(blobs.part(slice(max(0, share.start - first), share.stop - first)))

    each(run, slices(firsts[-1], least))


class Index(Protocol):
    """One writer at a time, any number of readers. A change is visible to whoever opens the index afterwards."""

    def put(self, documents: Iterable[Document]) -> None:
        """Add documents, or replace those with the same keys. The iterable is consumed as a stream."""

    def delete(self, keys: np.ndarray) -> None:
        """Make the documents with these keys unreachable. Unknown keys are passed over."""

    def expunge(self) -> None:
        """Erase from the index's files what `delete` has only made unreachable."""

    def count(self) -> int:
        """The number of documents."""

    def keys(self) -> np.ndarray:
        """The keys of all documents, in ascending order."""

    def top_by_tokens(self, field: str, ids: np.ndarray, weights: np.ndarray, count: int, where: Filter) -> TopKeys:
        """Frames that hold any of the distinct `ids`, by the summed weights of those they hold, times their scale.

        Weights are positive. The scale may be rounded by half a percent.
        """

    def top_by_vector(self, field: str, vector: np.ndarray, count: int, where: Filter) -> TopKeys:
        """Frames by the largest inner product of the int8 `vector` with any of theirs. May be approximate."""

    def fetch(self, field: str, keys: np.ndarray) -> list[Blobs]:
        """A blob or vector field of the frames with these distinct keys. Unknown keys are left out."""

    def fetch_together(self, fields: Sequence[str], keys: np.ndarray) -> dict[str, list[Blobs]]:
        """What `fetch` gives for each of the fields. On a server they cost little more than one."""


class Engine(Protocol):
    """The indexes of one collection."""

    def names(self) -> list[str]: ...

    def create(self, name: str, schema: Schema) -> Index: ...

    def open(self, name: str, schema: Schema) -> Index:
        """Raises `IndexLost` if there is none."""

    def drop(self, name: str) -> None: ...

    def is_intact(self, name: str) -> bool:
        """Whether every stored byte of an index is as it was written. May read them all."""


def best(keys: np.ndarray, scores: np.ndarray, count: int) -> TopKeys:
    """The `count` highest, ties in the order of their keys."""
    if len(scores) > count:
        kept = scores >= np.partition(scores, -count)[-count]
        keys, scores = keys[kept], scores[kept]
    order = np.lexsort((keys, -scores))[:count]
    return TopKeys(keys[order].astype(np.int64), scores[order].astype(np.float32))
