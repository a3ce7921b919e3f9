"""`bow`: a bag of visual words in the engine, then Hamming embedding and spatial verification on the payloads."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field

from indexer.features.sift import Keypoints
from indexer.store.filters import EVERYTHING, Filter
from search_api.retrieval.examples import Crop, Example, crop
from search_api.retrieval.mode import Mode, PlainQuery, Query
from search_api.retrieval.modes.cnn import Cnn
from search_api.retrieval.overlays import without_overlay
from search_api.retrieval.quantising import quantise
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.keypoints import KeypointScorer
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.shortlist import tokens
from search_api.retrieval.snapshot import Snapshot


@dataclass(frozen=True)
class KeypointQuery(PlainQuery):
    """An example as its keypoints."""

    snapshot: Snapshot
    tokens: np.ndarray
    weights: np.ndarray  # of the tokens
    scorer: KeypointScorer
    count: int  # of the example's keypoints
    _known: list[tuple[int, Filter, np.ndarray]] = field(default_factory=list, init=False)  # what `by_tokens` gave

    @classmethod
    def of(
        cls, snapshot: Snapshot, keypoints: Keypoints, with_tokens: bool = True, rescored: int | None = None
    ) -> "KeypointQuery":
        """Without tokens it can only score. `rescored` fixes the number of frames that are matched in full."""
        lexicon, settings = snapshot.generation.lexicon, snapshot.settings
        if rescored:
            settings = settings.but(rescored=rescored, promising=math.inf, decisive=math.inf)
        ids, weights, probes = quantise(lexicon, keypoints, settings, with_tokens)
        return cls(snapshot, ids, weights, KeypointScorer(probes, lexicon.usual_keypoints, settings), len(keypoints))

    def without_overlay(self, example: Example, cut: Crop) -> Crop | None:
        """If the example is a whole picture with an overlay: its crop, with that painted out."""
        settings = self.snapshot.settings
        if example.share < settings.overlays.whole:
            return None
        shortlist = self.by_tokens(settings.shortlist.depths[0], EVERYTHING)  # which the search will want too
        return without_overlay(self.snapshot, cut, self.scorer, shortlist[: settings.shortlist.scouted])

    def by_tokens(self, depth: int, where: Filter) -> np.ndarray:
        """The shortlist before query expansion. The engine is asked only if no deeper one is known."""
        for known_depth, known_where, keys in self._known:
            if known_depth >= depth and known_where == where:
                return keys[:depth]
        keys = tokens.by_tokens(self.snapshot, self.tokens, self.weights, depth, where)
        self._known.append((depth, where, keys))
        return keys

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The frames that share tokens with the example, or with its best matches."""
        return tokens.expanded(self.snapshot, self.by_tokens(depth, where), self.scorer, depth, where)

    def score(self, pool: Pool) -> Evidence:
        """By the weight of the keypoints that match."""
        return self.scorer.score(pool)


class Bow(Mode):
    """Keypoints alone."""

    rescored: Annotated[int, Field(ge=1)] | None = None  # frames; by default 100, and all that look promising

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """An example without keypoints is answered through its vectors."""
        cut = crop(example)
        keypoints = cut.keypoints()
        if not len(keypoints):
            return Cnn().query(snapshot, example, threads)
        query = KeypointQuery.of(snapshot, keypoints, rescored=self.rescored)
        clean = query.without_overlay(example, cut)
        return KeypointQuery.of(snapshot, clean.keypoints(), rescored=self.rescored) if clean else query
