"""Inner products with the int8 vectors that engines hold."""

import numpy as np

from indexer.engines.base import Blobs
from indexer.kernels import dot, kernel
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
