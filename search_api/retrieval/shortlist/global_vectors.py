"""The frames that a global network finds, for an example or for words."""

import numpy as np

from indexer.store.filters import Filter
from search_api.retrieval.scoring.global_vectors import GlobalQuery, GlobalViews
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.shortlist.vectors import nearest
from search_api.retrieval.snapshot import Snapshot


def by_global_vector(snapshot: Snapshot, query: GlobalQuery, depth: int, where: Filter) -> np.ndarray:
    """The keys of the nearest frames, and in a large collection half as many more that are near the first few of those.

    Fusion expands the query in that way too, and could not reach frames that the shortlist lacks.
    """
    space, settings = snapshot.generation.spaces[query.network], snapshot.settings
    keys = nearest(snapshot, snapshot.index, query.network, space.whitened(query.direction, query.ridge), depth, where)
    if len(keys) < depth or not len(first := snapshot.table.rows(keys[: settings.shortlist.global_guides])):
        return keys
    views = GlobalViews(Pool(snapshot, first, with_background=False), query.network)
    mean = views.directions(np.arange(len(first)), query.direction).mean(axis=0)
    expanded = space.whitened(mean, snapshot.ridge)
    return np.union1d(keys, nearest(snapshot, snapshot.index, query.network, expanded, max(1, depth // 2), where))
