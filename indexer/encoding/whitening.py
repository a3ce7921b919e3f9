"""PCA whitening of network vectors, and their form as bytes."""

from dataclasses import dataclass

import numpy as np

from indexer.features.vectors import unit

DIMENSIONS = 256
POWER = 0.4  # short of full whitening (0.5), which blows up the noise in the weak directions
MIN_FRAMES = 64  # fewer frames would whiten away exactly what tells them apart
BYTE_SCALE = 256  # no component of these unit vectors comes near 0.5


@dataclass(frozen=True)
class Whitening:
    """Turns a network's vectors into unit vectors in which no direction dominates."""

    mean: np.ndarray  # (d,) float32
    projection: np.ndarray  # (d, e) float32

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return unit((unit(vectors) - self.mean) @ self.projection)


def fit_whitening(vectors: np.ndarray) -> Whitening:
    """From (frames, vectors a frame, d). Too few frames get the identity."""
    frames, _, width = vectors.shape
    if frames < MIN_FRAMES:
        return Whitening(np.zeros(width, np.float32), np.eye(width, dtype=np.float32))
    flat = unit(vectors.reshape(-1, width))
    variances, axes = np.linalg.eigh(np.cov(flat, rowvar=False))
    variances, axes = variances[: -DIMENSIONS - 1 : -1], axes[:, : -DIMENSIONS - 1 : -1]
    floor = 1e-5  # a still camera's frames span few directions; varied photographs have ten times this in the last one
    return Whitening(flat.mean(axis=0), (axes / np.maximum(variances, floor) ** POWER).astype(np.float32))


def evened(whitening: Whitening) -> Whitening:
    """Turned at random into DIMENSIONS components that all spread alike, so that a few levels suit each."""
    width = whitening.projection.shape[1]
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((width, DIMENSIONS)))[0]
    return Whitening(whitening.mean, (whitening.projection @ rotation).astype(np.float32))


def as_bytes(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors as int8, whose inner product is the cosine times BYTE_SCALE²."""
    return (vectors * BYTE_SCALE).round().clip(-127, 127).astype(np.int8)
