"""The indexes of the thesis's variants: one global vector a frame, or a local vector for each object candidate."""

from dataclasses import dataclass

import numpy as np

from indexer.encoding.fields import Fields, Schema
from indexer.encoding.generation import WHOLE
from indexer.encoding.whitening import as_bytes
from indexer.engines.base import Index
from indexer.features import vectors
from indexer.features.masking import Masking, extent, view
from indexer.features.networks.network import Network
from indexer.features.vectors import unit
from indexer.media.picture import fitted, resized
from indexer.pipeline.families import extend
from indexer.pipeline.side_indexes.base import SideIndex
from indexer.progress import Progress
from indexer.store.files import read_arrays, write_arrays

CANDIDATES, CANDIDATE_SIZE, CANDIDATE_FAMILY = 20, 256, "candidates-1"  # a frame's best, found at this size in pixels
LOCAL, BOXES = "local", "boxes"  # fields


@dataclass(frozen=True)
class GlobalVectors(SideIndex):
    """One network's vector of each whole frame. Those of the network that gives the parts are in the main index."""

    network: Network

    @property
    def tag(self) -> str:
        """It is also the name of the family of features."""
        return f"{self.network.name}-1"

    @property
    def schema(self) -> Schema:
        """One vector."""
        return Schema((), {WHOLE: (1, self.network.width)}, ())

    def is_built(self) -> bool:
        """Always so for the vectors in the main index."""
        return self.tag == vectors.FAMILY or super().is_built()

    def open(self) -> Index:
        """Whichever index holds the vectors."""
        return self.edition.index if self.tag == vectors.FAMILY else super().open()

    def describe(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """The (1, d) unit vector of an image."""
        return unit(self.network.embed([pixels], threads=threads)[0].whole[None])

    def prepare(self, progress: Progress) -> None:
        """Extract the vectors from the originals."""
        extend(self.edition.collection, self.edition.table, self.tag, self._extract, progress)

    def fields(self, frame: str) -> Fields:
        """The stored vector as bytes."""
        stored = read_arrays(self.edition.collection.features(self.tag, frame))
        return {WHOLE: as_bytes(stored["vectors"].astype(np.float32))}

    def _extract(self, frame: str, pixels: np.ndarray) -> dict[str, np.ndarray]:
        return {"vectors": self.describe(pixels).astype(np.float16)}


@dataclass(frozen=True)
class LocalVectors(SideIndex):
    """One network's vectors of each frame's object candidates, under one way of masking them."""

    network: Network
    masking: Masking
    padding: float

    @property
    def tag(self) -> str:
        """It is also the name of the family of features."""
        padding = "" if self.masking == "box" else round(100 * self.padding)
        return f"{self.network.name}-{self.masking}{padding}-1"

    @property
    def schema(self) -> Schema:
        """A vector and a box for each candidate."""
        return Schema((), {LOCAL: (CANDIDATES, self.network.width)}, (BOXES,))

    def describe(self, pixels: np.ndarray, masks: np.ndarray, threads: int = 1) -> np.ndarray:
        """The (masks, d) unit vectors of the objects that the bool `masks` mark in an image."""
        views = [view(pixels, mask, self.masking, self.padding) for mask in masks]
        return unit(np.stack([seen.whole for seen in self.network.adapter.run(views, threads)]))

    def prepare(self, progress: Progress) -> None:
        """Find the candidates in the originals, and extract their vectors."""
        extend(self.edition.collection, self.edition.table, self.tag, self._extract, progress)

    def fields(self, frame: str) -> Fields:
        """A frame with too few candidates repeats them."""
        stored = read_arrays(self.edition.collection.features(self.tag, frame))
        repeated = np.arange(CANDIDATES) % len(stored[BOXES])
        return {
            LOCAL: as_bytes(stored["vectors"][repeated].astype(np.float32)),
            BOXES: stored[BOXES][repeated].tobytes(),
        }

    def _extract(self, frame: str, pixels: np.ndarray) -> dict[str, np.ndarray]:
        masks = self._candidates(frame, pixels)
        edges = np.array([extent(mask)[::-1] for mask in masks])  # (masks, x and y, start and end)
        boxes = np.hstack([edges[:, :, 0], edges[:, :, 1] - edges[:, :, 0]]) / (masks.shape[:0:-1] * 2)
        return {"vectors": self.describe(pixels, masks).astype(np.float16), BOXES: boxes.astype("<f4")}

    def _candidates(self, frame: str, pixels: np.ndarray) -> np.ndarray:
        """(n, rows, columns) bool. They are found once, for all networks and maskings."""
        from indexer.candidates.hierarchy import region_candidates

        small = resized(pixels, fitted(pixels.shape[1], pixels.shape[0], CANDIDATE_SIZE))
        if not (path := self.edition.collection.features(CANDIDATE_FAMILY, frame)).exists():
            found = region_candidates(small, CANDIDATES)
            masks = [found.mask(rank) for rank in range(len(found))] or [np.ones(small.shape[:2], bool)]
            write_arrays(path, {"masks": np.packbits(masks, axis=2)}, compressed=True)
        return np.unpackbits(read_arrays(path)["masks"], axis=2, count=small.shape[1]).view(bool)
