"""What a retrieval mode is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from indexer.parallel import cores, each
from indexer.progress import Progress
from indexer.store.filters import Filter
from search_api.retrieval.examples import Example
from search_api.retrieval.snapshot import Pool, Snapshot

Pooling = Literal["max", "sum"]


@dataclass(frozen=True)
class Evidence:
    """What a query makes of some frames."""

    scores: np.ndarray  # (frames,)
    verified: np.ndarray  # (frames,) bool: geometry confirms the match
    boxes: np.ndarray  # (frames, 4): x, y, width and height as fractions of the frame, or NaN

    @classmethod
    def of_scores(cls, scores: np.ndarray) -> "Evidence":
        return cls(scores, np.zeros(len(scores), bool), np.full((len(scores), 4), np.nan))


class ExampleVectors(NamedTuple):
    """An example as unit vectors that compare with the index's."""

    whole: np.ndarray
    region: np.ndarray


class Query(ABC):
    """One example, with its features extracted."""

    @abstractmethod
    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The keys of the frames worth scoring: at least `depth`, or else all that there are."""

    @abstractmethod
    def score(self, pool: Pool) -> Evidence: ...

    def seen(self) -> ExampleVectors | None:
        """For feedback to learn from, if the mode has run the network."""
        return None


class Mode(BaseModel):
    """A method, whose fields are its settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    batch: ClassVar[int] = 16  # topics of a run that are prepared together

    masked: bool = True  # false searches for the whole of each example, whatever its box or mask
    pooling: Pooling = "max"  # over examples
    frames: Pooling = "max"  # over the frames of a shot or video

    def is_built(self, snapshot: Snapshot) -> bool:
        """Whether what the mode needs beyond the default index is there and up to date."""
        return True

    def build(self, snapshot: Snapshot, progress: Progress) -> None: ...

    def query(self, snapshot: Snapshot, example: Example, threads: int) -> Query:
        raise NotImplementedError

    def queries(self, snapshot: Snapshot, examples: Sequence[Example]) -> list[Query]:
        return each(lambda example: self.query(snapshot, example, max(1, cores() // len(examples))), examples)


def pooled(evidence: Sequence[Evidence], pooling: Pooling) -> Evidence:
    """One verdict from each example's. The box is that of the best example, a verified one if there is one."""
    scores, verified = np.stack([each.scores for each in evidence]), np.stack([each.verified for each in evidence])
    best = np.where(verified | ~verified.any(axis=0), scores, -np.inf).argmax(axis=0)
    boxes = np.stack([each.boxes for each in evidence])[best, np.arange(len(best))]
    return Evidence(
        scores.max(axis=0) if pooling == "max" else scores.sum(axis=0), np.logical_or.reduce(verified), boxes
    )
