"""Cosines with the network vectors of frames."""

import numpy as np

from indexer.encoding.whitening import BYTE_SCALE, as_bytes
from indexer.engines.base import Index
from indexer.engines.products import best_products
from search_api.retrieval.scoring.pool import Pool


def similarities(
    pool: Pool, field: str, queries: np.ndarray, index: Index | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(frames, queries): the best cosine of each unit query with a frame's vectors, and which vector gave it."""
    products, which = best_products(pool.fetch(field, index), len(pool), as_bytes(queries))
    return products / BYTE_SCALE**2, which


def stored_vectors(pool: Pool, field: str) -> np.ndarray:
    """(frames, vectors a frame, d) float32."""
    shape = pool.snapshot.generation.schema.vectors[field]
    vectors = np.zeros((len(pool), *shape), np.float32)
    for blobs in pool.fetch(field):
        if len(blobs.places):
            vectors[blobs.places] = blobs.stacked(np.int8).reshape(-1, *shape)
    return vectors / BYTE_SCALE
