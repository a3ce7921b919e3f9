"""`hybrid`: `bow` and `cnn` fused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from indexer.parallel import each
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.local import LocalQuery, above_chance
from search_api.retrieval.mode import Evidence, ExampleVectors, Mode, Query
from search_api.retrieval.network import SCALES, NetworkQuery, embed
from search_api.retrieval.snapshot import Pool, Snapshot

LOCAL_WEIGHT = 7.0  # of `above_chance`, beside one for each of the two standard scores
EXPANSION = 2.0  # more than `cnn`'s: with geometry among them, the best frames are more often right


@dataclass(frozen=True)
class HybridQuery(Query):
    local: LocalQuery
    distant: LocalQuery  # the object at half the size, whose keypoints are more like those of a small appearance
    network: NetworkQuery

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """Vectors fill half a shortlist each, or a whole one when the tokens find too little."""
        asked = ((self.local, depth), (self.network, depth // 2))
        by_tokens, by_vectors = each(lambda pair: pair[0].candidates(pair[1], where), asked)
        keys = np.union1d(by_tokens, by_vectors)
        if len(by_vectors) >= depth // 2 and len(keys) < min(depth, len(self.network.snapshot.table)):
            return np.union1d(keys, self.network.candidates(depth, where))
        return keys

    def seen(self) -> ExampleVectors:
        return self.network.seen()

    def score(self, pool: Pool) -> Evidence:
        local, distant = self.local.score(pool), self.distant.score(pool)
        fused = self.network.score(pool, LOCAL_WEIGHT * above_chance(pool, local.scores + distant.scores), EXPANSION)
        boxes = np.where(np.isnan(distant.boxes), fused.boxes, distant.boxes)
        return Evidence(fused.scores, local.verified, np.where(np.isnan(local.boxes), boxes, local.boxes))


class Hybrid(Mode):
    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """The large pass of the network takes about as long as all the rest together."""
        cut = crop(example)
        tasks: list[Callable[[], Any]] = [
            lambda: embed(cut.pixels, SCALES[:1], max(1, threads - 3)),
            lambda: LocalQuery.of(snapshot, cut.halved().keypoints(), budget=0),
            lambda: embed(cut.pixels, SCALES[1:], 1),
            lambda: LocalQuery.of(snapshot, cut.keypoints()),
        ]
        large, distant, small, local = each(lambda task: task(), tasks)
        return HybridQuery(local, distant, NetworkQuery.of(snapshot, cut, large + small))
