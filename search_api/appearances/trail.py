"""A trail: all that was measured while one thing was followed, and the track that fits it best."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import attrgetter
from statistics import fmean

import numpy as np
from scipy.linalg import solveh_banded

from search_api.appearances.appearance import TrackPoint
from search_api.appearances.boxes import as_state, clipped, from_state, side
from search_api.appearances.detector import Sighting
from search_api.appearances.motion import Moment
from search_api.values.regions import Box

# How much more a second of optical flow is believed than one sighting, for the box's middle and for its size
STIFFNESS = np.array([0.02, 0.02, 0.25, 0.25])
GUESSED = 0.1  # what remains of that where the flow failed
TOLERANCE = 0.04  # a point is left out of a track if the line between its neighbours misses it by this share of a side
DOUBT = 0.25  # what a trail of one sighting loses in merit
RECENT = 4  # sightings
BEST_PORTRAITS = 3  # whose mean likeness is a trail's; the best alone would favour long trails


@dataclass(slots=True)
class Step:
    """One frame of a trail."""

    time: float
    until: float  # when the next frame comes
    box: Box  # as far as was known then
    motion: np.ndarray | None = None  # by optical flow, of the box's state since the step before
    sighting: Sighting | None = None  # if the frame was looked at, and the thing was there
    at_edge: bool = False  # the box touches the edge of the picture
    fit: float = 0.0  # the heat there by the examples alone, which nothing learnt since can have misled

    @classmethod
    def at(cls, moment: Moment, box: Box, motion: np.ndarray | None = None) -> "Step":
        """Before any look."""
        return cls(moment.time, moment.until, box, motion, at_edge=moment.cuts(box))


@dataclass(eq=False)
class Trail:
    """Steps in order of time, with how like the object the thing was found to be."""

    steps: list[Step]
    likenesses: list[float] = field(default_factory=list)  # of its portraits to the examples
    twin: float = 0.0  # its highest likeness to a leader that was followed at the same time

    @property
    def start(self) -> float:
        """When the thing is first there."""
        return self.steps[0].time

    @property
    def end(self) -> float:
        """When it is gone."""
        return self.steps[-1].until

    @property
    def likeness(self) -> float:
        """To the examples, where it is seen best."""
        return float(np.mean(sorted(self.likenesses)[-BEST_PORTRAITS:]))

    @property
    def strength(self) -> float:
        """The median of its sightings."""
        return float(np.median([step.sighting.strength for step in self.steps if step.sighting]))

    @property
    def fit(self) -> float:
        """The median of its sightings."""
        return float(np.median([step.fit for step in self.steps if step.sighting]))

    @property
    def best_fit(self) -> float:
        """The upper quartile of its sightings."""
        return float(np.quantile([step.fit for step in self.steps if step.sighting], 0.75))

    @property
    def recent_fit(self) -> float:
        """The mean of its last few sightings."""
        return fmean(islice((step.fit for step in reversed(self.steps) if step.sighting), RECENT))

    @property
    def recent_strength(self) -> float:
        """The mean of its last few sightings."""
        return fmean(islice((step.sighting.strength for step in reversed(self.steps) if step.sighting), RECENT))

    @property
    def merit(self) -> float:
        """By which the trails of a shot are put in order. A short one has had little chance to show its faults."""
        sightings = sum(step.sighting is not None for step in self.steps)
        return (self.strength + self.fit) / 2 - DOUBT / sightings**0.5

    @property
    def best_time(self) -> float:
        """When the thing looks most like the examples."""
        return max((step for step in self.steps if step.sighting), key=lambda step: step.fit).time

    def shared_with(self, other: "Trail") -> float:
        """The seconds for which both last."""
        return max(0.0, min(self.end, other.end) - max(self.start, other.start))

    def between(self, start: float, end: float) -> "Trail | None":
        """The part from one time until another, if the thing was sighted in it."""
        steps = [step for step in self.steps if start <= step.time < end]
        return replace(self, steps=steps) if any(step.sighting for step in steps) else None

    def outside(self, other: "Trail") -> "Trail | None":
        """The longer of the parts before and after another trail."""
        parts = filter(None, [self.between(self.start, other.start), self.between(other.end, self.end)])
        return max(parts, key=lambda part: part.end - part.start, default=None)

    def followed_by(self, later: "Trail") -> "Trail":
        """Both as one."""
        steps = [*self.steps, replace(later.steps[0], motion=None), *later.steps[1:]]
        return replace(self, steps=steps, likenesses=self.likenesses + later.likenesses)

    def step_at(self, time: float) -> Step | None:
        """The step that is on screen at a time, if the trail lasts over it."""
        if not self.start <= time < self.end:
            return None
        return self.steps[bisect_right(self.steps, time, key=attrgetter("time")) - 1]

    def track(self, bounds: Box) -> tuple[TrackPoint, ...]:
        """As few points as describe the smoothed boxes, cut to the picture."""
        times = np.array([step.time for step in self.steps])
        boxes = np.array([clipped(from_state(state), bounds) for state in self._smoothed(times)])
        return tuple(TrackPoint(float(times[at]), Box(*boxes[at].round(1).tolist())) for at in _corners(times, boxes))

    def _smoothed(self, times: np.ndarray) -> np.ndarray:
        """(steps, 4) states, by least squares: near the sightings, and moving as the flow does."""
        sighted = np.array([step.sighting is not None for step in self.steps], float) + 1e-6
        measured = np.array([as_state(step.sighting.box if step.sighting else step.box) for step in self.steps])
        if len(times) == 1:
            return measured
        motions = np.array([np.zeros(4) if step.motion is None else step.motion for step in self.steps[1:]])
        belief = np.array([GUESSED if step.motion is None else 1.0 for step in self.steps[1:]]) / np.diff(times)
        states = np.empty_like(measured)
        for axis, stiffness in enumerate(STIFFNESS):
            springs = np.pad(stiffness * belief, 1)
            pulls = springs * np.pad(motions[:, axis], 1)
            bands = np.stack([-springs[:-1], sighted + springs[:-1] + springs[1:]])
            states[:, axis] = solveh_banded(bands, sighted * measured[:, axis] - np.diff(pulls))
        return states


def _corners(times: np.ndarray, boxes: np.ndarray) -> list[int]:
    """The places of the points that a track needs, by Ramer, Douglas and Peucker's method."""
    allowed = TOLERANCE * np.array([max(1.0, side(Box(*box))) for box in boxes])
    kept, spans = {0, len(times) - 1}, [(0, len(times) - 1)]
    while spans:
        first, last = spans.pop()
        if last - first > 1:
            shares = (times[first:last] - times[first]) / (times[last] - times[first])
            line = boxes[first] + shares[:, None] * (boxes[last] - boxes[first])
            misses = np.abs(line - boxes[first:last]).max(axis=1) / allowed[first:last]
            if misses.max() > 1:
                worst = first + int(misses.argmax())
                kept.add(worst)
                spans += [(first, worst), (worst, last)]
    return sorted(kept)
