"""Scores, boxes and verdicts from the keypoints in frames' payloads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexer.encoding.generation import PAYLOAD
from indexer.engines.base import Blobs
from search_api.retrieval.scoring import matching
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.matching import (
    AFFINE,
    AGREEING_WEIGHT,
    ALL_WEIGHT,
    COVERED,
    INLIER_WEIGHT,
    INLIERS,
    KEYPOINTS,
)
from search_api.retrieval.scoring.matching.hamming_embedding import Probes, uprightness
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.settings import Effort, Settings


class BestForm(NamedTuple):
    """For each frame, how the object or its negative matched, whichever did better."""

    results: np.ndarray  # (frames, matching.COLUMNS)
    scores: np.ndarray
    is_negative: np.ndarray  # 0 or 1


@dataclass(frozen=True)
class KeypointScorer:
    """Matches one object's keypoints with those of frames."""

    probes: Probes
    usual_keypoints: float  # the median in a frame of the collection
    settings: Settings

    def score(self, pool: Pool, rescored: int | None = None) -> Evidence:
        """Screen all frames cheaply, and match the best of them in full: `rescored`, or as many as the settings say."""
        payloads, tuned = pool.fetch(PAYLOAD), self.settings.keypoints
        rescored = rescored or tuned.rescored
        if pool.listed <= rescored:
            return self.evidence(self.match(payloads, len(pool), tuned.full))
        results = self.match(payloads, len(pool), tuned.screening)
        chosen = results[..., AGREEING_WEIGHT].max(axis=0) >= tuned.promising
        screened = self.best_form(results).scores[: pool.listed]
        chosen[np.argsort(-screened, kind="stable")[:rescored]] = True
        chosen &= ~results[..., INLIERS].any(axis=0)  # the screening has refitted those that are decisive
        payloads = [blobs.part(chosen[blobs.places]) for blobs in payloads]
        results[:, chosen] = self.match(payloads, len(pool), tuned.full)[:, chosen]
        return self.evidence(results)

    def match(self, payloads: Sequence[Blobs], count: int, effort: Effort) -> np.ndarray:
        """The kernel's results for each form of the object and each of `count` frames."""
        return matching.match(self.probes, payloads, count, effort, self.settings.geometry)

    def evidence(self, results: np.ndarray) -> Evidence:
        """What the results of `match` come to."""
        best = self.best_form(results)
        placed, verified = self.verdicts(best)
        boxes = np.full((len(placed), 4), np.nan)
        boxes[placed] = self._boxes(best.results[placed, AFFINE:].reshape(-1, 2, 3))
        scores = np.where(verified, best.scores / self._discounts(best.results), best.scores)
        return Evidence.of(scores, verified, boxes)

    def best_form(self, results: np.ndarray) -> BestForm:
        """Score the results of `match`. Unconfirmed pairs count for less in a frame with many keypoints."""
        tuned, usual = self.settings.keypoints, self.usual_keypoints
        loose = results[..., ALL_WEIGHT] * np.sqrt(usual / np.maximum(results[..., KEYPOINTS], usual / 4))
        scores = results[..., AGREEING_WEIGHT] + results[..., INLIER_WEIGHT] + tuned.loose_share * loose
        scores[1:] *= tuned.negative_share
        better = scores.argmax(axis=0)
        return BestForm(results[better, np.arange(len(better))], scores.max(axis=0), better)

    def verdicts(self, best: BestForm) -> tuple[np.ndarray, np.ndarray]:
        """Which matches are good enough for a box, and which of those are verified."""
        rules, results = self.settings.verdict, best.results
        inliers, weight = results[:, INLIERS], results[:, INLIER_WEIGHT] / self._discounts(results)
        placed = (inliers >= rules.placed_inliers) & (weight >= rules.placed_weight)
        chance = rules.chance_share * (results[:, ALL_WEIGHT] - results[:, INLIER_WEIGHT])
        weight = weight * self.settings.keypoints.negative_share**best.is_negative
        cover = np.minimum(results[:, COVERED] / (self.probes.width * self.probes.height), rules.ample_cover)
        beats_chance = weight >= rules.verified_weight + chance
        is_spread = weight * inliers * cover >= rules.verified_product
        return placed, placed & beats_chance & is_spread

    def _discounts(self, results: np.ndarray) -> np.ndarray:
        """The share of its weight that each match has kept for its rotation. A verified one gets the rest back."""
        a, b, _, d, e, _ = results[:, AFFINE:].T
        return uprightness(np.arctan2(d - b, a + e), self.settings.keypoints)

    def _boxes(self, affines: np.ndarray) -> np.ndarray:
        """Around the object's corners as each map places them, within the frame."""
        width, height = self.probes.width, self.probes.height
        corners = affines @ np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
        low, high = corners.min(axis=2).clip(0, 1), corners.max(axis=2).clip(0, 1)
        return np.hstack([low, high - low])
