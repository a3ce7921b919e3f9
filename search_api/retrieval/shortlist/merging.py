"""Several rankings of frames as one."""

from collections.abc import Sequence

import numpy as np


def merged(rankings: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct frames of rankings that are each best first, in ascending order, and each one's best rank in any."""
    frames, ranks = np.concatenate(rankings), np.concatenate([np.arange(len(own)) for own in rankings])
    order = np.argsort(ranks, kind="stable")
    distinct, firsts = np.unique(frames[order], return_index=True)
    return distinct, ranks[order[firsts]]


def interleaved(rankings: Sequence[np.ndarray]) -> np.ndarray:
    """The first of each ranking, then the second of each and so on, without repeats."""
    frames, ranks = merged(rankings)
    return frames[np.argsort(ranks, kind="stable")]


def chained(rankings: Sequence[np.ndarray]) -> np.ndarray:
    """One ranking after the other, without repeats."""
    frames = np.concatenate(rankings)
    return frames[np.sort(np.unique(frames, return_index=True)[1])]
