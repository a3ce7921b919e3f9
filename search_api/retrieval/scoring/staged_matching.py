"""Matching keypoints in only those frames of a pool where it may matter.

Payloads are most of what a search reads, and most frames on a shortlist match no better than chance. So the frames that
tokens or networks favour are matched first, and the others in batches, for as long as a batch still verifies some.
"""

from collections.abc import Sequence

import numpy as np

from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.keypoints import KeypointScorer
from search_api.retrieval.scoring.pool import Pool


class StagedMatching:
    """One query's keypoint evidence on a pool. A frame that is not matched has the usual score of a random frame."""

    def __init__(self, scorer: KeypointScorer, pool: Pool, by_networks: Sequence[np.ndarray]) -> None:
        """Match the first stage. `by_networks` are scores of the pool's frames, whose best few are taken into it."""
        self._scorer, self._pool, self._tuned = scorer, pool, pool.snapshot.settings.stages
        is_random = np.isin(pool.rows, pool.snapshot.background[: self._tuned.random_matched])
        self._is_matched = is_random.copy()
        self._is_matched[: pool.listed] |= pool.standings < self._tuned.first_share
        for scores in by_networks:
            self._is_matched[np.argsort(-scores[: pool.listed], kind="stable")[: self._tuned.network_favoured]] = True

        places = np.flatnonzero(self._is_matched)
        found = scorer.score(pool.part(places), self._tuned.first_rescored)
        by_chance = found.scores[is_random[places] & ~found.verified]  # the object may be in most of the collection
        usual = np.median(by_chance) if len(by_chance) else 0.0
        self.evidence = Evidence.of(np.full(len(pool), usual)).with_changes(places, found)

    def go_on(self, fused: np.ndarray) -> bool:
        """Match the best of the others by their `fused` scores. Returns whether that has verified any frame."""
        order = np.argsort(-fused[: self._pool.listed], kind="stable")
        waiting, size, has_verified = order[~self._is_matched[order]], self._tuned.later_batch, False
        while len(waiting):
            places, waiting = waiting[:size], waiting[size:]
            found = self._scorer.score(self._pool.part(places), self._tuned.later_rescored)
            self.evidence, self._is_matched[places] = self.evidence.with_changes(places, found), True
            if not found.verified.any():
                break
            size, has_verified = 2 * size, True
        return has_verified
