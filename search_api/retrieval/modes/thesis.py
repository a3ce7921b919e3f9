"""The thesis's variants of `cnn`: global vectors, local vectors on object candidates, and ways to join the two."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from indexer.encoding.generation import WHOLE
from indexer.engines.base import Index
from indexer.features.masking import VIEW
from indexer.pipeline.side_indexes.base import SideIndex
from indexer.pipeline.side_indexes.thesis import BOXES, CANDIDATES, LOCAL, GlobalVectors, LocalVectors
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.mode import PlainQuery, Query
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.vectors import similarities
from search_api.retrieval.shortlist.vectors import nearest
from search_api.retrieval.snapshot import Snapshot

Joining = Literal["global", "local", "concatenation", "aggregation", "rerank"]


@dataclass(frozen=True)
class ThesisQuery(PlainQuery):
    """An example as a global vector, a local one, or both."""

    snapshot: Snapshot
    joining: Joining
    asked: dict[str, tuple[Index, np.ndarray]]  # by field: its index, and the example's (1, d) vector
    shortlist: int
    exact: bool

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The nearest frames in each field. Re-ranking takes those of the global vector alone."""
        fields = (WHOLE,) if self.joining == "rerank" else self.asked
        found = [
            nearest(self.snapshot, self.asked[field][0], field, vector, depth, where, self.exact)
            for field in fields
            for vector in self._vectors(field)
        ]
        return np.unique(np.concatenate(found))

    def score(self, pool: Pool) -> Evidence:
        """By cosines. The box is that of the best candidate."""
        found = {
            field: similarities(pool, field, self._vectors(field), index) for field, (index, _) in self.asked.items()
        }
        best = np.stack([cosines.max(axis=1) for cosines, _ in found.values()])
        scores = best.max(axis=0) if self.joining == "aggregation" else best.mean(axis=0)  # the concatenation's cosine
        if self.joining == "rerank":
            reordered = np.argsort(-best[0, : pool.listed], kind="stable")[: self.shortlist]
            joined, scores = scores, best[0].copy()
            scores[reordered] = 2 + joined[reordered]  # above any cosine
        evidence = Evidence.of(scores)
        if LOCAL in found:
            best_candidates = found[LOCAL][1][:, -1]
            for blobs in pool.fetch(BOXES, self.asked[LOCAL][0]):
                boxes = blobs.stacked("<f4").reshape(-1, CANDIDATES, 4)
                evidence.boxes[blobs.places] = boxes[np.arange(len(boxes)), best_candidates[blobs.places]]
        return evidence

    def _vectors(self, field: str) -> np.ndarray:
        """Aggregation compares each of the example's vectors with each of a frame's."""
        if self.joining == "aggregation":
            return np.vstack([vector for _, vector in self.asked.values()])
        return self.asked[field][1]


@dataclass(frozen=True)
class Variant:
    """One way to join the global and local vectors of one network."""

    snapshot: Snapshot
    joining: Joining
    whole: GlobalVectors
    local: LocalVectors

    def indexes(self) -> list[SideIndex]:
        """Those that this way of joining searches."""
        unused = {"global": self.local, "local": self.whole}.get(self.joining)
        return [index for index in (self.whole, self.local) if index is not unused]

    def query(self, example: Example, scene: bool, shortlist: int, exact: bool, threads: int) -> Query:
        """With `scene`, the global vector is that of the example's whole image."""
        asked = {}
        if self.joining != "local":
            pixels = crop(Example(example.original) if scene else example).pixels
            asked[WHOLE] = self.whole.open(), self.whole.describe(pixels, threads)
        if self.joining != "global":
            asked[LOCAL] = self.local.open(), self._local_vector(example, threads)
        return ThesisQuery(self.snapshot, self.joining, asked, shortlist, exact)

    def _local_vector(self, example: Example, threads: int) -> np.ndarray:
        original, (rows, columns) = example.original, example.window
        zoom = min(1, 2 * VIEW / max(rows.stop - rows.start, columns.stop - columns.start))
        pixels = original.read(math.ceil(zoom * max(original.width, original.height))).pixels
        mask = np.zeros((original.height, original.width), bool)
        mask[rows, columns] = True if example.mask is None else example.mask[rows, columns]
        return self.local.describe(pixels, mask[None], threads)
