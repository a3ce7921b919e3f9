"""`hybrid`: `bow` and `cnn` fused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from indexer.engines.base import Filter
from indexer.parallel import each
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.local import LocalQuery
from search_api.retrieval.mode import Evidence, Mode, Query
from search_api.retrieval.network import SCALES, NetworkQuery, embed
from search_api.retrieval.snapshot import Pool, Snapshot

# The local score counts by its logarithm, from where it leaves the level of chance: twice the collection's median, and
# a little more for a query with so few keypoints that the median is 0. It is not standardised, since a collection that
# is full of the object would then flatten it.
LOCAL_WEIGHT, CHANCE_RATIO, CHANCE_FLOOR = 5.0, 2.0, 0.2
EXPANSION = 2.0  # twice `cnn`'s: with geometry among them, the best frames are more often right


@dataclass(frozen=True)
class HybridQuery:
    local: LocalQuery
    network: NetworkQuery

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        def ask(query: Query) -> np.ndarray:
            return query.candidates(depth // 2 if query is self.network and len(self.local.tokens) else depth, where)

        return np.union1d(*each(ask, (self.local, self.network)))

    def score(self, pool: Pool) -> Evidence:
        local = self.local.score(pool)
        chance = CHANCE_RATIO * pool.median(local.scores) + CHANCE_FLOOR
        fused = self.network.score(pool, LOCAL_WEIGHT * np.log1p(local.scores / chance), EXPANSION)
        return Evidence(fused.scores, local.verified, np.where(np.isnan(local.boxes), fused.boxes, local.boxes))


class Hybrid(Mode):
    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """The large pass of the network takes about as long as SIFT and the small pass together."""
        cut = crop(example)
        tasks: list[Callable[[], Any]] = [
            lambda: embed(cut.pixels, SCALES[:1], max(1, threads - 2)),
            lambda: embed(cut.pixels, SCALES[1:], 1),
            lambda: LocalQuery.of(snapshot, cut.keypoints()),
        ]
        large, small, local = each(lambda task: task(), tasks)
        return HybridQuery(local, NetworkQuery.of(snapshot, large + small))
