"""Query expansion: the best frames show the object as the collection does, and so find what one example misses."""

import numpy as np

from indexer.features.vectors import unit
from search_api.retrieval.scoring.pool import Pool


def by_views(pool: Pool, scores: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Standard scores along the direction that tells the best frames' views of the object from the other views.

    The direction comes from ridge regression, since the rest of the shortlist is full of look-alikes.
    """
    tuned = pool.snapshot.settings.fusion
    top = np.argsort(-scores[: pool.listed], kind="stable")[: tuned.expanders]
    weights = scores[top].clip(0) ** tuned.expander_power
    centred = views - views.mean(axis=0)
    scatter = centred.T @ centred
    scatter[np.diag_indices_from(scatter)] += tuned.view_ridge * scatter.diagonal().mean() + 1e-6
    direction = unit(np.linalg.solve(scatter, weights.astype(np.float32) @ centred[top]))
    return pool.standard(views @ direction, tuned.view_spread)
