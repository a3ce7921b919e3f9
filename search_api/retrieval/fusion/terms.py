"""The terms of the fused score. Each is fitted to a shortlist, and then scores any frames on the same scale."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from indexer.features.vectors import unit
from search_api.retrieval.fusion.leaders import Leaders
from search_api.retrieval.scoring.measurements import Measurements, present
from search_api.retrieval.scoring.pool import Pool

Term = Callable[[Measurements], np.ndarray]


def above_chance(pool: Pool, scores: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A scale for keypoint scores: their logarithm, from where they leave the level of chance.

    They are not standardised, since a collection that is full of the object would then flatten them.
    """
    tuned = pool.snapshot.settings.fusion
    chance = tuned.chance_ratio * pool.median(scores) + tuned.chance_floor
    return lambda own: np.log1p(own / chance)


def standardised(pool: Pool, measured: Measurements, raw: Term, usual_spread: float) -> Term:
    """`raw` as standard scores. A frame for which it is NaN counts as an average one."""
    values = raw(measured)
    scale = pool.scale(np.nan_to_num(values), usual_spread)
    fitted = np.nan_to_num(scale(values))
    return lambda own: fitted if own is measured else np.nan_to_num(scale(raw(own)))


def along(pool: Pool, measured: Measurements, network: str, direction: np.ndarray, ridge: float) -> Term:
    """The standard score of a global network's cosine with a direction, which is whitened first."""
    whitened = measured.networks[network].space.whitened(direction, ridge)
    spread = pool.snapshot.settings.fusion.global_spread
    return standardised(pool, measured, lambda own: own.networks[network].cosines(whitened), spread)


def global_expansion(pool: Pool, measured: Measurements, network: str, asked: np.ndarray, leaders: Leaders) -> Term:
    """Query expansion in a global network: the leaders' mean vector becomes the query."""
    mean = leaders.weights @ measured.networks[network].directions(leaders.places, asked)
    return along(pool, measured, network, mean, pool.snapshot.ridge)


class ViewExpansion:
    """Query expansion by parts: the leaders show the object as the collection does, and find what an example misses.

    Ridge regression finds the direction that tells their views of the object from the shortlist's other views.
    """

    def __init__(self, pool: Pool, measured: Measurements) -> None:
        self._pool, self._measured, self._tuned = pool, measured, pool.snapshot.settings.expansion
        views = present(measured.parts).views
        self._centred = views - views.mean(axis=0)
        scatter = self._centred.T @ self._centred
        scatter[np.diag_indices_from(scatter)] += self._tuned.view_ridge * scatter.diagonal().mean() + 1e-6
        self._factors = cho_factor(scatter, check_finite=False)

    def term(self, leaders: Leaders, scores: np.ndarray) -> Term:
        """The standard score along the direction of these leaders, of which the best count most."""
        weights = leaders.weights * scores[leaders.places].clip(1e-3) ** self._tuned.view_power
        led = weights.astype(np.float32) @ self._centred[leaders.places]
        direction = unit(cho_solve(self._factors, led, check_finite=False))
        spread = self._pool.snapshot.settings.fusion.view_spread
        return standardised(self._pool, self._measured, lambda own: present(own.parts).views @ direction, spread)
