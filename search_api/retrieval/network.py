"""A query by network vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from indexer.encoding.generation import PARTS, REGION, WHOLE
from indexer.encoding.whitening import BYTE_SCALE, as_bytes
from indexer.engines.base import Index, best
from indexer.engines.products import best_products
from indexer.features.networks import PATCH_NETWORK
from indexer.features.networks.network import PATCHES, Embedding
from indexer.features.vectors import unit
from indexer.parallel import each, slices
from indexer.store.filters import Filter
from search_api.retrieval.examples import Crop
from search_api.retrieval.mode import Evidence, ExampleVectors, Query
from search_api.retrieval.parts import PartQuery
from search_api.retrieval.snapshot import Pool, Snapshot

SCALES = (PATCHES, PATCHES // 4)  # the object seen as large as a whole frame, and as large as a region of one
WHOLE_SPREAD, PART_SPREAD, VIEW_SPREAD = 0.15, 0.03, 0.1  # the usual standard deviations of the three scores
EXACT_CHUNK = 4096  # frames fetched at a time
EXPANDERS, EXPANDER_POWER = 10, 3  # the best frames that expand a query, each weighted by this power of its score
RIDGE = 6.0  # mean variances that are added to each direction of the views, so that the weak ones are not blown up


def embed(pixels: np.ndarray, scales: Sequence[int], threads: int) -> list[Embedding]:
    """The object at each scale, given in patches."""
    adapter = PATCH_NETWORK.adapter
    return adapter.run([adapter.fit(pixels, patches) for patches in scales], threads)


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


def similarities(
    pool: Pool, field: str, queries: np.ndarray, index: Index | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(frames, queries): the best cosine of each unit query with a frame's vectors, and which vector gave it."""
    products, which = best_products(pool.fetch(field, index), len(pool), as_bytes(queries))
    return products / BYTE_SCALE**2, which


def stored_vectors(pool: Pool, field: str, count: int) -> np.ndarray:
    """(count, vectors a frame, d) float32, of the first frames of the pool."""
    shape = pool.snapshot.generation.schema.vectors[field]
    vectors = np.zeros((count, *shape), np.float32)
    for blobs in pool.fetch(field):
        if len((wanted := blobs.part(blobs.places < count)).places):
            vectors[wanted.places] = wanted.stacked(np.int8).reshape(-1, *shape)
    return vectors / BYTE_SCALE


def _distinctive(views: np.ndarray, top: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The unit direction that tells the `top` views from the rest of the shortlist, which is full of look-alikes."""
    centred = views - views.mean(axis=0)
    scatter = centred.T @ centred
    scatter[np.diag_indices_from(scatter)] += RIDGE * scatter.diagonal().mean() + 1e-6
    return unit(np.linalg.solve(scatter, weights.astype(np.float32) @ centred[top]))


@dataclass(frozen=True)
class NetworkQuery(Query):
    snapshot: Snapshot
    whole: np.ndarray  # (d,) unit: the class token at the larger scale
    region: np.ndarray  # (e,) unit and whitened: the mean patch of both scales
    parts: PartQuery
    exact: bool = False

    @classmethod
    def of(cls, snapshot: Snapshot, cut: Crop, seen: Sequence[Embedding], exact: bool = False) -> "NetworkQuery":
        """`seen` is `cut` at the SCALES."""
        generation = snapshot.generation
        regions = generation.whitening(np.stack([own.patches.mean(axis=(0, 1)) for own in seen]))
        parts = PartQuery.of([own.patches for own in seen], cut.inside, generation.part_whitening)
        return cls(snapshot, unit(seen[0].whole), unit(regions.mean(axis=0)), parts, exact)

    def seen(self) -> ExampleVectors:
        return ExampleVectors(self.whole, self.region)

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        snapshot, asked = self.snapshot, ((WHOLE, self.whole), (REGION, self.region))
        return np.union1d(*each(lambda pair: nearest(snapshot, snapshot.index, *pair, depth, where, self.exact), asked))

    def score(self, pool: Pool, prior: np.ndarray | float = 0.0, expansion: float = 1.0) -> Evidence:
        """Standard scores of the global cosine and of the parts' likeness, added to `prior`.

        Then the best frames' views of the object make a second query, which counts `expansion` times. It shows the
        object as the collection does, and so finds what the one example misses.
        """
        whole = similarities(pool, WHOLE, self.whole[None])[0][:, 0]
        likeness, views, boxes = self.parts.compare(pool.fetch(PARTS), len(pool))
        scores = prior + pool.standard(whole, WHOLE_SPREAD) + pool.standard(likeness, PART_SPREAD)
        top = np.argsort(-scores[: pool.listed], kind="stable")[:EXPANDERS]
        expanded = _distinctive(views, top, scores[top].clip(0) ** EXPANDER_POWER)
        scores += expansion * pool.standard(views @ expanded, VIEW_SPREAD)
        return Evidence(scores, np.zeros(len(pool), bool), boxes)
