"""What is learnt of a sought object before any footage is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexer.features.networks.network import PATCHES
from indexer.features.vectors import unit
from indexer.media.picture import Picture
from search_api.appearances.background import Backdrops, Background
from search_api.appearances.boxes import centre, centred, coincide, scaled, side
from search_api.appearances.detector import Detector, Sighting
from search_api.appearances.identity import TWIN, Portrait
from search_api.appearances.shown import STAGED_SIDES, Shown
from search_api.appearances.views import View, everything, look, look_closely
from search_api.values.regions import Box

BACKGROUND_WEIGHT = 300.0  # how many patches the background counts for
SCREENING_WEIGHT = 1500.0  # and where most of what is seen is not the object; it lets a third as many false shots pass
SAME_SETTING = 0.45, 0.75  # cosines of whole pictures: other places stay under the first
FAINT = 0.35  # the least heat that may be the object
MOST_TWINS = 8  # hot places in an example's picture that are compared with it
REFRAMINGS, WELL_FRAMED = 3, 0.4  # the most looks at one guess, and the overlap with its result that ends them


class Setting(NamedTuple):
    """The picture in which an example was taken."""

    whole: np.ndarray  # its unit vector
    bounds: Box
    box: Box  # the object's


@dataclass(frozen=True)
class Target:
    """The detectors of an object, and what a thing that they find is compared with."""

    close: Detector  # for a view of the object with its surroundings
    wide: Detector  # for a view of a whole frame
    screen: np.ndarray  # the weights of a detector for the stored parts of keyframes
    portraits: Sequence[Portrait]
    settings: Sequence[Setting]  # of the examples that have surroundings

    def likeness(self, portrait: Portrait) -> float:
        """How like the nearest example a thing is."""
        return max(example.likeness(portrait) for example in self.portraits)

    def familiarity(self, whole: np.ndarray) -> float:
        """From 0 to 1: how surely a frame with this vector shows the place in which an example was taken."""
        cosine = max((setting.whole @ unit(whole) for setting in self.settings), default=0)
        return float(np.interp(cosine, SAME_SETTING, (0, 1)))

    def haunts(self, view: View) -> list[Box]:
        """Where the object was in examples whose setting a whole frame shows, since it may be there again."""
        found = []
        for setting in self.settings:
            if setting.whole @ view.whole >= np.mean(SAME_SETTING):
                x, y = centre(setting.box)
                across, down = view.window.width / setting.bounds.width, view.window.height / setting.bounds.height
                found.append(centred(x * across, y * down, setting.box.width * down, setting.box.height * down))
        return found

    def examine(self, picture: Picture, guess: Box, taken: Sequence[Box] = ()) -> tuple[View, Sighting]:
        """The hottest thing around a guess, other than those taken. One that is badly framed is looked at again."""
        for _ in range(REFRAMINGS):
            view = look_closely(picture, guess)
            heat = self.close.heat(view)
            free = (peak for peak in heat.peaks(FAINT) if not any(coincide(peak.box, box) for box in taken))
            sighting = next(free, None) or Sighting(guess, 0.0)
            if sighting.box.overlap(guess) >= WELL_FRAMED:
                break
            guess = sighting.box
        return view, sighting


@dataclass(frozen=True)
class Study:
    """What the examples alone teach. This is the costly half of learning an object, and no collection outdates it."""

    close: Detector
    wide: Detector
    patches: np.ndarray  # (n, d) unit vectors of the object
    portraits: Sequence[Portrait]
    settings: Sequence[Setting]

    @classmethod
    def of(cls, examples: Sequence[Shown], backdrops: Backdrops) -> "Study":
        """Look at pictures of an object. One without surroundings is staged on the `backdrops`."""
        lessons = [_Lessons.of(shown, backdrops) for shown in examples]
        close = [lesson for own in lessons for lesson in own.close]
        near, far = [Detector.of(*lesson) for lesson in close], [Detector.of(*own.whole) for own in lessons]
        placed = [(shown, own) for shown, own in zip(examples, lessons, strict=True) if shown.has_surroundings]
        return cls(
            close=Detector.mean(near),
            wide=Detector.mean(near + far),
            patches=np.vstack([lesson.view.patches[lesson.cover >= 0.5 * lesson.cover.max()] for lesson in close]),
            portraits=[own.portrait for own in lessons],
            settings=[Setting(own.whole.view.whole, everything(shown.picture), shown.box) for shown, own in placed],
        )

    def against(self, background: Background) -> Target:
        """Learn also what the object is not."""
        others = background.without(self.patches)
        return Target(
            close=self.close + others * BACKGROUND_WEIGHT,
            wide=self.wide + others * BACKGROUND_WEIGHT,
            screen=(self.wide + others * SCREENING_WEIGHT).colour_blind().weights,
            portraits=self.portraits,
            settings=self.settings,
        )


class _Lesson(NamedTuple):
    view: View
    cover: np.ndarray  # the share of each patch that is object
    known: np.ndarray | None = None  # the patches that teach


class _Lessons(NamedTuple):
    """What one example teaches."""

    close: list[_Lesson]
    whole: _Lesson
    portrait: Portrait

    @classmethod
    def of(cls, shown: Shown, backdrops: Backdrops) -> "_Lessons":
        view, portrait = look(shown.picture, everything(shown.picture), PATCHES), Portrait.of(shown.picture, shown.box)
        if not shown.has_surroundings:
            whole = _Lesson(view, shown.cover(view))
            stages = zip(backdrops, STAGED_SIDES, strict=True)
            return cls([whole, *(_staged_lesson(shown, backdrop, size) for backdrop, size in stages)], whole, portrait)
        twins = _twins(shown, view, portrait)
        x, y = centre(shown.box)
        step = side(shown.box) / 6
        distant = centred(x - step, y + step, 1.5 * shown.box.width, 1.5 * shown.box.height)
        mirrored, mirrored_twins = shown.mirrored(), [Shown(shown.picture, twin).mirrored().box for twin in twins]
        close = [
            _lesson(shown, look_closely(shown.picture, shown.box), twins),
            _lesson(shown, look_closely(shown.picture, distant), twins),
            _lesson(mirrored, look_closely(mirrored.picture, mirrored.box), mirrored_twins),
        ]
        return cls(close, _lesson(shown, view, twins), portrait)


def _lesson(shown: Shown, view: View, twins: Sequence[Box]) -> _Lesson:
    return _Lesson(view, shown.cover(view), view.clear_of(twins))


def _staged_lesson(shown: Shown, backdrop: np.ndarray, size: int) -> _Lesson:
    staged = shown.staged(backdrop, size)
    return _lesson(staged, look_closely(staged.picture, scaled(staged.box, STAGED_SIDES[0] / size)), [])


def _twins(shown: Shown, view: View, portrait: Portrait) -> list[Box]:
    """Other instances of the object in an example's own picture, which must not be learnt as its surroundings."""
    peaks = Detector.of(view, shown.cover(view)).heat(view).peaks(FAINT)
    others = [peak.box for peak in peaks if not coincide(peak.box, shown.box)][:MOST_TWINS]
    return [box for box in others if portrait.likeness(Portrait.of(shown.picture, box)) >= TWIN]
