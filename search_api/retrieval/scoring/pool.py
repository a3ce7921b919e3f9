"""The frames that are scored, and what their scores say about the whole collection."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from indexer.engines.base import Blobs, Index
from search_api.retrieval.snapshot import Snapshot

T = TypeVar("T")


class Scale(NamedTuple):
    """Turns one kind of score into standard scores: how many standard deviations each lies above the mean."""

    mean: float
    deviation: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.mean) / self.deviation


class Pool:
    """The frames that are scored together: first those that are listed, then any of the background that are not."""

    def __init__(
        self, snapshot: Snapshot, listed: np.ndarray, with_background: bool = True, standings: np.ndarray | None = None
    ) -> None:
        """`standings` say how far down its shortlist each listed frame came, from 0 to 1. By default all lead it."""
        background = snapshot.background if with_background else listed[:0]
        others = np.sort(background[~np.isin(background, listed)])
        self.snapshot, self.listed = snapshot, len(listed)
        self.standings = np.zeros(len(listed)) if standings is None else standings
        self.rows = np.concatenate([listed, others])
        self.weights = np.ones(len(self.rows))  # how many frames of the collection each stands for
        self.weights[self.listed :] = (len(snapshot.table) - self.listed) / max(1, len(others))
        self._kept: dict[tuple, Any] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def shots(self) -> np.ndarray:
        """A number for each listed frame, which those of one shot share, and so do copies of one file."""
        table, rows = self.snapshot.table, self.rows[: self.listed]
        starts = np.nan_to_num(table.shots[rows, 0] * 1000).astype(np.int64)
        return np.unique(table.content_ids(rows), return_inverse=True)[1] << 40 | starts

    def part(self, places: np.ndarray) -> "Pool":
        """A pool that lists the frames at these places, and has no others."""
        return Pool(self.snapshot, self.rows[places], with_background=False)

    def kept(self, key: tuple, make: Callable[[], T]) -> T:
        """What `make` gave when `key` was first asked for, so that all the queries on this pool share it."""
        with self._lock:
            if key not in self._kept:
                self._kept[key] = make()
            return self._kept[key]

    def fetch(self, name: str, index: Index | None = None) -> list[Blobs]:
        """A field of the main index, or of another."""
        source = index or self.snapshot.index
        return self.kept((source, name), lambda: source.fetch(name, self.snapshot.table.keys[self.rows]))

    def fetch_together(self, names: Sequence[str]) -> None:
        """Have these fields of the main index ready for `fetch`. An engine sends them in one answer."""
        index = self.snapshot.index
        with self._lock:
            if lacking := [name for name in names if (index, name) not in self._kept]:
                found = index.fetch_together(lacking, self.snapshot.table.keys[self.rows])
                self._kept |= {(index, name): blobs for name, blobs in found.items()}

    def median(self, scores: np.ndarray) -> float:
        """The median score, estimated for the whole collection."""
        return float(np.quantile(scores, 0.5, weights=self.weights, method="inverted_cdf"))

    def scale(self, scores: np.ndarray, usual_spread: float) -> Scale:
        """The mean and standard deviation of these scores, estimated for the whole collection."""
        frames, prior = self.weights.sum(), self.snapshot.settings.shortlist.prior_frames
        mean = self.weights @ scores / frames
        squares = self.weights @ (scores - mean) ** 2 + prior * usual_spread**2
        return Scale(mean, np.sqrt(squares / (frames + prior)))

    def standard(self, scores: np.ndarray, usual_spread: float) -> np.ndarray:
        """The scores on their own `scale`."""
        return self.scale(scores, usual_spread)(scores)
