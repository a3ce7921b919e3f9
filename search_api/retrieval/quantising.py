"""From an object's keypoints to tokens for the engine, and probes for the payloads that come back."""

import math
from typing import NamedTuple

import numpy as np

from indexer.encoding.generation import Lexicon
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import each, slices
from search_api.retrieval.matching.pairs import Probes

PROBES = 5  # prototypes that a keypoint tries
CHOICES = 3  # tokens that a keypoint may take, among the children of as many prototypes
MAX_TOKENS = 1000  # fits one Elasticsearch query. More bring in as much chance as they find
# Logos come light on dark and dark on light. So an object with few keypoints, for which it costs little, is also sought
# as its negative. That counts this share in the tokens, in the score and in the weight that verifies.
NEGATIVE_KEYPOINTS, NEGATIVE_SHARE = 800, 0.5


class Quantised(NamedTuple):
    tokens: np.ndarray
    weights: np.ndarray  # of the tokens
    probes: Probes  # form 0 is the object, and any form 1 its negative


def quantise(lexicon: Lexicon, keypoints: Keypoints, budget: int = MAX_TOKENS) -> Quantised:
    """The tokens are the first choices of the largest keypoints first, then their second choices, and so on."""
    vocabulary, forms = lexicon.vocabulary, 2 if 0 < len(keypoints) <= NEGATIVE_KEYPOINTS else 1
    keypoints = keypoints.select(np.argsort(-keypoints.geometry[:, 2], kind="stable"))
    keypoints = keypoints.with_negatives() if forms == 2 else keypoints
    choices = min(CHOICES, max(1, math.ceil(budget / max(1, len(keypoints)))))

    def assign(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = root_sift(keypoints.descriptors[part])
        prototypes = vocabulary.nearest(roots, PROBES)
        wanted = max(0, budget * 9 // 8 - part.start)  # with some to spare, since tokens repeat
        tokens = vocabulary.tokens(roots[:wanted], prototypes[:wanted, :choices].copy(), choices)
        return prototypes, vocabulary.signatures(roots, prototypes), tokens

    parts = each(assign, slices(len(keypoints), min(256, max(64, -(-len(keypoints) // 2)))) or [slice(0, 0)])
    prototypes, signatures, tokens = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    firsts = np.sort(np.unique(tokens.T, return_index=True)[1])[:budget]
    ids, shares = tokens.T.ravel()[firsts], NEGATIVE_SHARE ** (firsts % max(1, len(tokens)) % forms)
    probes = Probes.of(keypoints, forms, prototypes, signatures, lexicon.rarity)
    return Quantised(ids, shares * lexicon.idf[ids] ** 2, probes)
