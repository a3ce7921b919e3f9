"""Cosines with one network's vectors of whole frames. A tiled frame scores by the best of its views."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from indexer.encoding.global_vectors import GlobalSpace, views_field
from indexer.engines.base import Blobs
from indexer.kernels import kernel
from search_api.retrieval.scoring.pool import Pool

HALVES = np.nan_to_num(np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32), posinf=0, neginf=0)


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
        found = [_unpack(blobs, HALVES, len(self.space.mean)) for blobs in pool.fetch(views_field(network))]
        empty = np.zeros((0, len(self.space.mean)), np.float32), np.zeros(0, np.int64)
        self._vectors, self._owners = map(np.concatenate, zip(empty, *found, strict=True))
        self._count = len(pool)

    def raw_cosines(self, vector: np.ndarray) -> np.ndarray:
        """With a unit vector as the network gave it. They do not depend on the collection."""
        return self._best(self._vectors @ vector)

    def cosines(self, direction: np.ndarray) -> np.ndarray:
        """Of a unit direction with the frames' directions from the collection's mean."""
        return self._best((self._vectors @ direction - self.space.mean @ direction) / self._distances)

    def directions(self, places: np.ndarray, like: np.ndarray) -> np.ndarray:
        """(places, d): for each of those frames, the direction of the view that is most `like` another."""
        views = np.flatnonzero(np.isin(self._owners, places))
        centred = self.space.centred(self._vectors[views])
        chosen = np.zeros((self._count, centred.shape[1]), np.float32)
        order = np.argsort(centred @ like)
        chosen[self._owners[views[order]]] = centred[order]  # the last that is written stays
        return chosen[places]

    @cached_property
    def _distances(self) -> np.ndarray:
        mean = self.space.mean
        return np.sqrt((1 - 2 * self._vectors @ mean + mean @ mean).clip(1e-4))

    def _best(self, values: np.ndarray) -> np.ndarray:
        best = np.full(self._count, np.nan, np.float32)
        np.fmax.at(best, self._owners, values)
        return best


@kernel
def _unpack(blobs: Blobs, halves: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The half-precision vectors of the blobs as float32 rows, and the place of each row's frame."""
    counts = (blobs.ends - blobs.starts) // (2 * width)
    vectors, row = np.empty((counts.sum(), width), np.float32), 0
    for frame in range(len(counts)):
        source = blobs.data[blobs.starts[frame] : blobs.starts[frame] + 2 * width * counts[frame]].view(np.uint16)
        target = vectors[row : row + counts[frame]].reshape(-1)
        for place in range(len(source)):
            target[place] = halves[source[place]]
        row += counts[frame]
    return vectors, np.repeat(blobs.places, counts)
