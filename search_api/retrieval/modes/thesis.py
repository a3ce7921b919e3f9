"""The thesis's variants of `cnn`: global vectors, local vectors on object candidates, and ways to join the two."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from indexer.encoding.fields import Fields, Schema
from indexer.encoding.generation import WHOLE
from indexer.encoding.whitening import as_bytes
from indexer.engines.base import Index
from indexer.features.masking import VIEW, Masking, view
from indexer.features.networks import NETWORKS
from indexer.features.networks.network import Network
from indexer.features.vectors import FAMILY, unit
from indexer.media.picture import fitted, resized
from indexer.pipeline.families import extend
from indexer.progress import Progress
from indexer.store.files import read_arrays, write_arrays
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.extras import ExtraIndex
from search_api.retrieval.mode import Evidence, Query
from search_api.retrieval.network import nearest, similarities
from search_api.retrieval.snapshot import Pool, Snapshot
from search_api.values.regions import bounds

Joining = Literal["global", "local", "concatenation", "aggregation", "rerank"]

CANDIDATES, CANDIDATE_SIZE, CANDIDATE_FAMILY = 20, 256, "candidates-1"  # a frame's best, found at this size
LOCAL, BOXES = "local", "boxes"


@dataclass(frozen=True)
class GlobalVectors:
    """DINOv2's are in the main index. Another network's are extracted and indexed on first use."""

    snapshot: Snapshot
    network: Network

    @property
    def family(self) -> str:
        return f"{self.network.name}-1"

    @property
    def extra(self) -> ExtraIndex:
        return ExtraIndex(self.snapshot, self.family, Schema((), {WHOLE: (1, self.network.width)}, ()))

    def is_built(self) -> bool:
        return self.family == FAMILY or self.extra.is_built()

    def open(self) -> Index:
        return self.snapshot.index if self.family == FAMILY else self.extra.open()

    def build(self, progress: Progress) -> None:
        collection = self.snapshot.collection

        def extract(_: str, pixels: np.ndarray) -> dict[str, np.ndarray]:
            return {"vectors": unit(self.network.embed([pixels])[0].whole[None]).astype(np.float16)}

        def fields(frame: str) -> Fields:
            return {WHOLE: as_bytes(read_arrays(collection.features(self.family, frame))["vectors"].astype("f4"))}

        extend(collection, self.snapshot.table, self.family, extract, progress)
        self.extra.build(fields, progress)


@dataclass(frozen=True)
class LocalVectors:
    snapshot: Snapshot
    network: Network
    masking: Masking
    padding: float

    @property
    def family(self) -> str:
        return f"{self.network.name}-{self.masking}{'' if self.masking == 'box' else round(100 * self.padding)}-1"

    @property
    def extra(self) -> ExtraIndex:
        return ExtraIndex(self.snapshot, self.family, Schema((), {LOCAL: (CANDIDATES, self.network.width)}, (BOXES,)))

    def is_built(self) -> bool:
        return self.extra.is_built()

    def describe(self, pixels: np.ndarray, masks: np.ndarray, threads: int = 1) -> np.ndarray:
        views = [view(pixels, mask, self.masking, self.padding) for mask in masks]
        return unit(np.stack([seen.whole for seen in self.network.adapter.run(views, threads)]))

    def of_example(self, example: Example, threads: int) -> np.ndarray:
        original, (rows, columns) = example.original, example.window
        zoom = min(1, 2 * VIEW / max(rows.stop - rows.start, columns.stop - columns.start))
        pixels = original.read(math.ceil(zoom * max(original.width, original.height))).pixels
        mask = np.zeros((original.height, original.width), bool)
        mask[rows, columns] = True if example.mask is None else example.mask[rows, columns]
        return self.describe(pixels, mask[None], threads)

    def build(self, progress: Progress) -> None:
        collection = self.snapshot.collection

        def extract(frame: str, pixels: np.ndarray) -> dict[str, np.ndarray]:
            masks = self._candidates(frame, pixels)
            boxes = np.array([bounds(mask) for mask in masks]) / (masks.shape[:0:-1] * 2)
            return {"vectors": self.describe(pixels, masks).astype(np.float16), BOXES: boxes.astype("<f4")}

        def fields(frame: str) -> Fields:
            stored = read_arrays(collection.features(self.family, frame))
            vectors, boxes = (
                np.resize(stored[name], (CANDIDATES, stored[name].shape[1])) for name in ("vectors", BOXES)
            )
            return {LOCAL: as_bytes(vectors.astype("f4")), BOXES: boxes.tobytes()}

        extend(collection, self.snapshot.table, self.family, extract, progress)
        self.extra.build(fields, progress)

    def _candidates(self, frame: str, pixels: np.ndarray) -> np.ndarray:
        """(n, rows, columns) bool. They are found once, for all networks and maskings."""
        from indexer.candidates.hierarchy import region_candidates

        small = resized(pixels, fitted(pixels.shape[1], pixels.shape[0], CANDIDATE_SIZE))
        if not (path := self.snapshot.collection.features(CANDIDATE_FAMILY, frame)).exists():
            found = region_candidates(small, CANDIDATES)
            masks = [found.mask(rank) for rank in range(len(found))] or [np.ones(small.shape[:2], bool)]
            write_arrays(path, {"masks": np.packbits(masks, axis=2)}, compressed=True)
        return np.unpackbits(read_arrays(path)["masks"], axis=2, count=small.shape[1]).view(bool)


@dataclass(frozen=True)
class ThesisQuery(Query):
    snapshot: Snapshot
    joining: Joining
    asked: dict[str, tuple[Index, np.ndarray]]  # by field: its index, and the example's (1, d) vector
    shortlist: int
    exact: bool

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        fields = (WHOLE,) if self.joining == "rerank" else self.asked
        return np.unique(
            np.concatenate(
                [
                    nearest(self.snapshot, self.asked[field][0], field, vector, depth, where, self.exact)
                    for field in fields
                    for vector in self._vectors(field)
                ]
            )
        )

    def score(self, pool: Pool) -> Evidence:
        found = {
            field: similarities(pool, field, self._vectors(field), index) for field, (index, _) in self.asked.items()
        }
        best = np.stack([cosines.max(axis=1) for cosines, _ in found.values()])
        scores = best.max(axis=0) if self.joining == "aggregation" else best.mean(axis=0)  # the concatenation's cosine
        if self.joining == "rerank":
            ranks = np.argsort(np.argsort(-best[0, : pool.listed], kind="stable"))
            scores = np.where(
                np.append(ranks < self.shortlist, np.zeros(len(pool) - pool.listed, bool)), 2 + scores, best[0]
            )
        evidence = Evidence.of_scores(scores)
        for blobs in pool.fetch(BOXES, self.asked[LOCAL][0]) if LOCAL in found else ():
            boxes = blobs.stacked("<f4").reshape(-1, CANDIDATES, 4)
            evidence.boxes[blobs.places] = boxes[np.arange(len(boxes)), found[LOCAL][1][blobs.places, -1]]
        return evidence

    def _vectors(self, field: str) -> np.ndarray:
        """Aggregation compares each of the example's vectors with each of a frame's."""
        return (
            np.vstack([vector for _, vector in self.asked.values()])
            if self.joining == "aggregation"
            else self.asked[field][1]
        )


@dataclass(frozen=True)
class Variant:
    snapshot: Snapshot
    joining: Joining
    network: str
    masking: Masking
    padding: float

    @property
    def whole(self) -> GlobalVectors:
        return GlobalVectors(self.snapshot, NETWORKS[self.network])

    @property
    def local(self) -> LocalVectors:
        return LocalVectors(self.snapshot, NETWORKS[self.network], self.masking, self.padding)

    def unbuilt(self) -> list[GlobalVectors | LocalVectors]:
        parts: list[GlobalVectors | LocalVectors] = [self.whole] * (self.joining != "local")
        return [part for part in parts + [self.local] * (self.joining != "global") if not part.is_built()]

    def query(self, example: Example, scene: bool, shortlist: int, exact: bool, threads: int) -> Query:
        asked = {}
        if self.joining != "local":
            pixels = crop(Example(example.original) if scene else example).pixels
            asked[WHOLE] = self.whole.open(), unit(self.whole.network.embed([pixels], threads=threads)[0].whole[None])
        if self.joining != "global":
            asked[LOCAL] = self.local.extra.open(), self.local.of_example(example, threads)
        return ThesisQuery(self.snapshot, self.joining, asked, shortlist, exact)
