"""From an object's keypoints to tokens for the engine, and probes for the payloads that come back."""

import math
from typing import NamedTuple

import numpy as np

from indexer.encoding.generation import Lexicon
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import each, slices
from search_api.retrieval.scoring.matching.hamming_embedding import Probes
from search_api.retrieval.settings import Settings


class Quantised(NamedTuple):
    """An object's keypoints in the terms of one vocabulary."""

    tokens: np.ndarray
    weights: np.ndarray  # of the tokens
    probes: Probes  # form 0 is the object, and any form 1 its negative


def quantise(lexicon: Lexicon, keypoints: Keypoints, settings: Settings, with_tokens: bool = True) -> Quantised:
    """The tokens are the first choices of the largest keypoints first, then their second choices, and so on."""
    vocabulary, tuned = lexicon.vocabulary, settings.keypoints
    budget = settings.shortlist.max_tokens if with_tokens else 0
    forms = 2 if 0 < len(keypoints) <= tuned.negative_keypoints else 1
    keypoints = keypoints.select(np.argsort(-keypoints.geometry[:, 2], kind="stable"))
    keypoints = keypoints.with_negatives() if forms == 2 else keypoints
    choices = min(settings.shortlist.token_choices, max(1, math.ceil(budget / max(1, len(keypoints)))))

    def assign(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = root_sift(keypoints.descriptors[part])
        prototypes = vocabulary.nearest(roots, tuned.probes)
        wanted = max(0, budget * 9 // 8 - part.start)  # with some to spare, since tokens repeat
        tokens = vocabulary.tokens(roots[:wanted], prototypes[:wanted, :choices].copy(), choices)
        return prototypes, vocabulary.signatures(roots, prototypes), tokens

    least_share = int(np.clip(math.ceil(len(keypoints) / 2), 64, 256))  # keypoints for one thread
    shares = each(assign, slices(len(keypoints), least_share) or [slice(0, 0)])
    prototypes, signatures, tokens = (np.concatenate(columns) for columns in zip(*shares, strict=True))
    probes = Probes.of(keypoints, forms, prototypes, signatures, lexicon.rarity, tuned)

    by_choice = tokens.T.ravel()
    firsts = np.sort(np.unique(by_choice, return_index=True)[1])[:budget]
    ids, is_negative = by_choice[firsts], firsts % max(1, len(tokens)) % forms
    return Quantised(ids, tuned.negative_share**is_negative * lexicon.idf[ids] ** 2, probes)
