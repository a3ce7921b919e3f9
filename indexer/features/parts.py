"""A frame's parts: its patch tokens, merged with their like until few are left.

A region of a grid averages an object with all around it. Here sky becomes one part, and a logo keeps its own.
"""

from dataclasses import dataclass

import numpy as np

from indexer.features.networks import PATCH_NETWORK
from indexer.features.nibbles import paired, unpaired
from indexer.features.vectors import GRIDS, Vectors, unit

FAMILY = f"{PATCH_NETWORK.name}-parts-1"
TILE_PARTS = 64  # in an ordinary frame, at most. 32 cost 0.6 of mAP, and all 300 patches gain nothing
MAX_PARTS = 256  # in all the tiles of a frame, so that a byte can name a part


@dataclass(frozen=True)
class Parts:
    """The parts of an image, and where each lies."""

    vectors: np.ndarray  # (n, 384) float32 unit vectors
    labels: np.ndarray  # (rows, columns) uint8: the part of each patch

    @classmethod
    def of(cls, patches: np.ndarray, count: int = TILE_PARTS) -> "Parts":
        """From (rows, columns, d) patch tokens, by Ward's clustering."""
        from scipy.cluster.hierarchy import fcluster, ward

        tokens, labels = unit(patches.reshape(-1, patches.shape[2])), np.arange(patches[..., 0].size)
        if len(tokens) > count:
            cosines = (tokens @ tokens.T)[labels[:, None] < labels]
            labels = fcluster(ward(np.sqrt((2 - 2 * cosines).clip(0))), count, "maxclust") - 1
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        return cls(unit(members @ tokens), labels.reshape(patches.shape[:2]).astype(np.uint8))

    @classmethod
    def of_tiles(cls, grid: list[list[np.ndarray]]) -> "Parts":
        """From the patch tokens of rows of tiles. Each tile keeps parts of its own."""
        count = min(TILE_PARTS, MAX_PARTS // sum(map(len, grid)))
        vectors: list[np.ndarray] = []
        labels: list[list[np.ndarray]] = [[] for _ in grid]
        for row, tiles in zip(labels, grid, strict=True):
            for patches in tiles:
                own = cls.of(patches, count)
                row.append(own.labels + sum(map(len, vectors)))
                vectors.append(own.vectors)
        return cls(np.vstack(vectors), np.block(labels))

    @classmethod
    def of_regions(cls, vectors: Vectors) -> "Parts":
        """The stand-in for a frame that has none stored."""
        side, count = GRIDS[-1][0], len(vectors.regions)
        return cls(unit(vectors.regions), np.arange(count - side**2, count, dtype=np.uint8).reshape(side, side))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Each component is one of 16 levels between the least and the most that it is in this frame."""
        low, high = limits = np.stack([self.vectors.min(axis=0), self.vectors.max(axis=0)]).astype(np.float16)
        levels = (self.vectors - low) * (15 / np.maximum(high.astype(np.float32) - low, 1e-6))
        return {"levels": paired(levels.round()), "limits": limits, "labels": self.labels}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Parts":
        """From the store."""
        (low, high), levels = arrays["limits"].astype(np.float32), arrays["levels"]
        return cls(unit(low + unpaired(levels) * ((high - low) / 15)), arrays["labels"])
