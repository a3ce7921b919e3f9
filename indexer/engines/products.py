"""Inner products with the int8 vectors that engines hold."""

from collections.abc import Sequence

import numpy as np

from indexer.engines.base import Blobs, in_shares
from indexer.kernels import CACHE_LINE, dot, kernel, prefetch


def best_products(found: Sequence[Blobs], count: int, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` frames and each of the (q, d) int8 `queries`: the largest product with its vectors, and which
    gave it. Both are 0 for a frame that was not found."""
    products, which = np.zeros((2, count, len(queries)), np.int32)
    in_shares(lambda blobs: _best_products(blobs, queries, products, which), found, 500)
    return products, which


@kernel
def _best_products(blobs: Blobs, queries: np.ndarray, products: np.ndarray, which: np.ndarray) -> None:
    data, width = blobs.data, queries.shape[1]
    for frame, place in enumerate(blobs.places):
        vectors = data[blobs.starts[frame] : blobs.ends[frame]].view(np.int8).reshape(-1, width)
        following = min(frame + 1, len(blobs.places) - 1)
        for offset in range(blobs.starts[following], blobs.ends[following], CACHE_LINE):
            prefetch(data, offset)
        for query in range(len(queries)):
            for index in range(len(vectors)):
                product = dot(vectors[index], queries[query], width)
                if not index or product > products[place, query]:
                    products[place, query], which[place, query] = product, index
