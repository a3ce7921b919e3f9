"""What following has taught of how an object, and all around it, looks in one shot."""

from collections.abc import Sequence
from dataclasses import dataclass

from search_api.appearances.detector import Detector, Sighting
from search_api.appearances.target import Target
from search_api.appearances.views import View
from search_api.values.regions import Box

MEMORY = 15  # views, over which what is learnt fades
LEARNABLE = 0.7  # a sighting with less than this share of the usual strength is of something half hidden
CORE = 0.85  # patches with this share of the peak's heat are wholly object
WARM = 0.35  # a patch just outside the box with this share may be object too, so it teaches nothing


@dataclass(frozen=True)
class _Memory:
    """A running mean of what views have taught."""

    detector: Detector | None = None
    count: int = 0

    @property
    def rate(self) -> float:
        return 1 / min(self.count + 1, MEMORY)

    def after(self, lesson: Detector) -> "_Memory":
        mean = self.detector * (1 - self.rate) + lesson * self.rate if self.detector else lesson
        return _Memory(mean, self.count + 1)

    def added_to(self, detector: Detector) -> Detector:
        return detector + self.detector if self.detector else detector


class Experience:
    """The target's detectors with what was learnt since. The examples always keep their say."""

    def __init__(self, target: Target) -> None:
        self.close, self.usual_strength = target.close, 0.0
        self._target, self._near, self._far = target, _Memory(), _Memory()

    @property
    def wide(self) -> Detector:
        """For a view of a whole frame."""
        return self._far.added_to(self._near.added_to(self._target.wide))

    def learn_close(self, view: View, sighting: Sighting, twins: Sequence[Box]) -> None:
        """From a close view of the object. `twins` are its other instances."""
        if sighting.strength >= LEARNABLE * self.usual_strength:
            self.usual_strength += self._near.rate * (sighting.strength - self.usual_strength)
            self._near = self._near.after(_lesson(view, sighting.box, self._target.close, twins))
            self.close = self._near.added_to(self._target.close)

    def learn_wide(self, view: View, box: Box, twins: Sequence[Box]) -> None:
        """From a view of a whole frame."""
        self._far = self._far.after(_lesson(view, box, self._target.wide, twins))


def _lesson(view: View, box: Box, taught: Detector, twins: Sequence[Box]) -> Detector:
    """In and around the box, the examples' detector says what is object.

    Were the box itself learnt, its errors would add up: background inside it would grow hot and spread it, and a limb
    outside it would grow cold and shrink it.
    """
    heat = taught.heat(view)
    shares = (heat.values / max(0.3, CORE * heat.within(box))).clip(0, 1)
    cover = view.cover(box)
    is_doubtful = (cover < 0.5) & (shares > WARM) & ~view.clear_of([box], 1.6)
    return Detector.of(view, cover * shares, view.clear_of(twins) & ~is_doubtful)
