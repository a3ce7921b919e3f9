"""A query by local features: tokens for the engine, and probes for the payloads that come back."""

import math
from dataclasses import dataclass

import numpy as np

from indexer.engines.base import Filter
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import each, slices
from indexer.vocabulary.generation import PAYLOAD, TOKENS, Lexicon
from indexer.vocabulary.payload import ANGLE_STEPS, scale_steps, turn_steps
from search_api.retrieval import matching
from search_api.retrieval.matching import AFFINE, AGREEING_WEIGHT, ALL_WEIGHT, INLIER_WEIGHT, INLIERS, KEYPOINTS, Probes
from search_api.retrieval.mode import Evidence, Query
from search_api.retrieval.snapshot import Pool, Snapshot

PROBES = 3  # prototypes that a keypoint tries
CHOICES = 4  # tokens that a keypoint may take
MAX_TOKENS = 1000  # fits one Elasticsearch query
# Logos come light on dark and dark on light. So an object with few keypoints, for which it costs little, is also sought
# as its negative, with a share of the tokens, of the score and of the weight that verifies.
NEGATIVE_KEYPOINTS, NEGATIVE_TOKENS, NEGATIVE_SHARE = 800, 300, 0.5
LOOSE_SHARE = 0.1  # how much pairs count that geometry does not confirm
# A match is placed from this many inliers of this weight. Chance gives a few heavy inliers or many light ones, so to be
# verified it must have more weight, and a high product of the two.
PLACED_INLIERS, PLACED_WEIGHT = 6, 1.0
VERIFIED_WEIGHT, VERIFIED_PRODUCT = 2.5, 36.0
CHANCE_RATIO, CHANCE_FLOOR = 2.0, 0.2  # times the median score, plus a little for queries whose median is 0


@dataclass(frozen=True)
class LocalQuery(Query):
    snapshot: Snapshot
    tokens: np.ndarray
    probes: list[Probes]  # of the object, and perhaps of its negative
    size: tuple[int, int]  # of the object, in the pixels of the probes

    @classmethod
    def of(cls, snapshot: Snapshot, keypoints: Keypoints) -> "LocalQuery":
        forms = [(keypoints, MAX_TOKENS)]
        if 0 < len(keypoints) <= NEGATIVE_KEYPOINTS:
            forms = [(keypoints, MAX_TOKENS - NEGATIVE_TOKENS), (keypoints.negative(), NEGATIVE_TOKENS)]
        tokens, probes = zip(*each(lambda form: quantise(snapshot.generation.lexicon, *form), forms), strict=True)
        return cls(snapshot, np.unique(np.concatenate(tokens)), list(probes), (keypoints.width, keypoints.height))

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        weights = self.snapshot.generation.lexicon.idf[self.tokens] ** 2
        return self.snapshot.index.top_by_tokens(TOKENS, self.tokens, weights, depth, where).keys

    def score(self, pool: Pool) -> Evidence:
        results, scores, negative = self.choose(
            [matching.match(own, pool.fetch(PAYLOAD), len(pool)) for own in self.probes]
        )
        placed, verified = verdicts(results, negative)
        boxes = np.where(placed[:, None], self._boxes(results[:, AFFINE:].reshape(-1, 2, 3)), np.nan)
        return Evidence(scores, verified, boxes)

    def choose(self, matched: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From each of `probes`' results: each frame's better result, its score, and 1 if it is the negative's."""
        results, usual = np.stack(matched), self.snapshot.generation.lexicon.usual_keypoints
        loose = results[..., ALL_WEIGHT] * np.sqrt(usual / np.maximum(results[..., KEYPOINTS], usual / 4))
        scores = results[..., AGREEING_WEIGHT] + results[..., INLIER_WEIGHT] + LOOSE_SHARE * loose
        scores[1:] *= NEGATIVE_SHARE
        better = scores.argmax(axis=0)
        return results[better, np.arange(len(better))], scores.max(axis=0), better

    def _boxes(self, affines: np.ndarray) -> np.ndarray:
        """Around the object's corners as each map places them, within the frame."""
        width, height = self.size
        corners = affines @ np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
        low, high = corners.min(axis=2).clip(0, 1), corners.max(axis=2).clip(0, 1)
        return np.hstack([low, high - low])


def above_chance(pool: Pool, scores: np.ndarray) -> np.ndarray:
    """Local scores on a scale that suits fusion: logarithmic, from where they leave the level of chance.

    They are not standardised, since a collection that is full of the object would then flatten them.
    """
    return np.log1p(scores / (CHANCE_RATIO * pool.median(scores) + CHANCE_FLOOR))


def verdicts(results: np.ndarray, negative: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which matches are placed, and which of those are verified."""
    inliers, weight = results[:, INLIERS], results[:, INLIER_WEIGHT]
    placed = (inliers >= PLACED_INLIERS) & (weight >= PLACED_WEIGHT)
    weight = weight * NEGATIVE_SHARE**negative
    return placed, placed & (weight >= VERIFIED_WEIGHT) & (inliers * weight >= VERIFIED_PRODUCT)


def quantise(lexicon: Lexicon, keypoints: Keypoints, budget: int = MAX_TOKENS) -> tuple[np.ndarray, Probes]:
    """The tokens are the first choices of the largest keypoints first, then their second choices, and so on."""
    vocabulary = lexicon.vocabulary
    keypoints = keypoints.select(np.argsort(-keypoints.geometry[:, 2], kind="stable"))
    choices = min(CHOICES, math.ceil(budget / max(1, len(keypoints))))

    def assign(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = root_sift(keypoints.descriptors[part])
        prototypes = vocabulary.nearest(roots, PROBES)
        wanted = max(0, budget * 5 // 4 - part.start)  # with some to spare, since tokens repeat
        tokens = vocabulary.tokens(roots[:wanted], prototypes[:wanted, :choices].copy(), choices)
        return prototypes, vocabulary.signatures(roots, prototypes), tokens

    parts = each(assign, slices(len(keypoints), 256) or [slice(0, 0)])
    prototypes, signatures, tokens = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    ranked, order = tokens.T.ravel(), np.argsort(prototypes.ravel(), kind="stable")
    probes = Probes(
        np.searchsorted(prototypes.ravel()[order], np.arange(len(vocabulary.prototypes) + 1)),
        signatures.reshape(-1, 2)[order],
        (order // prototypes.shape[1]).astype(np.int32),
        lexicon.rarity,
        np.ascontiguousarray(keypoints.geometry[:, :2]),
        np.column_stack([scale_steps(keypoints), turn_steps(keypoints.geometry[:, 3], ANGLE_STEPS)]).astype(np.int32),
        math.hypot(keypoints.width, keypoints.height),
    )
    return ranked[np.sort(np.unique(ranked, return_index=True)[1])[:budget]], probes
