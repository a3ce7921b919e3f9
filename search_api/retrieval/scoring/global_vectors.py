"""Cosines with one network's vectors of whole frames. A tiled frame scores by the best of its views."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from indexer.encoding.global_vectors import GlobalSpace, views_field
from indexer.engines.base import Blobs
from indexer.kernels import kernel
from search_api.retrieval.scoring.pool import Pool

HALF_TO_SINGLE = np.float32(2.0**112)  # makes up for the two formats' biases of the exponent


class GlobalQuery(NamedTuple):
    """An example or a text as one global network sees it."""

    network: str
    vector: np.ndarray  # a unit vector, as the network gave it
    direction: np.ndarray  # the same as a direction from the collection's mean
    ridge: float  # for whitening it
    bias: float  # log odds that are added in deciding how far it is trusted
    weight: float  # at full trust


class GlobalViews:
    """The vectors of a pool's frames. A frame that has none, since its original was not at hand, scores NaN."""

    def __init__(self, pool: Pool, network: str) -> None:
        self.space: GlobalSpace = pool.snapshot.generation.spaces[network]
        self._vectors, self._owners = unpacked(pool.fetch(views_field(network)), len(self.space.mean))
        self._count = len(pool)

    @classmethod
    def of(cls, pool: Pool, network: str) -> "GlobalViews":
        """Unpacked once for all the queries on a pool."""
        return pool.kept((cls, network), lambda: cls(pool, network))

    def raw_cosines(self, vector: np.ndarray) -> np.ndarray:
        """With a unit vector as the network gave it. They do not depend on the collection."""
        return self._best(self._vectors @ vector)

    def cosines(self, direction: np.ndarray) -> np.ndarray:
        """Of a unit direction with the frames' directions from the collection's mean."""
        return self._best((self._vectors @ direction - self.space.mean @ direction) / self._distances)

    def directions(self, places: np.ndarray, like: np.ndarray) -> np.ndarray:
        """(places, d): for each of those frames, the direction of the view that is most `like` another."""
        slots = np.full(self._count, -1)
        slots[places] = np.arange(len(places))
        views = np.flatnonzero(slots[self._owners] >= 0)
        centred = self.space.centred(self._vectors[views])
        chosen = np.zeros((len(places), centred.shape[1]), np.float32)
        order = np.argsort(centred @ like)
        chosen[slots[self._owners[views[order]]]] = centred[order]  # the last that is written stays
        return chosen[slots[places]]

    @cached_property
    def _distances(self) -> np.ndarray:
        mean = self.space.mean
        return np.sqrt((1 - 2 * (self._vectors @ mean) + mean @ mean).clip(1e-4))

    def _best(self, values: np.ndarray) -> np.ndarray:
        best = np.full(self._count, np.nan, np.float32)
        np.fmax.at(best, self._owners, values)
        return best


def unpacked(found: Sequence[Blobs], width: int) -> tuple[np.ndarray, np.ndarray]:
    """The half-precision vectors of the blobs as float32 rows, and the place of each row's frame.

    The rows are in the order of the places, however an engine gave them, since BLAS rounds a product by its row."""
    counts = np.zeros(1 + max((blobs.places.max(initial=-1) for blobs in found), default=-1), np.int64)
    for blobs in found:
        counts[blobs.places] = (blobs.ends - blobs.starts) // (2 * width)
    vectors, firsts = np.empty((counts.sum(), width), np.float32), counts.cumsum() - counts
    for blobs in found:
        _widen(blobs, firsts, vectors)
    return vectors, np.repeat(np.arange(len(counts)), counts)


@kernel
def _widen(blobs: Blobs, firsts: np.ndarray, vectors: np.ndarray) -> None:
    """NumPy converts one number at a time. Here the bits are moved into place, and even damaged ones are finite."""
    width = vectors.shape[1]
    for frame, place in enumerate(blobs.places):
        row = firsts[place]
        for start in range(blobs.starts[frame], blobs.ends[frame] - 2 * width + 1, 2 * width):
            halves, target = blobs.data[start : start + 2 * width].view(np.uint16), vectors[row]
            for column in range(width):
                bits = np.uint32((halves[column] & 0x8000) << 16 | (halves[column] & 0x7FFF) << 13)
                target[column] = np.uint32(bits).view(np.float32) * HALF_TO_SINGLE
            row += 1
