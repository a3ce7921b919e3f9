"""The frames whose network vectors are nearest to an object's."""

import numpy as np

from indexer.encoding.whitening import as_bytes
from indexer.engines.base import Index, best
from indexer.engines.products import best_products
from indexer.parallel import slices
from indexer.store.filters import Filter
from search_api.retrieval.snapshot import Snapshot

EXACT_CHUNK = 4096  # frames fetched at a time


def nearest(
    snapshot: Snapshot, index: Index, field: str, vector: np.ndarray, count: int, where: Filter, exact: bool = False
) -> np.ndarray:
    """The keys of the frames nearest to a unit vector: by the engine's approximate search, or by reading them all."""
    if not exact:
        return index.top_by_vector(field, as_bytes(vector), max(1, count), where).keys
    keys, asked = snapshot.table.keys[snapshot.table.admitted(where)], as_bytes(vector[None])
    products = np.empty(len(keys))
    for part in slices(len(keys), EXACT_CHUNK, EXACT_CHUNK):
        products[part] = best_products(index.fetch(field, keys[part]), len(keys[part]), asked)[0][:, 0]
    return best(keys, products, count).keys
