"""Keypoint scores on a scale on which they can be added to standard scores."""

import numpy as np

from search_api.retrieval.scoring.pool import Pool


def above_chance(pool: Pool, scores: np.ndarray) -> np.ndarray:
    """The logarithm of keypoint scores, from where they leave the level of chance.

    They are not standardised, since a collection that is full of the object would then flatten them.
    """
    tuned = pool.snapshot.settings.fusion
    return np.log1p(scores / (tuned.chance_ratio * pool.median(scores) + tuned.chance_floor))
