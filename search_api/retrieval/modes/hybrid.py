"""`hybrid`: `bow` and `cnn` fused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from indexer.parallel import each
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.fusion.scales import above_chance
from search_api.retrieval.mode import ExampleVectors, Mode, Query
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.modes.cnn import NetworkQuery, embed
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot


@dataclass(frozen=True)
class HybridQuery(Query):
    local: KeypointQuery
    half_size: KeypointQuery  # the object at half the size, whose keypoints are more like those of a small appearance
    network: NetworkQuery

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """Vectors fill half a shortlist each, or a whole one when the tokens find too little."""
        asked = ((self.local, depth), (self.network, depth // 2))
        by_tokens, by_vectors = each(lambda pair: pair[0].candidates(pair[1], where), asked)
        keys = np.union1d(by_tokens, by_vectors)
        if len(by_vectors) >= depth // 2 and len(keys) < min(depth, len(self.network.snapshot.table)):
            return np.union1d(keys, self.network.candidates(depth, where))
        return keys

    def vectors(self) -> ExampleVectors:
        return self.network.vectors()

    def score(self, pool: Pool) -> Evidence:
        local, half_size = self.local.score(pool), self.half_size.score(pool)
        fused = self.network.score(
            pool,
            pool.snapshot.settings.fusion.keypoint_weight * above_chance(pool, local.scores + half_size.scores),
            pool.snapshot.settings.fusion.view_weight,
        )
        boxes = np.where(np.isnan(half_size.boxes), fused.boxes, half_size.boxes)
        return Evidence(fused.scores, local.verified, np.where(np.isnan(local.boxes), boxes, local.boxes))


class Hybrid(Mode):
    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """The large pass of the network takes about as long as all the rest together."""
        cut = crop(example)
        tasks: list[Callable[[], Any]] = [
            lambda: embed(cut.pixels, snapshot.settings.parts.scales[:1], max(1, threads - 3)),
            lambda: KeypointQuery.of(snapshot, cut.halved().keypoints(), with_tokens=False),
            lambda: embed(cut.pixels, snapshot.settings.parts.scales[1:], 1),
            lambda: KeypointQuery.of(snapshot, cut.keypoints()),
        ]
        large, half_size, small, local = each(lambda task: task(), tasks)
        return HybridQuery(local, half_size, NetworkQuery.of(snapshot, cut, large + small))
