"""Inner products with the int8 vectors that engines hold, and a quick guess at them."""

import numpy as np

from indexer.engines.base import Blobs
from indexer.kernels import dot, kernel, popcount
from indexer.parallel import each, slices


def best_products(blobs: Blobs, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame and each of the (q, d) int8 `queries`: the largest product with its vectors, and which gave it."""
    products, which = (np.empty((len(blobs.starts), len(queries)), np.int32) for _ in range(2))
    data = blobs.data.view(np.int8)
    each(
        lambda part: _best_products(data, blobs.starts[part], blobs.ends[part], queries, products[part], which[part]),
        slices(len(products), 2000),
    )
    return products, which


@kernel
def _best_products(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, queries: np.ndarray, products: np.ndarray, which: np.ndarray
) -> None:
    width = queries.shape[1]
    products[:] = np.iinfo(np.int32).min
    for frame in range(len(starts)):
        vectors = data[starts[frame] : ends[frame]].reshape(-1, width)
        for query in range(len(queries)):
            for index in range(len(vectors)):
                product = dot(vectors[index], queries[query])
                if product > products[frame, query]:
                    products[frame, query], which[frame, query] = product, index


def signs(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """On which side of `centre` each component lies, packed into uint64 words along the last axis."""
    bits = np.packbits(vectors > centre, axis=-1)
    return np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, -bits.shape[-1] % 8)]).view("<u8")


@kernel
def least_hamming(stored: np.ndarray, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
    """For those `rows` of the (frames, vectors, words) signs: the fewest in which a vector differs from `query`."""
    distances = np.empty(len(rows), np.int32)
    for place in range(len(rows)):
        own, least = stored[rows[place]], 1 << 30
        for vector in range(own.shape[0]):
            distance = 0
            for word in range(own.shape[1]):
                distance += popcount(own[vector, word] ^ query[word])
            least = min(least, distance)
        distances[place] = least
    return distances
