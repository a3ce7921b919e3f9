"""Queries over the segments of an index, whose rows are numbered through."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from indexer.engines.base import Blobs, TopKeys, best
from indexer.engines.embedded.postings import token_scores
from indexer.engines.embedded.segment import Segment
from indexer.engines.products import best_products
from indexer.parallel import each, slices
from indexer.store.filters import EVERYTHING, Filter

REFINED, LEAST_REFINED = 3, 1200  # frames whose products are computed: for each that a query asks for, and at least


class Reader:
    """`base.Index` says what each query does."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = tuple(segments)
        self.firsts = np.cumsum([0, *(len(segment.keys) for segment in segments)])
        self.keys = np.concatenate([np.zeros(0, np.int64), *(segment.keys for segment in segments)])
        self.live = np.concatenate([np.zeros(0, bool), *(segment.live for segment in segments)])
        self._filtered = EVERYTHING, self.live

    @cached_property
    def _by_key(self) -> np.ndarray:
        """The live rows, in the order of their keys."""
        rows = np.flatnonzero(self.live)
        return rows[np.argsort(self.keys[rows], kind="stable")]

    @cached_property
    def sorted_keys(self) -> np.ndarray:
        """Those of the live rows."""
        return self.keys[self._by_key]

    def find(self, keys: np.ndarray) -> Iterator[tuple[Segment, np.ndarray, np.ndarray]]:
        """Each segment that has any of `keys`, with which they are and its own rows for them."""
        found = np.searchsorted(self.sorted_keys, keys)
        places = np.flatnonzero(found < len(self._by_key))
        places = places[self.sorted_keys[found[places]] == keys[places]]
        places = places[np.argsort(self._by_key[found[places]])]
        return self._by_segment(places, self._by_key[found[places]])

    def fetch(self, field: str, keys: np.ndarray) -> list[Blobs]:
        """The values stay where they lie in the segments."""
        found = []
        for segment, places, rows in self.find(keys):
            segment.read_ahead(field, rows)
            found.append(segment.blobs(field, places, rows))
        return found

    def top_by_tokens(self, field: str, ids: np.ndarray, weights: np.ndarray, count: int, where: Filter) -> TopKeys:
        """Through each segment's inverted file."""
        asked = ids.astype(np.int64), weights.astype(np.float32)
        scores = self._column(lambda segment: token_scores(segment.postings[field], *asked))
        rows = np.flatnonzero((scores > 0) & self._allowed(where))
        return best(self.keys[rows], scores[rows], count)

    def top_by_vector(self, field: str, vector: np.ndarray, count: int, where: Filter) -> TopKeys:
        """Where there are many frames, estimates from their signs choose those whose products are computed."""
        rows, refined = np.flatnonzero(self._allowed(where)), max(REFINED * count, LEAST_REFINED)
        if len(rows) > refined:
            estimates = self._column(lambda segment: segment.signs[field].products(vector))
            # Only the allowed rows are partitioned, which is slow where many values are equal, as masked ones would be.
            rows = rows[np.sort(np.argpartition(estimates[rows], -refined)[-refined:])]
        found = [segment.blobs(field, *own) for segment, *own in self._by_segment(np.arange(len(rows)), rows)]
        return best(self.keys[rows], best_products(found, len(rows), vector[None])[0][:, 0], count)

    def _by_segment(self, places: np.ndarray, rows: np.ndarray) -> Iterator[tuple[Segment, np.ndarray, np.ndarray]]:
        """`rows` ascend."""
        edges = np.searchsorted(rows, self.firsts).tolist()
        for segment, first, start, end in zip(self.segments, self.firsts, edges, edges[1:], strict=False):
            if start < end:
                yield segment, places[start:end], rows[start:end] - first

    def _column(self, compute: Callable[[Segment], np.ndarray]) -> np.ndarray:
        column = np.empty(len(self.keys), np.float32)

        def fill(part: slice) -> None:
            for segment, first in zip(self.segments[part], self.firsts[part], strict=True):
                column[first : first + len(segment.keys)] = compute(segment)[: len(segment.keys)]

        each(fill, slices(len(self.segments), 1))
        return column

    def _allowed(self, where: Filter) -> np.ndarray:
        """The last filter is kept, since a search asks several times."""
        if where == EVERYTHING or not self.segments:
            return self.live
        known, allowed = self._filtered
        if known != where:
            allowed = np.concatenate([segment.allowed(where) for segment in self.segments])
            self._filtered = where, allowed
        return allowed
