"""How a box moves from one frame to the next: median flow (Kalal, Mikolajczyk and Matas, 2010)."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from indexer.media.picture import Picture
from search_api.appearances.boxes import clipped, scaled, share_inside, side
from search_api.appearances.views import View, everything, look
from search_api.values.regions import Box

GRID = 6  # points along each side of the box
CORE = 0.7  # the middle of the box in which they lie, as its corners are mostly background
OBJECT_SIDE = 80  # pixels; frames are halved until the object is smaller than this
WINDOW, LEVELS = (11, 11), 4  # of the Lucas–Kanade pyramid
RETURN = 1.5  # pixels by which a point that is followed there and back may miss its start
LEAST_POINTS = 7
GLANCE, CHANGE = (96, 54), 10  # a frame has changed when a cell of this grid has moved by this many levels


@dataclass(frozen=True)
class Moment:
    """A frame of the footage. What one topic works out about it is kept for the others."""

    time: float
    until: float  # when the next frame comes
    picture: Picture
    _halvings: list[np.ndarray] = field(default_factory=list)
    _views: dict[int, View] = field(default_factory=dict)

    def grey(self, halvings: int) -> np.ndarray:
        """Without colour, and halved in size so many times."""
        if not self._halvings:
            self._halvings.append(cv2.cvtColor(self.picture.pixels, cv2.COLOR_RGB2GRAY))
        while len(self._halvings) <= halvings:
            self._halvings.append(cv2.pyrDown(self._halvings[-1]))
        return self._halvings[halvings]

    def view(self, patches: int) -> View:
        """Of the whole frame."""
        if patches not in self._views:
            self._views[patches] = look(self.picture, everything(self.picture), patches)
        return self._views[patches]

    @cached_property
    def glance(self) -> np.ndarray:
        """So small that noise has averaged out."""
        return cv2.resize(self.picture.pixels, GLANCE, interpolation=cv2.INTER_AREA).astype(np.int16)

    def cuts(self, box: Box) -> bool:
        """Whether a box touches the frame's edge."""
        return share_inside(scaled(box, 1.1), everything(self.picture)) < 0.99

    def differs(self, glance: np.ndarray) -> bool:
        """Whether anything has changed since another frame's glance."""
        return bool(np.abs(self.glance - glance).max() > CHANGE)


def flow(before: Moment, after: Moment, box: Box) -> np.ndarray | None:
    """What to add to the state of a box in `before`, or None if too little of it can be followed."""
    scale = before.picture.pixels.shape[1] / before.picture.width
    halvings = max(0, math.ceil(math.log2(side(box) * scale / OBJECT_SIDE)))
    scale /= 2**halvings
    for area in (scaled(box, CORE), scaled(box, 1.05)):  # a plain thing has only its outline
        seen = clipped(area, everything(before.picture))
        steps = (np.arange(GRID) + 0.5) / GRID
        grid = np.stack(np.meshgrid(seen.x + steps * seen.width, seen.y + steps * seen.height), axis=-1)
        starts, ends = _followed(before.grey(halvings), after.grey(halvings), grid.reshape(-1, 2) * scale)
        if len(starts) >= LEAST_POINTS:
            growth = _growth(starts, ends)
            return np.array([*np.median(ends - starts, axis=0) / scale, growth, growth])
    return None


def _followed(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those points that come back when they are followed there and back, and where they went."""
    starts = points.astype(np.float32)
    ends, there, _ = cv2.calcOpticalFlowPyrLK(before, after, starts, starts.copy(), winSize=WINDOW, maxLevel=LEVELS)
    returns, back, _ = cv2.calcOpticalFlowPyrLK(after, before, ends, ends.copy(), winSize=WINDOW, maxLevel=LEVELS)
    good = np.logical_and(there, back).ravel() & (np.linalg.norm(returns - starts, axis=1) < RETURN)
    return starts[good], ends[good]


def _growth(starts: np.ndarray, ends: np.ndarray) -> float:
    """The logarithm of the median ratio of the distances between points."""
    first, second = np.triu_indices(len(starts), 1)
    old, new = (np.linalg.norm(points[first] - points[second], axis=1) + 0.1 for points in (starts, ends))
    return float(np.median(np.log(new / old)))
