"""SIFT keypoints, after Lowe (2004).

OpenCV's detector always doubles an image first, so a large one must be shrunk for it and loses its detail. This one
spends the same work on real pixels, and enlarges only what is small. It is tested against OpenCV's.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.features.nibbles import paired, unpaired
from indexer.features.sift import descriptors, scale_space
from indexer.features.sift.scale_space import BLUR, RESPONSE, X, Y
from indexer.media.tiles import MAX_TILES, TILE_PIXELS

FAMILY = "sift-2"
LESSER_FAMILY = "sift-1"  # OpenCV's, at 768 pixels. They match these, and serve where a frame has no others
TILE_KEYPOINTS = 2000  # of an ordinary frame, or of each tile of a long or very large one
MAX_KEYPOINTS = MAX_TILES * TILE_KEYPOINTS
CAMERA_BLUR = 0.5  # in pixels, which any photograph is taken to have
ROOTS = np.sqrt(np.arange(256)).round().astype(np.uint8)

cv2.setNumThreads(1)  # see indexer.parallel


@dataclass(frozen=True)
class Keypoints:
    """The keypoints of an image of `width` × `height` pixels, whose top left corner is (0, 0)."""

    geometry: np.ndarray  # (n, 4) float32: x, y and diameter in pixels, orientation in radians clockwise
    descriptors: np.ndarray  # (n, 128) uint8
    width: int
    height: int

    def __len__(self) -> int:
        return len(self.geometry)

    def select(self, which: np.ndarray) -> "Keypoints":
        """Some of them, by their numbers or by a bool mask."""
        return Keypoints(self.geometry[which], self.descriptors[which], self.width, self.height)

    def with_negatives(self) -> "Keypoints":
        """Each followed by what the image's negative would give: turned half round, with its 4×4 cells in reverse."""
        both = self.select(np.arange(2 * len(self)) // 2)
        both.geometry[1::2, 3] += np.pi
        both.descriptors[1::2] = self.descriptors.reshape(-1, 16, 8)[:, ::-1].reshape(-1, 128)
        return both

    def within(self, x: float, y: float, width: float, height: float) -> "Keypoints":
        """Those centred in a box, as if the image were cut to it."""
        moved = self.geometry - np.array([x, y, 0, 0], np.float32)
        inside = ((moved[:, :2] >= 0) & (moved[:, :2] <= (width, height))).all(axis=1)
        return Keypoints(moved[inside], self.descriptors[inside], max(1, round(width)), max(1, round(height)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For the store. Half precision places a keypoint to half a pixel only below 2,048.

        Descriptors are compared by their square roots, so four bits of each root lose next to nothing.
        """
        size = np.array([self.width, self.height], np.int32)
        geometry = self.geometry.astype(np.float16 if size.max() <= 2048 else np.float32)
        return {"geometry": geometry, "roots": paired(ROOTS[self.descriptors]), "size": size}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Keypoints":
        """From the store. The lesser family has its descriptors whole."""
        described = unpaired(arrays["roots"]) ** 2 if "roots" in arrays else arrays["descriptors"]
        return cls(arrays["geometry"].astype(np.float32), described, *arrays["size"].tolist())


def detect(pixels: np.ndarray, inside: np.ndarray | None = None, tiles: int = 1) -> Keypoints:
    """The strongest keypoints of RGB `pixels`; given the bool mask `inside`, only those that are centred in it.

    An image that counts for several `tiles` gets that many times the keypoints, and the pixels to find them in.
    """
    grey, zoom = _enlarged(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), tiles * TILE_PIXELS)
    octaves = []
    for number, layers in enumerate(scale_space.octaves(grey, CAMERA_BLUR * zoom)):
        extrema = _distinct(scale_space.extrema(layers))
        circles = extrema[:, [X, Y, BLUR]] * np.float32(2**number / zoom)  # in the pixels of the image
        circles[:, :2] += 0.5
        circles[:, 2] *= 2
        kept = slice(None) if inside is None else inside[circles[:, 1].astype(int), circles[:, 0].astype(int)]
        octaves.append((layers, extrema[kept], circles[kept]))

    most = tiles * TILE_KEYPOINTS
    responses = np.concatenate([np.zeros(most, np.float32), *(extrema[:, RESPONSE] for _, extrema, _ in octaves)])
    weakest = np.partition(responses, -most)[-most]
    found = [(np.zeros((0, 4), np.float32), np.zeros((0, 128), np.uint8), np.zeros(0, np.float32))]
    for layers, extrema, circles in octaves:
        strong = np.flatnonzero(extrema[:, RESPONSE] >= weakest)
        owners, angles = descriptors.orientations(layers, extrema[strong])
        chosen = strong[owners]
        described = descriptors.describe(layers, extrema[chosen], angles)
        found.append((np.column_stack([circles[chosen], angles]), described, extrema[chosen, RESPONSE]))
    geometry, described, responses = map(np.concatenate, zip(*found, strict=True))
    keypoints = Keypoints(geometry, described, pixels.shape[1], pixels.shape[0])
    return keypoints.select(np.argsort(-responses, kind="stable")[:most])


def _distinct(extrema: np.ndarray) -> np.ndarray:
    """Two can move to the same place. They come back from the top down, the fastest order to read their pixels in."""
    places = extrema[:, Y] + 1j * extrema[:, X]
    return extrema[np.unique(places, return_index=True)[1]]


def _enlarged(grey: np.ndarray, budget: int) -> tuple[np.ndarray, float]:
    """The image as float32, enlarged up to twice as far as a `budget` of pixels allows, and that factor."""
    zoom = min(2, math.sqrt(budget / grey.size))
    if zoom < 1.05:  # so little would only blur it
        return grey.astype(np.float32), 1
    size = round(grey.shape[1] * zoom), round(grey.shape[0] * zoom)
    scaling = zoom * np.eye(2, 3)  # about the first pixel, so that doubling leaves every other one as it is
    return cv2.warpAffine(grey.astype(np.float32), scaling, size, borderMode=cv2.BORDER_REPLICATE), zoom


def root_sift(descriptors: np.ndarray) -> np.ndarray:
    """(n, 128) float32 unit vectors, between which Euclidean distance is the Hellinger distance of the histograms."""
    values = descriptors.astype(np.float32)
    values /= np.maximum(values.sum(axis=1, keepdims=True), 1)
    return np.sqrt(values, out=values)
