"""What scoring hands on to the later stages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    """What a query makes of some frames."""

    scores: np.ndarray  # (frames,)
    verified: np.ndarray  # (frames,) bool: spatial verification confirms the match
    boxes: np.ndarray  # (frames, 4): x, y, width and height as fractions of the frame, or NaN
    log_odds: np.ndarray  # (frames,): that the frame shows the object; NaN in a mode that cannot tell

    @classmethod
    def of(cls, scores: np.ndarray, verified: np.ndarray | None = None, boxes: np.ndarray | None = None) -> "Evidence":
        """For a method that gives no odds, and perhaps neither verifies nor places the object."""
        count = len(scores)
        verified = np.zeros(count, bool) if verified is None else verified
        return cls(scores, verified, np.full((count, 4), np.nan) if boxes is None else boxes, np.full(count, np.nan))

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """The frames of all `parts`, one after the other."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, which: np.ndarray | slice) -> "Evidence":
        """That of some of the frames."""
        return Evidence(*(column[which] for column in self))

    def with_changes(self, places: np.ndarray, changes: "Evidence") -> "Evidence":
        """A copy in which the frames at these `places` have other evidence."""
        changed = Evidence(*(column.copy() for column in self))
        for column, values in zip(changed, changes, strict=True):
            column[places] = values
        return changed

    @property
    def likely(self) -> np.ndarray:
        """Which frames are verified, or more likely to show the object than not."""
        return self.verified | (self.log_odds >= 0)


class Scored(NamedTuple):
    """Rows of the frame table in ascending order, which within a file is that of time, with their evidence."""

    rows: np.ndarray
    evidence: Evidence

    def plus(self, rows: np.ndarray, evidence: Evidence) -> "Scored":
        """With further rows, which it does not have yet."""
        order = np.argsort(together := np.concatenate([self.rows, rows]))
        return Scored(together[order], Evidence.joined([self.evidence, evidence]).select(order))
