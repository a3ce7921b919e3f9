"""A detector for one object: ridge regression from a patch to the share of it that the object covers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.linalg import cho_factor, cho_solve

from search_api.appearances.boxes import centre
from search_api.appearances.views import COLOURS, View
from search_api.values.regions import Box

PENALTY = 1.0  # of the ridge; 0.3 and 3 give the same boxes
COLOUR_WEIGHT = 0.45  # of a patch's histogram beside its unit vector; at 0.8 a box shrinks to a bright jacket
ENLARGEMENT = 4  # of a heat map, so that a box need not end where a patch does
EDGE = 0.6  # the object is the connected area that is at least this share as hot as its peak, or as 1


def described(patches: np.ndarray, colours: np.ndarray | None) -> np.ndarray:
    """(n, d + COLOURS + 1): what the regression sees of each patch. Stored parts have no colours."""
    vectors = patches.reshape(-1, patches.shape[-1])
    tints = np.zeros((len(vectors), COLOURS)) if colours is None else COLOUR_WEIGHT * colours.reshape(-1, COLOURS)
    return np.hstack([vectors, tints, np.ones((len(vectors), 1))], dtype=np.float32)


@dataclass(frozen=True)
class Detector:
    """The normal equations of the regression. They add up, so learning more takes no more memory."""

    gram: np.ndarray  # (k, k)
    moment: np.ndarray  # (k,)

    @classmethod
    def fit(cls, features: np.ndarray, cover: np.ndarray, weights: np.ndarray) -> "Detector":
        """From (n, k) described patches, with the share of each that is object, and how much each counts."""
        weighted = features * np.sqrt(weights, dtype=np.float32)[:, None]
        return cls(weighted.T @ weighted, features.T @ (weights * cover).astype(np.float32))

    @classmethod
    def of(cls, view: View, cover: np.ndarray, known: np.ndarray | None = None) -> "Detector":
        """From a view, whose object and surroundings count about alike. Only patches that are `known` teach."""
        cover, features = cover.ravel(), described(view.patches, view.colours)
        weights = 1 + cover * math.sqrt((1 - cover).sum() / max(cover.sum(), 0.1))
        return cls.fit(features, cover, weights if known is None else weights * known.ravel())

    @classmethod
    def mean(cls, detectors: Sequence["Detector"]) -> "Detector":
        """One in which all count alike."""
        return sum(detectors[1:], detectors[0]) * (1 / len(detectors))

    def __add__(self, other: "Detector") -> "Detector":
        return Detector(self.gram + other.gram, self.moment + other.moment)

    def __mul__(self, weight: float) -> "Detector":
        return Detector(self.gram * np.float32(weight), self.moment * np.float32(weight))

    def colour_blind(self) -> "Detector":
        """What the same patches teach without their colours."""
        is_seen = np.ones(len(self.moment), np.float32)
        is_seen[-COLOURS - 1 : -1] = 0
        return Detector(self.gram * np.outer(is_seen, is_seen), self.moment * is_seen)

    @cached_property
    def weights(self) -> np.ndarray:
        """(k,): the solution."""
        penalised = self.gram + PENALTY * np.eye(len(self.gram), dtype=np.float32)
        return cho_solve(cho_factor(penalised, check_finite=False), self.moment, check_finite=False)

    def heat(self, view: View) -> "Heat":
        """Where in a view the object seems to be."""
        values = described(view.patches, view.colours) @ self.weights
        return Heat(view.window, values.reshape(view.patches.shape[:2]))


@dataclass(frozen=True)
class Sighting:
    """A place where a detector responds."""

    box: Box
    strength: float  # the heat at its peak: about 1 on the example, and 0 on its surroundings


@dataclass(frozen=True)
class Heat:
    """A detector's response over a window."""

    window: Box
    values: np.ndarray  # (rows, columns) float32

    @cached_property
    def _fine(self) -> np.ndarray:
        return cv2.resize(self.values, None, fx=ENLARGEMENT, fy=ENLARGEMENT, interpolation=cv2.INTER_CUBIC)

    @cached_property
    def _xs(self) -> np.ndarray:
        return self.window.x + (np.arange(self._fine.shape[1]) + 0.5) * self.window.width / self._fine.shape[1]

    @cached_property
    def _ys(self) -> np.ndarray:
        return self.window.y + (np.arange(self._fine.shape[0]) + 0.5) * self.window.height / self._fine.shape[0]

    def within(self, box: Box) -> float:
        """The highest heat in a box, or at the nearest place to it."""
        return float(self._fine[_nearest(self._ys, box.y, box.height), _nearest(self._xs, box.x, box.width)].max())

    def hottest(self) -> Sighting:
        """The area around the highest peak."""
        return self._around(int(self._fine.argmax()))[0]

    def near(self, expected: Box) -> Sighting:
        """The hot area that best fits where the object was expected."""
        x, y = centre(expected)
        distances = ((self._ys[:, None] - y) / expected.height) ** 2 + ((self._xs - x) / expected.width) ** 2
        return self._around(int((self._fine * np.exp(-distances / 2)).argmax()))[0]

    def peaks(self, least: float) -> list[Sighting]:
        """Every separate area that is at least this hot, the hottest first."""
        summits = (self._fine >= least) & (self._fine == cv2.dilate(self._fine, np.ones((3, 3))))
        found, taken = [], np.zeros(self._fine.shape, bool)
        for summit in sorted(np.flatnonzero(summits).tolist(), key=lambda at: -self._fine.flat[at]):
            if not taken.flat[summit]:
                sighting, area = self._around(summit)
                if not (area & taken).any():  # else it is a shoulder of a higher peak
                    found.append(sighting)
                    taken |= area
        return found

    def _around(self, peak: int) -> tuple[Sighting, np.ndarray]:
        strength = float(self._fine.flat[peak])
        hot = self._fine >= min(strength, EDGE * min(strength, 1))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(hot.astype(np.uint8))
        x, y, width, height = stats[int(labels.flat[peak]), :4].tolist()
        across, down = self.window.width / hot.shape[1], self.window.height / hot.shape[0]
        box = Box(self.window.x + x * across, self.window.y + y * down, width * across, height * down)
        return Sighting(box, strength), labels == labels.flat[peak]


def _nearest(places: np.ndarray, start: float, length: float) -> slice:
    """Those of the ascending places that lie in a range, and at least one."""
    first, last = np.searchsorted(places, (start, start + length)).tolist()
    first = min(first, len(places) - 1)
    return slice(first, max(last, first + 1))
