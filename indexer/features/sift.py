"""SIFT keypoints."""

from dataclasses import dataclass

import cv2
import numpy as np

FAMILY = "sift-1"
MAX_KEYPOINTS = 2000
CONTRAST = 0.03  # under OpenCV's 0.04, so that dull frames still have keypoints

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
        size = np.array([self.width, self.height], np.int32)
        return {"geometry": self.geometry.astype(np.float16), "descriptors": self.descriptors, "size": size}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Keypoints":
        return cls(arrays["geometry"].astype(np.float32), arrays["descriptors"], *arrays["size"].tolist())


def detect(pixels: np.ndarray, inside: np.ndarray | None = None) -> Keypoints:
    """The strongest keypoints of RGB `pixels`; given the bool mask `inside`, only those that are centred in it."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    # OpenCV cuts to the strongest before it applies a mask, so with a mask the cut is made here.
    sift = cv2.SIFT.create(MAX_KEYPOINTS if inside is None else 0, 3, CONTRAST, 10, 1.6, cv2.CV_8U, True)
    found, descriptors = sift.detectAndCompute(grey, None if inside is None else inside.astype(np.uint8))
    table = np.array([(*point.pt, point.size, point.angle, point.response) for point in found], np.float32)
    table = table.reshape(-1, 5)
    geometry = np.column_stack([table[:, :2] + 0.5, table[:, 2], np.radians(table[:, 3])])
    keypoints = Keypoints(geometry, descriptors if found else np.zeros((0, 128), np.uint8), *grey.shape[::-1])
    return keypoints.select(np.argsort(-table[:, 4], kind="stable")[:MAX_KEYPOINTS])


def root_sift(descriptors: np.ndarray) -> np.ndarray:
    """(n, 128) float32 unit vectors, between which Euclidean distance is the Hellinger distance of the histograms."""
    values = descriptors.astype(np.float32)
    values /= np.maximum(values.sum(axis=1, keepdims=True), 1)
    return np.sqrt(values, out=values)
