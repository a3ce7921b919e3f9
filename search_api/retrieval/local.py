"""A query by local features: tokens for the engine, and probes for the payloads that come back."""

import math
from dataclasses import dataclass

import numpy as np

from indexer.engines.base import Filter
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import each, slices
from indexer.vocabulary import payload
from indexer.vocabulary.generation import PAYLOAD, TOKENS, Lexicon
from indexer.vocabulary.payload import ANGLE_STEPS, scale_steps, turn_steps
from search_api.retrieval import matching
from search_api.retrieval.matching import AFFINE, AGREEING_WEIGHT, ALL_WEIGHT, INLIER_WEIGHT, INLIERS, KEYPOINTS
from search_api.retrieval.matching.pairs import Probes
from search_api.retrieval.mode import Evidence, Query
from search_api.retrieval.snapshot import Pool, Snapshot

PROBES = 5  # prototypes that a keypoint tries
CHOICES = 4  # tokens that a keypoint may take
MAX_TOKENS = 1000  # fits one Elasticsearch query
# Logos come light on dark and dark on light. So an object with few keypoints, for which it costs little, is also sought
# as its negative, with a share of the tokens, of the score and of the weight that verifies.
NEGATIVE_KEYPOINTS, NEGATIVE_TOKENS, NEGATIVE_SHARE = 800, 300, 0.5
LOOSE_SHARE = 0.1  # how much pairs count that geometry does not confirm
# Screening chooses what is rescored in full: this many frames, and any more whose agreeing pairs weigh this much.
RESCORED, PROMISING = 100, 1.0
# A match is placed from this many inliers of this weight. Chance gives a few heavy inliers or many light ones, so to be
# verified it must have more weight, and a high product of the two.
PLACED_INLIERS, PLACED_WEIGHT = 6, 1.0
VERIFIED_WEIGHT, VERIFIED_PRODUCT = 2.5, 36.0
# Tokens miss much, which tells once a collection is larger than two shortlists. So the first few frames are verified,
# and the tokens in the best boxes among them make a second query, which may fill half the shortlist.
SCOUTED, GUIDES, GUIDE_TOKENS = 48, 5, 400
CHANCE_RATIO, CHANCE_FLOOR = 2.0, 0.2  # times the median score, plus a little for queries whose median is 0


@dataclass(frozen=True)
class LocalQuery(Query):
    snapshot: Snapshot
    tokens: np.ndarray
    weights: np.ndarray  # of the tokens
    probes: list[Probes]  # of the object, and perhaps of its negative
    rescored: int | None = None  # exactly so many frames, in place of RESCORED and the promising

    @classmethod
    def of(
        cls, snapshot: Snapshot, keypoints: Keypoints, budget: int = MAX_TOKENS, rescored: int | None = None
    ) -> "LocalQuery":
        forms = [(keypoints, budget)]
        if 0 < len(keypoints) <= NEGATIVE_KEYPOINTS:
            given = budget * NEGATIVE_TOKENS // MAX_TOKENS
            forms = [(keypoints, budget - given), (keypoints.negative(), given)]
        tokens, probes = zip(*each(lambda form: quantise(snapshot.generation.lexicon, *form), forms), strict=True)
        shares = np.repeat([1, NEGATIVE_SHARE][: len(tokens)], [len(own) for own in tokens])
        ids, firsts = np.unique(np.concatenate(tokens), return_index=True)
        return cls(snapshot, ids, shares[firsts] * snapshot.generation.lexicon.idf[ids] ** 2, list(probes), rescored)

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
        evidence = self._evidence(matching.match(self.probes, payloads, len(keys), matching.FULL))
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
        chosen, results = np.ones(len(pool), bool), np.zeros((len(self.probes), len(pool), matching.COLUMNS), "f4")
        if pool.listed > count:
            results = matching.match(self.probes, payloads, len(pool), matching.SCREENING)
            screened = self.choose(results)[1][: pool.listed]
            chosen[:] = False
            chosen[np.argsort(-screened, kind="stable")[:count]] = True
            if not self.rescored:
                chosen |= (results[..., AGREEING_WEIGHT] >= PROMISING).any(axis=0)
            payloads = [blobs.part(chosen[blobs.places]) for blobs in payloads]
        results[:, chosen] = matching.match(self.probes, payloads, len(pool), matching.FULL)[:, chosen]
        return self._evidence(results)

    def _evidence(self, results: np.ndarray) -> Evidence:
        results, scores, negative = self.choose(results)
        placed, verified = verdicts(results, negative)
        boxes = np.full((len(results), 4), np.nan)
        boxes[placed] = self._boxes(results[placed, AFFINE:].reshape(-1, 2, 3))
        return Evidence(scores, verified, boxes)

    def choose(self, results: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From each of `probes`' results: each frame's better result, its score, and 1 if it is the negative's."""
        usual = self.snapshot.generation.lexicon.usual_keypoints
        loose = results[..., ALL_WEIGHT] * np.sqrt(usual / np.maximum(results[..., KEYPOINTS], usual / 4))
        scores = results[..., AGREEING_WEIGHT] + results[..., INLIER_WEIGHT] + LOOSE_SHARE * loose
        scores[1:] *= NEGATIVE_SHARE
        better = scores.argmax(axis=0)
        return results[better, np.arange(len(better))], scores.max(axis=0), better

    def _boxes(self, affines: np.ndarray) -> np.ndarray:
        """Around the object's corners as each map places them, within the frame."""
        width, height = self.probes[0].width, self.probes[0].height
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
    choices = min(CHOICES, max(1, math.ceil(budget / max(1, len(keypoints)))))

    def assign(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = root_sift(keypoints.descriptors[part])
        prototypes = vocabulary.nearest(roots, PROBES)
        wanted = max(0, budget * 5 // 4 - part.start)  # with some to spare, since tokens repeat
        tokens = vocabulary.tokens(roots[:wanted], prototypes[:wanted, : min(3, choices)].copy(), choices)
        return prototypes, vocabulary.signatures(roots, prototypes), tokens

    parts = each(assign, slices(len(keypoints), 256) or [slice(0, 0)])
    prototypes, signatures, tokens = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    steps = np.column_stack([scale_steps(keypoints), turn_steps(keypoints.geometry[:, 3], ANGLE_STEPS)])
    placed = keypoints.geometry[:, :2], steps, keypoints.width, keypoints.height
    ranked = tokens.T.ravel()
    return ranked[np.sort(np.unique(ranked, return_index=True)[1])[:budget]], Probes.of(
        prototypes, signatures, lexicon.rarity, *placed
    )
