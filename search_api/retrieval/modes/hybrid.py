"""`hybrid`, the default: keypoints, parts, the global networks and words, fused, with a confidence for each frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from indexer.errors import BadInput
from indexer.features.networks import NETWORKS, SEMANTIC_NETWORK
from indexer.features.networks.network import Embedding, Network
from indexer.features.sift import Keypoints
from indexer.features.vectors import unit
from indexer.parallel import cores, each
from indexer.store.filters import Filter
from search_api.retrieval.examples import Crop, Example, crop
from search_api.retrieval.fusion.confidence import Calibration
from search_api.retrieval.fusion.weighing import Fusion
from search_api.retrieval.mode import ExampleVectors, Mode, Query, Scorer
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.modes.cnn import PatchQuery, embed
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.global_vectors import GlobalQuery, GlobalViews
from search_api.retrieval.scoring.measurements import Measurements
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.shortlist.global_vectors import by_global_vector
from search_api.retrieval.snapshot import Snapshot


class Description(NamedTuple):
    """An object's features. They do not depend on any collection."""

    keypoints: Keypoints
    embeddings: list[Embedding]  # by the patch network, at each scale
    inside: np.ndarray | None  # its mask
    global_vectors: dict[str, np.ndarray]  # by network

    @classmethod
    def of(cls, cut: Crop, networks: list[Network], scales: tuple[int, ...], threads: int) -> "Description":
        """The passes run side by side, each on its share of the `threads`."""
        share = max(1, threads // (len(networks) + 2))
        tasks: list[Callable[[], Any]] = [
            *(partial(network.embed, [cut.pixels], threads=share) for network in networks),
            *(partial(embed, cut.pixels, [patches], share) for patches in reversed(scales)),
            cut.keypoints,
        ]
        *results, keypoints = each(lambda task: task(), tasks)
        seen = [embedding for (embedding,) in results]
        global_vectors = {network.name: unit(own.whole) for network, own in zip(networks, seen, strict=False)}
        return cls(keypoints, seen[len(networks) :][::-1], cut.inside, global_vectors)


@dataclass(frozen=True)
class HybridQuery(Query):
    """An example, some words, or both."""

    snapshot: Snapshot
    keypoints: KeypointQuery | None = None
    patches: PatchQuery | None = None
    global_queries: tuple[GlobalQuery, ...] = ()  # the example's, and last that of any words

    @classmethod
    def of(cls, snapshot: Snapshot, described: Description) -> "HybridQuery":
        """An example in the terms of one collection."""
        tuned, asked = snapshot.settings.fusion, []
        plainness = -tuned.plain_slope * math.log((len(described.keypoints) + 50) / tuned.plain_keypoints)
        for network, space in snapshot.generation.spaces.items():
            vector = described.global_vectors[network]
            weight = tuned.semantic_weight if network == SEMANTIC_NETWORK.name else tuned.further_weight
            bias = plainness if network == SEMANTIC_NETWORK.name else 0
            asked.append(GlobalQuery(network, vector, space.centred(vector), snapshot.ridge, bias, weight))
        patches = PatchQuery.of(snapshot, described.embeddings, described.inside)
        return cls(snapshot, KeypointQuery.of(snapshot, described.keypoints), patches, tuple(asked))

    def with_words(self, vector: np.ndarray) -> "HybridQuery":
        """Words lie apart from all pictures in the network's space, so their vector is not centred."""
        tuned = self.snapshot.settings.fusion
        words = GlobalQuery(
            SEMANTIC_NETWORK.name, vector, vector, tuned.text_ridge * self.snapshot.ridge, 0, tuned.text_weight
        )
        return replace(self, global_queries=(*self.global_queries, words))

    def vectors(self) -> ExampleVectors | None:
        """Those of the example."""
        return self.patches.vectors() if self.patches else None

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """Tokens fill a shortlist, and each kind of vector half of one, or a whole one where that gives too few."""

        def by_vectors(count: int) -> list[Callable[[], np.ndarray]]:
            ways = [partial(by_global_vector, self.snapshot, query, count, where) for query in self.global_queries]
            return [*ways, partial(self.patches.by_regions, count, where)] if self.patches else [*ways]

        by_tokens: list[Callable[[], np.ndarray]] = (
            [partial(self.keypoints.candidates, depth, where)] if self.keypoints else []
        )
        found = each(lambda way: way(), by_tokens + by_vectors(math.ceil(depth / 2) if by_tokens else depth))
        keys = np.unique(np.concatenate(found))
        if by_tokens and len(found[-1]) >= depth // 2 and len(keys) < min(depth, len(self.snapshot.table)):
            return np.unique(np.concatenate([keys, *each(lambda way: way(), by_vectors(depth))]))
        return keys

    def measure(self, pool: Pool) -> Measurements:
        """All that the query has to say about the pool's frames."""
        networks = {name: GlobalViews(pool, name) for name in {query.network for query in self.global_queries}}
        by_patches = self.patches.measure(pool) if self.patches else Measurements()
        return replace(by_patches, keypoints=self.keypoints.score(pool) if self.keypoints else None, networks=networks)

    def fit(self, pool: Pool) -> tuple[Evidence, Scorer]:
        """A box comes from keypoints where they can place the object, and otherwise from its parts."""
        measured = self.measure(pool)
        fusion = Fusion.fit(pool, measured, self.global_queries)
        calibration = Calibration.fit(pool, measured, fusion(measured), self.global_queries)

        def evidence(own: Measurements) -> Evidence:
            found = Evidence.of(fusion(own))
            if own.keypoints and own.parts:
                boxes = np.where(np.isnan(own.keypoints.boxes), own.parts.boxes, own.keypoints.boxes)
                found = found._replace(verified=own.keypoints.verified, boxes=boxes)
            return found._replace(log_odds=calibration(own, found.scores))

        return evidence(measured), lambda more: evidence(self.measure(more))


class Hybrid(Mode):
    """Every kind of feature that the collection has."""

    takes_text: ClassVar[bool] = True
    gives_confidence: ClassVar[bool] = True

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """A whole picture that turns out to have an overlay is described once more without it."""
        networks = [network for network in NETWORKS.values() if network.name in snapshot.generation.spaces]
        cut, scales = crop(example), snapshot.settings.parts.scales
        query = HybridQuery.of(snapshot, Description.of(cut, networks, scales, threads))
        clean = query.keypoints and query.keypoints.without_overlay(example, cut)
        return HybridQuery.of(snapshot, Description.of(clean, networks, scales, threads)) if clean else query

    def with_text(self, snapshot: Snapshot, queries: list[Query], text: str) -> list[Query]:
        """The words join each example, or make the only query."""
        if SEMANTIC_NETWORK.name not in snapshot.generation.spaces:
            raise BadInput(
                "this collection cannot be searched by words, since it has the preset `fast` or comes from an earlier "
                "release: run `resight rebuild --preset default` with its originals at hand"
            )
        vector = unit(SEMANTIC_NETWORK.embed_text([text], threads=cores())[0])
        examples = [query for query in queries if isinstance(query, HybridQuery)]
        return [query.with_words(vector) for query in examples or [HybridQuery(snapshot)]]
