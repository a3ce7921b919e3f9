"""The evidence of several examples of one object, as one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from search_api.retrieval.scoring.evidence import Evidence

Pooling = Literal["max", "sum"]


def pooled(evidence: Sequence[Evidence], pooling: Pooling) -> Evidence:
    """One verdict on each frame. The box is that of the best example, and of a verified one if there is one."""
    scores = np.stack([own.scores for own in evidence])
    verified = np.stack([own.verified for own in evidence])
    boxes = np.stack([own.boxes for own in evidence])
    any_verified = np.logical_or.reduce(verified)
    best = np.where(verified | ~any_verified, scores, -np.inf).argmax(axis=0)
    total = scores.max(axis=0) if pooling == "max" else scores.sum(axis=0)
    log_odds = np.max([own.log_odds for own in evidence], axis=0)
    return Evidence(total, any_verified, boxes[best, np.arange(len(best))], log_odds)
