"""The frames that lead a ranking, and how far they stand out from their look-alikes.

A standard score cannot tell that. Among a million holiday photographs every college scores high for a query that shows
one. But behind the leaders of a shortlist come only look-alikes, and their scores thin out about exponentially. A
frame's lead is measured on that slope, and so hardly depends on what else the collection holds.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from search_api.retrieval.scoring.measurements import Measurements
from search_api.retrieval.scoring.pool import Pool


class Tail(NamedTuple):
    """Turns scores into leads: the natural logarithm of how much rarer a score is among look-alikes than `start`."""

    start: float
    slope: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.start) / self.slope


class Leaders(NamedTuple):
    """The best frame of each of the best shots and photographs."""

    places: np.ndarray  # in the pool, best first
    tail: Tail
    leads: np.ndarray
    weights: np.ndarray  # how likely each is to be more than a look-alike. They add up to 1
    support: float  # about how many stand far out

    @classmethod
    def of(cls, pool: Pool, measured: Measurements, scores: np.ndarray) -> "Leaders | None":
        """None if the pool has too few shots to show what look-alikes score. A verified frame is no look-alike."""
        tuned, order = pool.snapshot.settings.expansion, np.argsort(-scores[: pool.listed], kind="stable")
        order = order[np.sort(np.unique(pool.shots[order], return_index=True)[1])]
        others = scores[order[~measured.keypoints.verified[order]] if measured.keypoints else order]
        if len(others) < tuned.least_shots:
            return None
        near, far = min(tuned.tail_ranks[0], len(others) // 6), min(tuned.tail_ranks[1], 2 * len(others) // 3)
        tail = Tail(others[near], max(1e-3, (others[near] - others[far]) / np.log(far / near)))
        places = order[: tuned.leaders]
        leads = tail(scores[places])
        weights, support = expit(leads - tuned.counted_lead), expit(leads - tuned.far_lead).sum()
        return cls(places, tail, leads, (weights / weights.sum()).astype(np.float32), support)
