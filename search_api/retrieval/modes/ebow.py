"""`ebow`: TNO's extended bag of words, under Lucene's classic scoring with the polar boost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from indexer.encoding import ebow
from indexer.encoding.ebow import DIVISORS, FIELDS, WORDS
from indexer.engines.base import Blobs, Index, in_shares
from indexer.features.sift import Keypoints
from indexer.kernels import kernel
from indexer.parallel import each
from indexer.pipeline.side_indexes.base import SideIndex
from indexer.pipeline.side_indexes.ebow import EbowIndex
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.mode import Mode, PlainQuery, Query
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot

Boost = Annotated[float, Field(ge=0, le=1e6)]


@dataclass(frozen=True)
class EbowQuery(PlainQuery):
    """An example as extended words."""

    index: Index
    records: np.ndarray
    weights: np.ndarray  # (keypoints, fields) float32: idf² times the field's boost
    polar: float

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The engine knows neither term frequencies nor payloads, so each field's best are taken."""

        def ask(field: int) -> np.ndarray:
            tokens, places = np.unique(self.records["token"] // DIVISORS[field], return_inverse=True)
            weights = np.bincount(places, self.weights[:, field]).astype(np.float32)
            return self.index.top_by_tokens(FIELDS[field], tokens, weights, depth, where).keys

        used = np.flatnonzero(self.weights.any(axis=0)).tolist()
        return np.unique(np.concatenate([np.zeros(0, np.int64), *each(ask, used)]))

    def score(self, pool: Pool) -> Evidence:
        """By the paper's formula, on the frames' payloads."""
        scores = np.zeros(len(pool))

        def run(blobs: Blobs) -> None:
            size = ebow.RECORD.itemsize
            records = np.frombuffer(blobs.data, ebow.RECORD, len(blobs.data) // size)
            spans = blobs.starts // size, blobs.ends // size
            scores[blobs.places] = classic_scores(self.records, self.weights, self.polar, records, *spans)

        in_shares(run, pool.fetch(WORDS, self.index), 32)
        return Evidence.of(scores)


@kernel
def classic_scores(
    query: np.ndarray, weights: np.ndarray, polar: float, records: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Σ over query keypoints and fields of √tf × weight × the mean of 1 / (1 + polar × distance), over √length."""
    scores, firsts = np.zeros(len(starts)), query["token"] // DIVISORS[0] * DIVISORS[0]
    across, down = query["radius"] * np.cos(query["theta"]), query["radius"] * np.sin(query["theta"])
    counts, boosts = np.zeros(len(DIVISORS)), np.zeros(len(DIVISORS))
    floors = query["token"].copy().reshape(-1, 1) // DIVISORS * DIVISORS  # tokens from here to a divisor on are equal
    for frame in range(len(starts)):
        own, first = records[starts[frame] : ends[frame]], 0
        tokens, x, y = own["token"], own["radius"] * np.cos(own["theta"]), own["radius"] * np.sin(own["theta"])
        for point in range(len(query)):
            while first < len(own) and tokens[first] < firsts[point]:
                first += 1
            other = first
            while other < len(own) and tokens[other] < firsts[point] + DIVISORS[0]:
                boost = 1 / (1 + polar * np.sqrt((x[other] - across[point]) ** 2 + (y[other] - down[point]) ** 2))
                for field in range(len(DIVISORS)):
                    if 0 <= tokens[other] - floors[point, field] < DIVISORS[field]:
                        counts[field] += 1
                        boosts[field] += boost
                other += 1
            for field in range(len(DIVISORS)):
                if counts[field]:
                    scores[frame] += weights[point, field] * boosts[field] / np.sqrt(counts[field])
                    counts[field] = boosts[field] = 0
        scores[frame] /= np.sqrt(max(1, len(own)))
    return scores


class Ebow(Mode):
    """The paper's fields, each with its boost."""

    best: Boost = 1  # of the field with the best prototype; 0 leaves a field out
    triple: Boost = 10  # with the three nearest, in order
    distances: Boost = 0  # with those and their distances
    digits: Annotated[int, Field(ge=1, le=2)] = 1  # the decimals to which distances must agree
    polar: Boost = 1  # how fast a match fades with its distance from the query keypoint's place
    enlarge: bool = False

    @model_validator(mode="after")
    def _has_a_field(self) -> "Ebow":
        if not self.best + self.triple + self.distances:
            raise ValueError("one of best, triple and distances must be above 0")
        return self

    def side_indexes(self, snapshot: Snapshot) -> Sequence[SideIndex]:
        """The index of its words."""
        return [EbowIndex(snapshot)]

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """As in the paper, a keypoint's place is taken in the whole example, not in the object's box."""
        found, (rows, columns) = crop(example, self.enlarge).keypoints(), example.window
        extent = np.array([columns.stop - columns.start, rows.stop - rows.start])
        geometry = found.geometry.copy()
        geometry[:, :2] *= extent / (found.width, found.height)
        geometry[:, :2] += (columns.start, rows.start)
        placed = Keypoints(geometry, found.descriptors, example.original.width, example.original.height)
        records = ebow.words(snapshot.generation.lexicon.vocabulary, placed)

        words = EbowIndex(snapshot)
        fields = zip(FIELDS, DIVISORS, strict=True)
        idf = np.column_stack([words.frequencies().idf(name, records["token"] // divisor) for name, divisor in fields])
        boosts = [self.best, self.triple, self.distances * (self.digits == 1), self.distances * (self.digits == 2)]
        return EbowQuery(words.open(), records, (idf**2 * boosts).astype(np.float32), float(self.polar))
