"""One consistent view of a collection: its catalog, and the generation and index that belong together."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from indexer.encoding.generation import Generation
from indexer.engines import open_engine
from indexer.engines.base import Blobs, Index
from indexer.store.collection import Collection, Published
from indexer.store.table import FrameTable

T = TypeVar("T")

BACKGROUND = 128  # frames drawn at random, whose scores stand for all that are not on the shortlist
PRIOR_FRAMES = 8  # how many frames the usual spread of a score counts for; else two frames are always at −1 and 1


@dataclass(frozen=True)
class Snapshot:
    collection: Collection
    published: Published
    table: FrameTable
    generation: Generation
    index: Index
    held: dict[str, Any] = field(default_factory=dict)  # what modes have opened, for as long as this view lasts

    @classmethod
    def open(
        cls, collection: Collection, published: Published, table: FrameTable, before: "Snapshot | None"
    ) -> "Snapshot":
        if before and before.published.generation == published.generation:
            generation = before.generation
        else:
            generation = Generation.load(collection.generation(published.generation))
        index = open_engine(collection, published.engine).open(published.index, generation.schema)
        return cls(collection, published, table, generation, index)

    @property
    def folder(self) -> Path:
        """The generation's, for what modes fit or build beside it."""
        return self.collection.generation(self.published.generation)

    def kept(self, name: str, make: Callable[[], T]) -> T:
        return self.held[name] if name in self.held else self.held.setdefault(name, make())

    @cached_property
    def background(self) -> np.ndarray:
        return self.table.sample(BACKGROUND)


class Pool:
    """The frames that a search scores: first its shortlist, then the background that is not on it."""

    def __init__(self, snapshot: Snapshot, shortlist: np.ndarray) -> None:
        others = np.setdiff1d(snapshot.background, shortlist)
        self.snapshot, self.listed = snapshot, len(shortlist)
        self.rows = np.concatenate([shortlist, others])
        self.weights = np.ones(len(self.rows))  # how many frames of the collection each stands for
        self.weights[self.listed :] = (len(snapshot.table) - self.listed) / max(1, len(others))
        self._fetched: dict[tuple[Index, str], list[Blobs]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.rows)

    def fetch(self, name: str, index: Index | None = None) -> list[Blobs]:
        """A field of the main index, or of another."""
        key = index or self.snapshot.index, name
        with self._lock:
            if key not in self._fetched:
                self._fetched[key] = key[0].fetch(name, self.snapshot.table.keys[self.rows])
            return self._fetched[key]

    def median(self, scores: np.ndarray) -> float:
        """Estimated for the whole collection."""
        return float(np.quantile(scores, 0.5, weights=self.weights, method="inverted_cdf"))

    def standard(self, scores: np.ndarray, usual_spread: float) -> np.ndarray:
        """How many standard deviations each score lies above the mean, both estimated for the whole collection."""
        deviations = scores - np.average(scores, weights=self.weights)
        squares = self.weights @ deviations**2 + PRIOR_FRAMES * usual_spread**2
        return deviations / np.sqrt(squares / (self.weights.sum() + PRIOR_FRAMES))
