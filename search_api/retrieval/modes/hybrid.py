"""`hybrid`, the default: keypoints, parts, the global networks and words, fused, with a confidence for each frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from indexer.encoding.generation import PARTS, WHOLE
from indexer.encoding.global_vectors import views_field
from indexer.errors import BadInput
from indexer.features.networks import NETWORKS, SEMANTIC_NETWORK
from indexer.features.networks.network import Embedding, Network
from indexer.features.sift import Keypoints
from indexer.features.vectors import unit
from indexer.parallel import cores, each, side_by_side
from indexer.store.filters import Filter
from search_api.retrieval.examples import Crop, Example, crop
from search_api.retrieval.fusion.confidence import Calibration
from search_api.retrieval.fusion.weighing import Fusion
from search_api.retrieval.mode import ExampleVectors, Mode, Query, Scorer
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.modes.cnn import PatchQuery, embed_exactly
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.global_vectors import GlobalQuery, GlobalViews
from search_api.retrieval.scoring.measurements import Measurements, present
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.staged_matching import StagedMatching
from search_api.retrieval.shortlist.global_vectors import by_global_vector
from search_api.retrieval.shortlist.merging import chained, interleaved
from search_api.retrieval.snapshot import Snapshot


class Description(NamedTuple):
    """An object's features. They do not depend on any collection."""

    keypoints: Keypoints
    embeddings: list[Embedding]  # by the patch network, at each scale
    inside: np.ndarray | None  # its mask
    global_vectors: dict[str, np.ndarray]  # by network

    @classmethod
    def of(cls, cut: Crop, networks: list[Network], scales: tuple[int, ...], threads: int) -> "Description":
        """The three kinds of feature are found side by side."""
        global_vectors, keypoints, embeddings = side_by_side(
            partial(_global_vectors, cut, networks, threads),
            cut.keypoints,
            partial(embed_exactly, cut.pixels, scales, _share(threads, networks)),
        )
        return cls(keypoints, embeddings, cut.inside, global_vectors)


def _share(threads: int, networks: list[Network]) -> int:
    """The patch network's threads beside SIFT and the global `networks`. Those take longest, and so may use all."""
    return max(1, threads // (len(networks) + 2))


def _global_vectors(cut: Crop, networks: list[Network], threads: int) -> dict[str, np.ndarray]:
    seen = each(lambda network: network.embed([cut.pixels], threads=threads)[0], networks)
    return {network.name: unit(own.whole) for network, own in zip(networks, seen, strict=True)}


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
        patches = PatchQuery.of(snapshot, described.embeddings, described.inside)
        return cls.joined(KeypointQuery.of(snapshot, described.keypoints), patches, described.global_vectors)

    @classmethod
    def joined(cls, keypoints: KeypointQuery, patches: PatchQuery, vectors: dict[str, np.ndarray]) -> "HybridQuery":
        """From an example's three kinds of feature, of which the last are the global `vectors` by network."""
        snapshot, asked = keypoints.snapshot, []
        tuned = snapshot.settings.fusion
        plainness = -tuned.plain_slope * math.log((keypoints.count + 50) / tuned.plain_keypoints)
        for network, space in snapshot.generation.spaces.items():
            vector = vectors[network]
            weight = tuned.semantic_weight if network == SEMANTIC_NETWORK.name else tuned.further_weight
            bias = plainness if network == SEMANTIC_NETWORK.name else 0
            asked.append(GlobalQuery(network, vector, space.centred(vector), snapshot.ridge, bias, weight))
        return cls(snapshot, keypoints, patches, tuple(asked))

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
        """The tokens' share of the depth, best first, and each kind of vector's. More of them make up for too few."""
        tuned, frames = self.snapshot.settings.shortlist, len(self.snapshot.table)
        if not (keypoints := self.keypoints):
            return self._by_vectors(depth, where)
        count = depth if frames <= depth else math.ceil(tuned.vector_share * depth)
        by_tokens, by_vectors = side_by_side(
            partial(keypoints.candidates, depth, where), partial(self._by_vectors, count, where)
        )
        leading = math.ceil(tuned.token_share * depth)
        chosen = chained([by_tokens[:leading], by_vectors])
        keys = chained([chosen, by_tokens])[: max(depth, len(chosen))]
        if len(by_vectors) >= count and len(keys) < min(depth, frames) and count < depth:
            return chained([keys, self._by_vectors(depth, where)])
        return keys

    def _by_vectors(self, count: int, where: Filter) -> np.ndarray:
        ways = [partial(by_global_vector, self.snapshot, query, count, where) for query in self.global_queries]
        if self.patches:
            ways.append(partial(self.patches.by_regions, count, where))
        return interleaved(side_by_side(*ways))

    def measure(self, pool: Pool) -> Measurements:
        """All that the query has to say about the pool's frames."""
        return replace(self._by_networks(pool), keypoints=self.keypoints.score(pool) if self.keypoints else None)

    def _by_networks(self, pool: Pool) -> Measurements:
        names = {query.network for query in self.global_queries}
        pool.fetch_together([*map(views_field, names), *((PARTS, WHOLE) if self.patches else ())])
        by_patches = self.patches.measure(pool) if self.patches else Measurements()
        return replace(by_patches, networks={name: GlobalViews.of(pool, name) for name in names})

    def fused(self, pool: Pool) -> tuple[Measurements, Fusion]:
        """What is measured on a shortlist, and the fusion that is fitted to that. A long one is matched in stages."""
        if not self.keypoints or pool.listed <= self.snapshot.settings.stages.all_matched or not pool.standings.any():
            measured = self.measure(pool)
            return measured, Fusion.fit(pool, measured, self.global_queries)
        measured = self._by_networks(pool)
        cosines = [measured.networks[query.network].cosines(query.direction) for query in self.global_queries]
        matching = StagedMatching(self.keypoints.scorer, pool, [present(measured.parts).scores, *cosines])
        measured = replace(measured, keypoints=matching.evidence)
        fusion = Fusion.fit(pool, measured, self.global_queries)
        has_new_leaders = matching.go_on(fusion(measured))
        measured = replace(measured, keypoints=matching.evidence)
        return measured, Fusion.fit(pool, measured, self.global_queries) if has_new_leaders else fusion

    def fit(self, pool: Pool) -> tuple[Evidence, Scorer]:
        """The fused scores, with a confidence that is calibrated on this shortlist."""
        measured, fusion = self.fused(pool)
        scores = fusion(measured)
        calibration = Calibration.fit(pool, measured, scores, self.global_queries)

        def score(more: Pool) -> Evidence:
            own = self.measure(more)
            own_scores = fusion(own)
            return _evidence(own, own_scores, calibration.log_odds(own, calibration.signs(own, own_scores)))

        return _evidence(measured, scores, calibration.log_odds(measured, present(calibration.fitted_signs))), score


def _evidence(measured: Measurements, scores: np.ndarray, log_odds: np.ndarray) -> Evidence:
    """A box comes from keypoints where they can place the object, and otherwise from its parts."""
    if not measured.keypoints or not measured.parts:
        return Evidence.of(scores)._replace(log_odds=log_odds)
    boxes = np.where(np.isnan(measured.keypoints.boxes), measured.parts.boxes, measured.keypoints.boxes)
    return Evidence(scores, measured.keypoints.verified, boxes, log_odds)


class Hybrid(Mode):
    """Every kind of feature that the collection has."""

    takes_text: ClassVar[bool] = True
    gives_confidence: ClassVar[bool] = True

    def queries(self, snapshot: Snapshot, examples: Sequence[Example]) -> list[Query]:
        """Each kind of feature of each example is a task of its own, so that no core waits long for the last.

        A whole picture that turns out to have an overlay is described once more without it.
        """
        networks = [network for network in NETWORKS.values() if network.name in snapshot.generation.spaces]
        threads, scales = max(1, cores() // max(1, len(examples))), snapshot.settings.parts.scales
        share = _share(threads, networks)

        def by_keypoints(example: Example, cut: Crop) -> tuple[KeypointQuery, Crop | None]:
            query = KeypointQuery.of(snapshot, cut.keypoints())
            return query, query.without_overlay(example, cut)

        def by_patches(cut: Crop) -> PatchQuery:
            return PatchQuery.of(snapshot, embed_exactly(cut.pixels, scales, share), cut.inside)

        def finished(vectors: dict, matched: tuple[KeypointQuery, Crop | None], patches: PatchQuery) -> Query:
            keypoints, clean = matched
            if clean:
                return HybridQuery.of(snapshot, Description.of(clean, networks, scales, threads))
            return HybridQuery.joined(keypoints, patches, vectors)

        tasks: list[Callable[[], Any]] = []
        for example, cut in zip(examples, each(crop, examples), strict=True):
            tasks.append(partial(_global_vectors, cut, networks, threads))
            tasks += [partial(by_keypoints, example, cut), partial(by_patches, cut)]
        done = side_by_side(*tasks)
        return each(lambda first: finished(*done[first : first + 3]), range(0, len(done), 3))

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
