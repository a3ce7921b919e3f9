"""A query by network vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from indexer.engines.base import Filter, Index, best
from indexer.engines.products import best_products
from indexer.features.vectors import PATCHES, REGIONS, Vectors, pool_regions, unit
from indexer.parallel import each, slices
from indexer.vocabulary.generation import REGION, WHOLE
from indexer.vocabulary.whitening import BYTE_SCALE, as_bytes
from search_api.retrieval.mode import Evidence, Query, Seen
from search_api.retrieval.snapshot import Pool, Snapshot

SCALES = (PATCHES, PATCHES // 4)  # the object seen as large as a whole frame, and as large as a region of one
WHOLE_SPREAD, REGION_SPREAD = 0.15, 0.075  # the usual standard deviations of the two cosines over a collection
EXACT_CHUNK = 4096  # frames fetched at a time
EXPANDERS, EXPANDER_POWER = 10, 3  # the best frames that expand a query, each weighted by this power of its score


def embed(pixels: np.ndarray, scales: Sequence[int], threads: int) -> list[Vectors]:
    from indexer.features.dinov2 import network, on_grid  # `bow` does without torch

    tokens = network()([on_grid(pixels, patches) for patches in scales], threads)
    return [Vectors(seen.whole, pool_regions(seen.patches)) for seen in tokens]


def nearest(
    snapshot: Snapshot, index: Index, field: str, vector: np.ndarray, count: int, where: Filter, exact: bool = False
) -> np.ndarray:
    """The keys of the frames nearest to a unit vector: by the engine's approximate search, or by reading them all."""
    if not exact:
        return index.top_by_vector(field, as_bytes(vector), max(1, count), where).keys
    keys = snapshot.table.keys[snapshot.table.admitted(where)]
    products = np.full(len(keys), -np.inf)
    for part in slices(len(keys), EXACT_CHUNK, EXACT_CHUNK):
        for blobs in index.fetch(field, keys[part]):
            products[part][blobs.places] = best_products(blobs, as_bytes(vector[None]))[0][:, 0]
    return best(keys, products, count).keys


def similarities(
    pool: Pool, field: str, queries: np.ndarray, index: Index | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(frames, queries): the best cosine of each unit query with a frame's vectors, and which vector gave it."""
    cosines, which = np.zeros((len(pool), len(queries))), np.zeros((len(pool), len(queries)), np.int64)
    for blobs in pool.fetch(field, index):
        products, which[blobs.places] = best_products(blobs, as_bytes(queries))
        cosines[blobs.places] = products / BYTE_SCALE**2
    return cosines, which


def stored_vectors(pool: Pool, field: str, places: np.ndarray) -> np.ndarray:
    """(places, vectors a frame, d) float32."""
    shape = pool.snapshot.generation.schema.vectors[field]
    vectors, slots = np.zeros((len(places), *shape), np.float32), np.full(len(pool), -1)
    slots[places] = range(len(places))
    for blobs in pool.fetch(field):
        wanted = blobs.part(slots[blobs.places] >= 0)
        if len(wanted.places):  # values of one size lie at multiples of it
            values = wanted.data.view(np.int8).reshape(-1, *shape)
            vectors[slots[wanted.places]] = values[wanted.starts // values[0].size]
    return vectors / BYTE_SCALE


@dataclass(frozen=True)
class NetworkQuery(Query):
    snapshot: Snapshot
    whole: np.ndarray  # (d,) unit: the class token at the larger scale
    regions: np.ndarray  # (1 + scales, e) unit and whitened: the mean patch, first averaged and then at each scale
    exact: bool = False

    @classmethod
    def of(cls, snapshot: Snapshot, seen: Sequence[Vectors], exact: bool = False) -> "NetworkQuery":
        regions = snapshot.generation.whitening(np.stack([own.regions[0] for own in seen]))
        return cls(snapshot, unit(seen[0].whole), np.vstack([unit(regions.mean(axis=0)), regions]), exact)

    def seen(self) -> Seen:
        return Seen(self.whole, self.regions[0])

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        snapshot, asked = self.snapshot, ((WHOLE, self.whole), (REGION, self.regions[0]))
        return np.union1d(*each(lambda pair: nearest(snapshot, snapshot.index, *pair, depth, where, self.exact), asked))

    def score(self, pool: Pool, prior: np.ndarray | float = 0.0, expansion: float = 1.0) -> Evidence:
        """Standard scores of the global and the best region's cosine, added to `prior`.

        Then the best frames' matching regions are averaged into a second query, which counts `expansion` times. It
        shows the object as the collection does, among clutter, and so finds what the clean example misses.
        """
        whole = similarities(pool, WHOLE, self.whole[None])[0][:, 0]
        cosines, which = similarities(pool, REGION, self.regions)
        scores = prior + pool.standard(whole, WHOLE_SPREAD) + pool.standard(cosines[:, 1:].max(axis=1), REGION_SPREAD)
        top = np.argsort(-scores[: pool.listed], kind="stable")[:EXPANDERS]
        if expansion and scores[top[0]] > 0:
            shown = stored_vectors(pool, REGION, top)[np.arange(len(top)), which[top, 0]]
            expanded = unit(scores[top].clip(0) ** EXPANDER_POWER @ shown)
            scores = scores + expansion * pool.standard(
                similarities(pool, REGION, expanded[None])[0][:, 0], REGION_SPREAD
            )
        return Evidence(scores, np.zeros(len(pool), bool), REGIONS[which[:, 0]])
