"""A query by local features: the engine's candidates by tokens, screened and then rescored on their payloads."""

from dataclasses import dataclass

import numpy as np

from indexer.encoding import payload
from indexer.encoding.generation import PAYLOAD, TOKENS
from indexer.features.sift import Keypoints
from indexer.store.filters import Filter
from search_api.retrieval import matching
from search_api.retrieval.matching import (
    AFFINE,
    AGREEING_WEIGHT,
    ALL_WEIGHT,
    COVERED,
    INLIER_WEIGHT,
    INLIERS,
    KEYPOINTS,
)
from search_api.retrieval.matching.pairs import Probes
from search_api.retrieval.mode import Evidence, Query
from search_api.retrieval.quantising import MAX_TOKENS, NEGATIVE_SHARE, quantise
from search_api.retrieval.snapshot import Pool, Snapshot

LOOSE_SHARE = 0.1  # how much pairs count that geometry does not confirm
# Screening chooses what is rescored in full: this many frames, and any more whose agreeing pairs weigh this much.
RESCORED, PROMISING = 100, 1.0
PLACED_INLIERS, PLACED_WEIGHT = 6, 1.0  # from which a match is given a box
# To be verified it must outweigh chance, which grows with the weight of the other pairs, as on railings. And its weight
# times its inliers times the share of the object that they cover must be high: two shared letters cover little.
VERIFIED_WEIGHT, CHANCE_SHARE, VERIFIED_PRODUCT, AMPLE_COVER = 2.0, 0.03, 8.0, 1 / 3
# Tokens miss much, which tells once a collection is larger than two shortlists. So the first few frames are verified,
# and the tokens in the best boxes among them make a second query, which may fill half the shortlist.
SCOUTED, GUIDES, GUIDE_TOKENS = 48, 5, 400
CHANCE_RATIO, CHANCE_FLOOR = 2.0, 0.2  # times the median score, plus a little for queries whose median is 0


@dataclass(frozen=True)
class LocalQuery(Query):
    snapshot: Snapshot
    tokens: np.ndarray
    weights: np.ndarray  # of the tokens
    probes: Probes
    rescored: int | None = None  # exactly so many frames, in place of RESCORED and the promising

    @classmethod
    def of(
        cls, snapshot: Snapshot, keypoints: Keypoints, budget: int = MAX_TOKENS, rescored: int | None = None
    ) -> "LocalQuery":
        """A `budget` of no tokens is for a query that only scores."""
        return cls(snapshot, *quantise(snapshot.generation.lexicon, keypoints, budget), rescored)

    def by_tokens(self, depth: int, where: Filter) -> np.ndarray:
        return self.snapshot.index.top_by_tokens(TOKENS, self.tokens, self.weights, depth, where).keys

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        keys = self.by_tokens(depth, where)
        if len(keys) < depth or len(self.snapshot.table) <= 2 * depth:
            return keys
        ids, counts = np.unique(self._guiding_tokens(keys[:SCOUTED]), return_counts=True)
        if not len(ids):
            return keys
        idf = self.snapshot.generation.lexicon.idf[ids]
        kept = np.argsort(-counts * idf, kind="stable")[:GUIDE_TOKENS]
        more = self.snapshot.index.top_by_tokens(TOKENS, ids[kept], (counts * idf**2)[kept], depth // 2, where).keys
        return np.concatenate([more, keys[~np.isin(keys, more)]])[:depth]

    def _guiding_tokens(self, keys: np.ndarray) -> np.ndarray:
        """Those on the object in the best of these frames, once for each frame."""
        payloads, size = self.snapshot.index.fetch(PAYLOAD, keys), self.snapshot.generation.lexicon.vocabulary.size
        evidence = self._evidence(matching.match(self.probes, payloads, len(keys), matching.SCOUTING))
        order = np.argsort(-evidence.scores, kind="stable")
        guides, found = order[evidence.verified[order]][:GUIDES].tolist(), [np.zeros(0, np.int64)]
        for place, value in (entry for blobs in payloads for entry in blobs.items() if entry[0] in guides):
            prototypes, children, positions = payload.unpack(value.view(payload.RECORD)[1:])
            offsets = positions - evidence.boxes[place, :2]
            inside = ((offsets >= 0) & (offsets <= evidence.boxes[place, 2:])).all(axis=1)
            tokens = prototypes * self.snapshot.generation.lexicon.vocabulary.children.shape[1] + children
            found.append(np.unique(tokens[inside & (tokens < size)]))
        return np.concatenate(found)

    def score(self, pool: Pool) -> Evidence:
        payloads, count = pool.fetch(PAYLOAD), self.rescored or RESCORED
        if pool.listed <= count:
            return self._evidence(matching.match(self.probes, payloads, len(pool), matching.FULL))
        results = matching.match(self.probes, payloads, len(pool), matching.SCREENING)
        chosen = results[..., AGREEING_WEIGHT].max(axis=0) >= (np.inf if self.rescored else PROMISING)
        chosen[np.argsort(-self.choose(results)[1][: pool.listed], kind="stable")[:count]] = True
        payloads = [blobs.part(chosen[blobs.places]) for blobs in payloads]
        results[:, chosen] = matching.match(self.probes, payloads, len(pool), matching.FULL)[:, chosen]
        return self._evidence(results)

    def _evidence(self, results: np.ndarray) -> Evidence:
        results, scores, negative = self.choose(results)
        placed, verified = self.verdicts(results, negative)
        boxes = np.full((len(results), 4), np.nan)
        boxes[placed] = self._boxes(results[placed, AFFINE:].reshape(-1, 2, 3))
        return Evidence(scores, verified, boxes)

    def choose(self, results: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From each form's results: each frame's better result, its score, and 1 if it is the negative's."""
        usual = self.snapshot.generation.lexicon.usual_keypoints
        loose = results[..., ALL_WEIGHT] * np.sqrt(usual / np.maximum(results[..., KEYPOINTS], usual / 4))
        scores = results[..., AGREEING_WEIGHT] + results[..., INLIER_WEIGHT] + LOOSE_SHARE * loose
        scores[1:] *= NEGATIVE_SHARE
        better = scores.argmax(axis=0)
        return results[better, np.arange(len(better))], scores.max(axis=0), better

    def verdicts(self, results: np.ndarray, negative: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which matches are placed, and which of those are verified."""
        inliers, weight = results[:, INLIERS], results[:, INLIER_WEIGHT]
        placed = (inliers >= PLACED_INLIERS) & (weight >= PLACED_WEIGHT)
        chance, weight = CHANCE_SHARE * (results[:, ALL_WEIGHT] - weight), weight * NEGATIVE_SHARE**negative
        cover = np.minimum(results[:, COVERED] / (self.probes.width * self.probes.height), AMPLE_COVER)
        return placed, placed & (weight >= VERIFIED_WEIGHT + chance) & (weight * inliers * cover >= VERIFIED_PRODUCT)

    def _boxes(self, affines: np.ndarray) -> np.ndarray:
        """Around the object's corners as each map places them, within the frame."""
        width, height = self.probes.width, self.probes.height
        corners = affines @ np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
        low, high = corners.min(axis=2).clip(0, 1), corners.max(axis=2).clip(0, 1)
        return np.hstack([low, high - low])


def above_chance(pool: Pool, scores: np.ndarray) -> np.ndarray:
    """Local scores on a scale that suits fusion: logarithmic, from where they leave the level of chance.

    They are not standardised, since a collection that is full of the object would then flatten them.
    """
    return np.log1p(scores / (CHANCE_RATIO * pool.median(scores) + CHANCE_FLOOR))
