"""A frame's network vectors: one global, and one for each region of a fixed grid."""

from dataclasses import dataclass

import numpy as np

from indexer.features.networks import PATCH_NETWORK
from indexer.features.networks.network import Network


def family(network: Network) -> str:
    """The family of features that holds a network's vectors of whole frames."""
    return f"{network.name}-1"


FAMILY = family(PATCH_NETWORK)
GRIDS = ((1, 1.0), (2, 0.6), (4, 0.35))  # regions along each side, and their share of that side

# (21, 4): x, y, width and height as fractions of the frame
REGIONS = np.array(
    [
        (x, y, share, share)
        for count, share in GRIDS
        for y in np.linspace(0, 1 - share, count)
        for x in np.linspace(0, 1 - share, count)
    ]
)


@dataclass(frozen=True)
class Vectors:
    """What the patch network makes of a frame, beside its parts."""

    whole: np.ndarray  # (384,) float32: the class token
    regions: np.ndarray  # (21, 384) float32: the mean patch token of each of REGIONS

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For the store."""
        return {"vectors": np.vstack([self.whole, self.regions]).astype(np.float16)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Vectors":
        """From the store."""
        vectors = arrays["vectors"].astype(np.float32)
        return cls(vectors[0], vectors[1:])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def pool_regions(patches: np.ndarray) -> np.ndarray:
    """(rows, columns, d) patch tokens → (21, d) region means. A patch counts by how much of it the region covers."""

    def cover(start: np.ndarray, length: np.ndarray, count: int) -> np.ndarray:
        edges = np.linspace(0, 1, count + 1).clip(start[:, None], (start + length)[:, None])
        return (np.diff(edges) / length[:, None]).astype(np.float32)

    (rows, columns, _), (x, y, width, height) = patches.shape, REGIONS.T
    weights = cover(y, height, rows)[:, :, None] * cover(x, width, columns)[:, None, :]
    return weights.reshape(len(REGIONS), -1) @ patches.reshape(rows * columns, -1)
