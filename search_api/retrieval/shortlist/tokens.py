"""The frames that share the most telling tokens with an object."""

import numpy as np

from indexer.encoding import payload
from indexer.encoding.generation import PAYLOAD, TOKENS
from indexer.store.filters import Filter
from search_api.retrieval.scoring.keypoints import KeypointScorer
from search_api.retrieval.shortlist.merging import interleaved
from search_api.retrieval.snapshot import Snapshot


def by_tokens(snapshot: Snapshot, tokens: np.ndarray, weights: np.ndarray, depth: int, where: Filter) -> np.ndarray:
    """The keys of up to `depth` frames, best first."""
    return snapshot.index.top_by_tokens(TOKENS, tokens, weights, depth, where).keys


def expanded(snapshot: Snapshot, keys: np.ndarray, scorer: KeypointScorer, depth: int, where: Filter) -> np.ndarray:
    """The shortlist `keys` after query expansion, which may replace its worse half.

    Tokens miss much, and that tells once a collection is larger than two shortlists. So the first few frames are
    verified, and the tokens that they have on the object make a second query.
    """
    tuned = snapshot.settings.shortlist
    if len(keys) < depth or len(snapshot.table) <= 2 * depth:
        return keys
    ids, counts = np.unique(_tokens_on_the_object(snapshot, keys[: tuned.scouted], scorer), return_counts=True)
    if not len(ids):
        return keys
    idf = snapshot.generation.lexicon.idf[ids]
    kept = np.argsort(-counts * idf, kind="stable")[: tuned.expansion_tokens]
    more = by_tokens(snapshot, ids[kept], (counts * idf**2)[kept], depth // 2, where)
    return interleaved([keys, more])[:depth]


def _tokens_on_the_object(snapshot: Snapshot, keys: np.ndarray, scorer: KeypointScorer) -> np.ndarray:
    """Those inside the boxes of the best verified frames among `keys`, once for each frame."""
    vocabulary, payloads = snapshot.generation.lexicon.vocabulary, snapshot.index.fetch(PAYLOAD, keys)
    effort = snapshot.settings.keypoints.screening._replace(refits=True)  # enough to verify a plain match
    evidence = scorer.evidence(scorer.match(payloads, len(keys), effort))
    order = np.argsort(-evidence.scores, kind="stable")
    is_guide = np.zeros(len(keys), bool)
    is_guide[order[evidence.verified[order]][: snapshot.settings.shortlist.guides]] = True
    found = [np.zeros(0, np.int64)]
    for blobs in payloads:
        for place, value in blobs.part(is_guide[blobs.places]).items():
            prototypes, children, positions = payload.unpack(value.view(payload.RECORD)[1:])
            (left, top, width, height), (x, y) = evidence.boxes[place], positions.T
            inside = (x >= left) & (x <= left + width) & (y >= top) & (y <= top + height)
            tokens = prototypes * vocabulary.children.shape[1] + children
            found.append(np.unique(tokens[inside & (tokens < vocabulary.size)]))
    return np.concatenate(found)
