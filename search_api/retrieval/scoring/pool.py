"""The frames that are scored, and what their scores say about the whole collection."""

import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np

from indexer.engines.base import Blobs, Index
from search_api.retrieval.snapshot import Snapshot


class Scale(NamedTuple):
    """Turns one kind of score into standard scores: how many standard deviations each lies above the mean."""

    mean: float
    deviation: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.mean) / self.deviation


class Pool:
    """The frames that are scored together: first those that are listed, then any of the background that are not."""

    def __init__(self, snapshot: Snapshot, listed: np.ndarray, with_background: bool = True) -> None:
        others = np.setdiff1d(snapshot.background, listed) if with_background else listed[:0]
        self.snapshot, self.listed = snapshot, len(listed)
        self.rows = np.concatenate([listed, others])
        self.weights = np.ones(len(self.rows))  # how many frames of the collection each stands for
        self.weights[self.listed :] = (len(snapshot.table) - self.listed) / max(1, len(others))
        self._fetched: dict[tuple[Index, str], list[Blobs]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def shots(self) -> np.ndarray:
        """A number for each listed frame, which those of one shot share, and so do copies of one file."""
        table, rows = self.snapshot.table, self.rows[: self.listed]
        starts = np.nan_to_num(table.shots[rows, 0] * 1000).astype(np.int64)
        return np.unique(table.content_ids(rows), return_inverse=True)[1] << 40 | starts

    def fetch(self, name: str, index: Index | None = None) -> list[Blobs]:
        """A field of the main index, or of another."""
        key = index or self.snapshot.index, name
        with self._lock:
            if key not in self._fetched:
                self._fetched[key] = key[0].fetch(name, self.snapshot.table.keys[self.rows])
            return self._fetched[key]

    def median(self, scores: np.ndarray) -> float:
        """The median score, estimated for the whole collection."""
        return float(np.quantile(scores, 0.5, weights=self.weights, method="inverted_cdf"))

    def scale(self, scores: np.ndarray, usual_spread: float) -> Scale:
        """The mean and standard deviation of these scores, estimated for the whole collection."""
        mean, prior = np.average(scores, weights=self.weights), self.snapshot.settings.shortlist.prior_frames
        squares = self.weights @ (scores - mean) ** 2 + prior * usual_spread**2
        return Scale(mean, np.sqrt(squares / (self.weights.sum() + prior)))

    def standard(self, scores: np.ndarray, usual_spread: float) -> np.ndarray:
        """The scores on their own `scale`."""
        return self.scale(scores, usual_spread)(scores)
