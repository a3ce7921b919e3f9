"""One topic in one shot: search the frames for the object, and follow what is found.

Several things may be followed at once. The leader is the one that is taken for the object, and only it is learnt from.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from search_api.appearances.boxes import coincide, scaled, side
from search_api.appearances.detector import Detector, Sighting
from search_api.appearances.experience import Experience
from search_api.appearances.identity import TWIN, Portrait
from search_api.appearances.motion import Moment
from search_api.appearances.pursuit import Pursuit
from search_api.appearances.screening import REACH, Stretch
from search_api.appearances.target import Target
from search_api.appearances.trail import Step, Trail
from search_api.appearances.views import View, everything
from search_api.values.regions import Box

SEARCH_PATCHES = (200, 300, 450, 700)  # of a whole frame: the fewest that make the object `PATCHES_ACROSS` wide
PATCHES_ACROSS = 2.5
SEARCH_RATE = 700  # patches a second that are spent on searching while there is no leader
WHILE_FOLLOWING = 3  # times less is spent while there is one
PROMISING = 0.3  # the heat in a whole frame that earns a close look
FRUITLESS = 2  # close looks that find nothing, after which a search ends
CONVINCING = 0.58  # the strength of a close sighting that starts a trail
PORTRAIT_INTERVAL = 0.9  # seconds

# Differences in fit. Two looks at one thing differ by about the first.
TAKEOVER = 0.06  # by which a rival must beat the leader to become it
RIVAL = 0.1  # a thing that is further behind the best is not taken up, unless it is a twin
BEATEN = 0.18  # and one that falls this far behind is let go
RETURNED = 0.75  # the share of the leaders' usual strength from which a thing is taken for the object come back


class Follower:
    """It is shown the frames in order, and leaves `trails`."""

    def __init__(self, target: Target, stretches: Sequence[Stretch], finds: Sequence[tuple[float, Box]]) -> None:
        """`finds` are the times and places at which probing saw the object."""
        self.trails: list[Trail] = []
        self._target, self._stretches, self._experience = target, stretches, Experience(target)
        self._pursuits: list[Pursuit] = []
        self._leader: Pursuit | None = None
        placed = [(lead.time, lead.box) for own in stretches for lead in own.leads if lead.box and lead.is_placed]
        self._anchors = deque(sorted({*finds, *placed}))
        self._box = finds[0][1]  # the object's, when it was last seen
        self._portrait: Portrait | None = None  # and how it looked
        self._searched = self._last_seen = -math.inf
        self._glance: np.ndarray | None = None  # of the frame that was searched last

    @property
    def side(self) -> float:
        """The object's, in pixels, when it was last seen."""
        return side(self._box)

    def next_wanted(self, time: float) -> float:
        """The first time from this one on whose frame it must see, or infinity."""
        if self._pursuits or time < self._last_seen + REACH:
            return time
        return next((max(time, own.start) for own in self._stretches if time < own.end), math.inf)

    def see(self, recent: Sequence[Moment]) -> None:
        """Take in the last of these frames. The others came just before it."""
        moment = recent[-1]
        for pursuit in self._pursuits:
            if seen := pursuit.advance(moment, self._detector(pursuit)):
                self._note(pursuit, moment, *seen)
        self._review()
        wanted = (PATCHES_ACROSS * side(everything(moment.picture)) / self.side) ** 2
        patches = next((count for count in SEARCH_PATCHES if count >= wanted), SEARCH_PATCHES[-1])
        interval = patches / SEARCH_RATE * (WHILE_FOLLOWING if self._leader else 1)
        if moment.time - self._searched >= interval and (self._glance is None or moment.differs(self._glance)):
            self._searched, self._glance = moment.time, moment.glance
            self._search(recent, moment.view(patches))
        while self._anchors and self._anchors[0][0] < moment.until:
            self._try(recent, self._anchors.popleft()[1])

    def finish(self) -> None:
        """The footage has ended."""
        for pursuit in self._pursuits:
            pursuit.stop(self._detector(pursuit))
        self._pursuits, self._leader = [], None

    def _detector(self, pursuit: Pursuit) -> Detector:
        """What is learnt from the leader counts against its rivals, so they are followed without it."""
        return self._experience.close if self._leader in (None, pursuit) else self._target.close

    def _twins(self) -> list[Box]:
        return [own.box for own in self._pursuits if own.trail.twin >= TWIN and own is not self._leader]

    def _review(self) -> None:
        """Let go of what is over, followed twice or clearly not the object, and choose the leader."""
        kept: list[Pursuit] = []
        for pursuit in sorted(self._pursuits, key=lambda own: own is not self._leader):
            if not pursuit.is_over and not any(coincide(pursuit.box, other.box) for other in kept):
                kept.append(pursuit)
        if self._leader not in kept:
            self._leader = None
        if kept:
            best = max(kept, key=lambda own: own.trail.recent_fit)
            self._choose_leader(best)
            least = best.trail.recent_fit - BEATEN
            kept = [
                own for own in kept if own is self._leader or own.trail.twin >= TWIN or own.trail.recent_fit > least
            ]
        self._pursuits = kept

    def _choose_leader(self, best: Pursuit) -> None:
        if not self._leader:
            if best.trail.recent_strength >= RETURNED * self._experience.usual_strength:
                self._leader = best
        elif best.trail.recent_fit > self._leader.trail.recent_fit + TAKEOVER and best.trail.twin < TWIN:
            self._leader, self._experience = best, Experience(self._target)  # the wrong thing was learnt

    def _note(self, pursuit: Pursuit, moment: Moment, view: View, sighting: Sighting) -> None:
        if moment.time - pursuit.portrayed >= PORTRAIT_INTERVAL:
            self._portray(pursuit, moment, sighting.box)
        if pursuit is self._leader:
            self._last_seen, self._box = moment.time, sighting.box
            self._experience.learn_close(view, sighting, self._twins())

    def _portray(self, pursuit: Pursuit, moment: Moment, box: Box) -> None:
        portrait, trail, pursuit.portrayed = Portrait.of(moment.picture, box), pursuit.trail, moment.time
        trail.likenesses.append(self._target.likeness(portrait))
        if self._leader in (None, pursuit):
            self._portrait = portrait
        elif self._portrait:
            trail.twin = max(trail.twin, self._portrait.likeness(portrait))

    def _search(self, recent: Sequence[Moment], view: View) -> None:
        for haunt in () if self._experience.usual_strength else self._target.haunts(view):
            self._try(recent, haunt)
        fruitless = 0
        for peak in self._experience.wide.heat(view).peaks(PROMISING):
            if fruitless < FRUITLESS and not self._is_followed(peak.box):
                size = math.sqrt(self.side / side(peak.box))  # a small thing's heat is wider than the thing
                fruitless += not self._try(recent, scaled(peak.box, size))
        if self._leader and recent[-1].time - self._last_seen < 0.5:
            self._experience.learn_wide(view, self._leader.box, self._twins())

    def _is_followed(self, box: Box) -> bool:
        return any(coincide(box, pursuit.box) for pursuit in self._pursuits)

    def _try(self, recent: Sequence[Moment], guess: Box) -> bool:
        """Start a trail at a guess in the last frame, if a close look bears it out."""
        moment = recent[-1]
        if self._is_followed(guess):
            return False
        view, found = self._target.examine(moment.picture, guess, [pursuit.box for pursuit in self._pursuits])
        sighting = Sighting(found.box, self._experience.close.heat(view).within(found.box))
        behind = max((pursuit.trail.recent_fit for pursuit in self._pursuits), default=0.0) - found.strength
        if not found.strength or (found.strength if self._leader else sighting.strength) < CONVINCING:
            return False
        trail = Trail([replace(Step.at(moment, sighting.box), sighting=sighting, fit=found.strength)])
        pursuit = Pursuit(trail, moment, self._target.close)
        self._portray(pursuit, moment, sighting.box)
        if behind >= RIVAL and trail.twin < TWIN:
            return False
        self._pursuits.append(pursuit)
        self._review()
        self._trace_back(trail, recent, self._detector(pursuit))
        self.trails.append(trail)
        return True

    def _trace_back(self, trail: Trail, recent: Sequence[Moment], detector: Detector) -> None:
        """Find when the thing came, or the trail that it has left before."""
        pursuit = Pursuit(trail, recent[-1], self._target.close, backwards=True)
        earlier = [other for other in self.trails if other.end > recent[0].time]
        for moment in reversed(list(recent)[:-1]):
            boxes = [step.box for other in earlier if (step := other.step_at(moment.time))]
            if pursuit.is_over or any(coincide(pursuit.box, box) for box in boxes):
                break
            pursuit.advance(moment, detector)
        pursuit.stop(detector)
