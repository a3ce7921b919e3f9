"""Following one thing from frame to frame, forwards or backwards, until it is gone."""

import math

import numpy as np

from search_api.appearances.boxes import as_state, from_state, scaled, share_inside, side
from search_api.appearances.detector import Detector, Sighting
from search_api.appearances.motion import Moment, flow
from search_api.appearances.trail import Step, Trail
from search_api.appearances.views import View, everything, look_closely

# Seconds until the next look, by the overlap of a sighting with the box that the flow brought: a surprise hurries it.
OVERLAPS, WAITS = (0.4, 0.6, 0.8), (0.11, 0.23, 0.47)
HURRIED = WAITS[1]
STRIDE = 1.0  # sides that a box may be carried without a look
PRESENT = 0.5  # the strength of a sighting that keeps a pursuit going
LEAVING = 0.6  # and its share of the usual, after one at the edge: what stays there of a thing may be only its ground
PATIENCE = 1.0  # seconds for which a thing may go unseen
IN_VIEW = 0.35  # with less of its box in the picture, a thing has left
CORRECTION = np.array([1.0, 1.0, 0.5, 0.5])  # how far a box moves to a sighting: sizes are the noisier
MOST_GROWTH = 0.7  # of the logarithm of a side at one look


class Pursuit:
    """Optical flow carries the box, and a close look corrects it a few times a second."""

    def __init__(self, trail: Trail, moment: Moment, taught: Detector, backwards: bool = False) -> None:
        """From the trail's step in `moment`, which is its only one. `taught` is the detector of the examples alone."""
        self.trail, self.box, self.is_over = trail, trail.steps[0].box, False
        self._taught, self._backwards, self._moment = taught, backwards, moment
        self.portrayed = self._looked = self._seen = moment.time
        self._wait, self._velocity, self._carried = HURRIED, np.zeros(4), 0.0
        self._size = side(self.box)  # when it was last wholly in view
        self._least = PRESENT  # strength of the next sighting
        self._unconfirmed: list[tuple[Moment, Step]] = []  # since the thing was last seen

    def advance(self, moment: Moment, detector: Detector) -> tuple[View, Sighting] | None:
        """Go on to the next frame. If that is looked at and shows the thing, this is what was seen."""
        motion = flow(self._moment, moment, self.box)
        self._velocity = self._velocity * (0.5, 0.5, 0, 0) if motion is None else motion
        self.box, self._moment = from_state(as_state(self.box) + self._velocity), moment
        if share_inside(self.box, everything(moment.picture)) < IN_VIEW:
            self.stop(detector)
            return None
        step = Step.at(moment, self.box, motion)
        self._unconfirmed.append((moment, step))
        self._carried += math.hypot(*self._velocity[:2]) / self._size
        is_doubtful = motion is None or self._carried > STRIDE
        if abs(moment.time - self._looked) < (WAITS[0] if is_doubtful else self._wait):
            return None
        self._looked, self._carried = moment.time, 0.0
        view, sighting = self._look(moment, step, detector)
        if sighting.strength < self._least:
            self._wait = HURRIED
            if abs(moment.time - self._seen) >= PATIENCE:
                self.stop(detector)
            return None
        self._wait = float(np.interp(sighting.box.overlap(self.box), OVERLAPS, WAITS))
        change = (as_state(sighting.box) - as_state(self.box)) * CORRECTION
        change[2:] = change[2:].clip(-MOST_GROWTH, MOST_GROWTH)
        self.box = step.box = from_state(as_state(self.box) + change)
        step.at_edge = moment.cuts(sighting.box)
        if not step.at_edge:
            self._size = side(self.box)
        step.sighting, self._seen = sighting, moment.time
        self._confirm(len(self._unconfirmed))
        self._least = max(PRESENT, LEAVING * self.trail.strength) if step.at_edge else PRESENT
        return view, sighting

    def stop(self, detector: Detector) -> None:
        """End the trail at the last frame that shows the thing, which is found by bisection."""
        shown, gone = 0, len(self._unconfirmed) + 1
        while gone - shown > 1:
            middle = (shown + gone) // 2
            moment, step = self._unconfirmed[middle - 1]
            _, sighting = self._look(moment, step, detector)
            if sighting.strength >= self._least and sighting.box.overlap(step.box) > 0:
                shown, step.sighting = middle, sighting
            else:
                gone = middle
        self._confirm(shown)
        self.is_over = True

    def _look(self, moment: Moment, step: Step, detector: Detector) -> tuple[View, Sighting]:
        """A thing that is half out of the picture is still looked at from its usual distance."""
        view = look_closely(moment.picture, scaled(step.box, min(2, max(1, self._size / side(step.box)))))
        sighting = detector.heat(view).near(step.box)
        step.fit = self._taught.heat(view).within(sighting.box)
        return view, sighting

    def _confirm(self, count: int) -> None:
        steps = [step for _, step in self._unconfirmed[:count]]
        self._unconfirmed.clear()
        if not self._backwards:
            self.trail.steps += steps
            return
        for step in steps:  # a step holds the motion that leads to it from the earlier one
            self.trail.steps[0].motion = None if step.motion is None else -step.motion
            step.motion = None
            self.trail.steps.insert(0, step)
