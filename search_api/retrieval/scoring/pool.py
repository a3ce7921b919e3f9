"""The frames that are scored, and what their scores say about the whole collection."""

import threading

import numpy as np

from indexer.engines.base import Blobs, Index
from search_api.retrieval.snapshot import Snapshot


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
        """The median score, estimated for the whole collection."""
        return float(np.quantile(scores, 0.5, weights=self.weights, method="inverted_cdf"))

    def standard(self, scores: np.ndarray, usual_spread: float) -> np.ndarray:
        """How many standard deviations each score lies above the mean, both estimated for the whole collection."""
        deviations = scores - np.average(scores, weights=self.weights)
        prior = self.snapshot.settings.shortlist.prior_frames
        squares = self.weights @ deviations**2 + prior * usual_spread**2
        return deviations / np.sqrt(squares / (self.weights.sum() + prior))
