"""What a retrieval mode is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from indexer.parallel import cores, each
from indexer.pipeline.side_indexes.base import SideIndex
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example
from search_api.retrieval.fusion.examples import Pooling
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot

Scorer = Callable[[Pool], Evidence]


class ExampleVectors(NamedTuple):
    """An example as unit vectors that compare with the index's."""

    whole: np.ndarray
    region: np.ndarray


class Query(ABC):
    """One example, with its features extracted."""

    needs_background: ClassVar[bool] = True  # whether its scale is fitted to random frames besides the shortlist

    @abstractmethod
    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The keys of the frames worth scoring: at least `depth`, or else all that there are.

        Those that come first have the better `Pool.standings`.
        """

    @abstractmethod
    def fit(self, pool: Pool) -> tuple[Evidence, Scorer]:
        """What the example makes of each frame of the pool, and a function that scores other frames on that scale."""

    def vectors(self) -> ExampleVectors | None:
        """For feedback to learn from, if the mode has run the network."""
        return None


class PlainQuery(Query):
    """One whose score for a frame does not depend on the other frames."""

    needs_background = False

    @abstractmethod
    def score(self, pool: Pool) -> Evidence:
        """What the example makes of each frame of the pool."""

    def fit(self, pool: Pool) -> tuple[Evidence, Scorer]:
        """There is nothing to fit."""
        return self.score(pool), self.score


class Mode(BaseModel):
    """A method, whose fields are its settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    batch: ClassVar[int] = 16  # topics of a run that are prepared together
    takes_text: ClassVar[bool] = False
    gives_confidence: ClassVar[bool] = False

    masked: bool = True  # false searches for the whole of each example, whatever its box or mask
    pooling: Pooling = "max"  # over examples
    frames: Pooling = "max"  # over the frames of a shot or video

    def side_indexes(self, snapshot: Snapshot) -> Sequence[SideIndex]:
        """What the mode searches beside the main index."""
        return ()

    def is_built(self, snapshot: Snapshot) -> bool:
        """Whether a search can be answered at once, with no long work before it."""
        return all(index.is_built() for index in self.side_indexes(snapshot))

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        """Extract one example's features, with up to `threads` threads."""
        raise NotImplementedError

    def queries(self, snapshot: Snapshot, examples: Sequence[Example]) -> list[Query]:
        """Extract the features of several examples side by side."""
        threads = max(1, cores() // max(1, len(examples)))
        return each(lambda example: self.query(snapshot, example, threads), examples)

    def with_text(self, snapshot: Snapshot, queries: list[Query], text: str) -> list[Query]:
        """The queries of a question's examples, joined by its words. Only for a mode that `takes_text`."""
        raise NotImplementedError
