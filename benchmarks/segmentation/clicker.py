"""A simulated user, who clicks at the deepest point of the largest error."""

from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.segmentation.objects import jaccard
from search_api.segmentation.prompts import Click

MOST_CLICKS = 20
GOAL = 0.9


def next_click(truth: np.ndarray, mask: np.ndarray, sloppy: np.random.Generator | None = None) -> Click:
    """The largest error is the deepest, as in RITM's protocol. A `sloppy` user hits any point of it a third as deep."""
    missed, extra = (
        cv2.distanceTransform(np.pad(error, 1).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
        for error in (truth & ~mask, mask & ~truth)
    )
    depths = missed if missed.max() > extra.max() else extra
    place = depths.argmax() if sloppy is None else sloppy.choice(np.flatnonzero(depths >= depths.max() / 3))
    y, x = divmod(int(place), truth.shape[1])
    return Click(x, y, bool(truth[y, x]))


def session(
    cut: Callable[[list[Click]], np.ndarray],
    truth: np.ndarray,
    least: int = 5,
    most: int = MOST_CLICKS,
    sloppy: np.random.Generator | None = None,
) -> tuple[list[Click], list[float]]:
    """The clicks, and the Jaccard index after each. It stops once `least` are made and the goal has been reached."""
    clicks: list[Click] = []
    scores: list[float] = []
    mask = np.zeros_like(truth)
    while len(clicks) < most and (len(clicks) < least or max(scores) < GOAL) and (mask != truth).any():
        clicks.append(next_click(truth, mask, sloppy))
        mask = cut(list(clicks))
        scores.append(jaccard(mask, truth))
    return clicks, scores + scores[-1:] * (least - len(scores))


def clicks_to_goal(scores: list[float]) -> int:
    return next((count for count, score in enumerate(scores, 1) if score >= GOAL), MOST_CLICKS)
