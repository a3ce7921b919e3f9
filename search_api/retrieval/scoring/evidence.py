"""What scoring hands on to the later stages."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Evidence:
    """What a query makes of some frames."""

    scores: np.ndarray  # (frames,)
    verified: np.ndarray  # (frames,) bool: geometry confirms the match
    boxes: np.ndarray  # (frames, 4): x, y, width and height as fractions of the frame, or NaN

    @classmethod
    def of_scores(cls, scores: np.ndarray) -> "Evidence":
        """For a method that neither verifies nor places the object."""
        return cls(scores, np.zeros(len(scores), bool), np.full((len(scores), 4), np.nan))
