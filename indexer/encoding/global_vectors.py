"""How a network's vectors of whole frames spread over a collection, and how the index holds them."""

from dataclasses import dataclass

import numpy as np

from indexer.encoding.fields import Fields
from indexer.encoding.whitening import as_bytes
from indexer.features.vectors import unit

PRIOR_FRAMES = 4  # the mean counts as many zero vectors, so that the only frame of a collection is not the mean itself


def views_field(network: str) -> str:
    """The blob with a frame's vectors as they are stored. The field of the network's own name is for kNN."""
    return f"{network}-views"


@dataclass(frozen=True)
class GlobalSpace:
    """The mean and the principal axes of one network's vectors."""

    mean: np.ndarray  # (d,) float32
    axes: np.ndarray  # (d, d) float32, as columns
    variances: np.ndarray  # (d,) float32: along each axis, of the centred vectors, as multiples of their mean

    @classmethod
    def fit(cls, vectors: np.ndarray) -> "GlobalSpace":
        """From (n, d) unit vectors."""
        mean = vectors.sum(axis=0) / np.float32(len(vectors) + PRIOR_FRAMES)
        centred = unit(vectors - mean)
        variances, axes = np.linalg.eigh(centred.T @ centred)
        return cls(mean, axes, (variances / variances.mean()).clip(0))

    def centred(self, vectors: np.ndarray) -> np.ndarray:
        """Unit vectors, as directions from the mean."""
        return unit(vectors - self.mean)

    def whitened(self, direction: np.ndarray, ridge: float) -> np.ndarray:
        """A query's direction with less of what varies all over the collection. `ridge` is in mean variances."""
        return unit(self.axes @ (direction @ self.axes / (self.variances + ridge)))

    def fields(self, network: str, vectors: np.ndarray | None) -> Fields:
        """Of a frame with these (n, d) unit vectors, or with none."""
        if vectors is None:
            return {network: np.zeros((1, len(self.mean)), np.int8), views_field(network): b""}
        together = unit(self.centred(vectors).sum(axis=0, keepdims=True))
        return {network: as_bytes(together), views_field(network): vectors.astype("<f2").tobytes()}
