"""The one form that every source gives its candidates in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Candidates:
    """Ranked masks, best first. Each is a union of regions of one partition, so thousands take little room."""

    regions: np.ndarray  # (rows, columns) int32: each pixel's region. The grid spans the whole image, at any aspect
    members: np.ndarray  # (candidates, regions) bool
    scores: np.ndarray  # (candidates,) log-odds of being an object, up to a constant. Variety also sways the ranks

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def of_masks(cls, masks: np.ndarray, scores: np.ndarray) -> "Candidates":
        """From ranked (candidates, rows, columns) bool masks, at least one."""
        pixels = masks.reshape(len(masks), -1)
        codes = np.ascontiguousarray(np.packbits(pixels, axis=0).T)
        _, firsts, regions = np.unique(codes.view(f"V{codes.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        return cls(regions.reshape(masks.shape[1:]).astype(np.int32), pixels[:, firsts], scores)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(regions,) each region's share of the image."""
        return (np.bincount(self.regions.ravel()) / self.regions.size).astype(np.float32)

    def mask(self, rank: int) -> np.ndarray:
        """One candidate as (rows, columns) bool."""
        return self.members[rank][self.regions]

    def boxes(self) -> np.ndarray:
        """(candidates, 4) tight boxes as x, y, width, height, in fractions of the image's width and height."""
        sides = []
        for places, length in zip(np.indices(self.regions.shape)[::-1], self.regions.shape[::-1], strict=True):
            low, high = np.full(self.members.shape[1], length), np.zeros(self.members.shape[1], int)
            np.minimum.at(low, self.regions.ravel(), places.ravel())
            np.maximum.at(high, self.regions.ravel(), places.ravel() + 1)
            sides.append([extreme / length for extreme in span(self.members, low, high)])
        (left, right), (top, bottom) = sides
        return np.column_stack([left, top, right - left, bottom - top])


def span(members: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `members`, the least of `low` and the greatest of `high` among its regions."""
    rising, falling = np.argsort(low), np.argsort(-high)
    return low[rising][members.take(rising, 1).argmax(1)], high[falling][members.take(falling, 1).argmax(1)]
