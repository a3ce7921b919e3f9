"""One topic in one shot: search the frames for the object, follow what is found, and learn how it looks here."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from search_api.appearances.boxes import coincide, scaled, side
from search_api.appearances.detector import Detector, Sighting
from search_api.appearances.identity import TWIN, Portrait
from search_api.appearances.motion import Moment
from search_api.appearances.pursuit import Pursuit
from search_api.appearances.screening import REACH, Candidate
from search_api.appearances.target import Target
from search_api.appearances.trail import Step, Trail
from search_api.appearances.views import View, everything
from search_api.values.regions import Box

SEARCH_PATCHES = (200, 300, 450, 700)  # of a whole frame: the fewest that make the object `PATCHES_ACROSS` wide
PATCHES_ACROSS = 2.5
SEARCH_RATE = 700  # patches a second that are spent on searching while nothing is followed
WHILE_FOLLOWING = 3  # times less is spent while something is
PROMISING = 0.3  # the heat in a whole frame that earns a close look
FRUITLESS = 2  # close looks that find nothing, after which a search ends
CONVINCING = 0.55  # the strength of a close sighting that starts a trail
RIVAL = 0.12  # a thing beside the object is followed too unless it is this much less like the examples
PORTRAIT_INTERVAL = 0.9  # seconds
CORE = 0.85  # patches with this share of the peak's heat are wholly object
LEARNABLE = 0.7
TAKEOVER = 0.06
RETURNED = 0.78
MEMORY = 15  # views, over which what is learnt fades


@dataclass(frozen=True)
class Memory:
    """A running mean of what views have taught."""

    detector: Detector | None = None
    count: int = 0

    def after(self, view: View, box: Box, taught: Detector, twins: Sequence[Box]) -> "Memory":
        """All outside the box is background. Inside it, the examples' detector says what is object: were the box
        itself learnt, then whatever background it holds would grow hot, and the box would spread over it."""
        heat = taught.heat(view)
        cover = view.cover(box) * (heat.values / max(0.3, CORE * heat.within(box))).clip(0, 1)
        lesson = Detector.of(view, cover, view.clear_of(twins))
        rate = 1 / min(self.count + 1, MEMORY)
        return Memory(self.detector * (1 - rate) + lesson * rate if self.detector else lesson, self.count + 1)

    def added_to(self, detector: Detector) -> Detector:
        """The examples keep half of the say."""
        return detector + self.detector if self.detector else detector


class Follower:
    """It is shown the frames in order, and leaves `trails`."""

    def __init__(self, target: Target, candidate: Candidate, finds: Sequence[tuple[float, Box]]) -> None:
        self.target, self.candidate = target, candidate
        self.trails: list[Trail] = []
        self._pursuits: list[Pursuit] = []
        self._anchors = deque(sorted([*finds, *candidate.anchors]))
        self._box = finds[0][1]  # the object's, when it was last seen
        self._near, self._far, self._close = Memory(), Memory(), target.close
        self._searched = self._last_seen = -math.inf
        self._glance: np.ndarray | None = None  # of the frame that was searched last
        self._portrait: Portrait | None = None  # the leader's latest
        self._usual = 0.0

    @property
    def side(self) -> float:
        """The object's, in pixels, when it was last seen."""
        return side(self._box)

    def next_wanted(self, time: float) -> float:
        """The first time from this one on whose frame it must see, or infinity."""
        if self._pursuits or time < self._last_seen + REACH:
            return time
        return min((max(time, start) for start, end in self.candidate.stretches if time < end), default=math.inf)

    def see(self, recent: Sequence[Moment]) -> None:
        """Take in the last of these frames. The others came just before it."""
        moment = recent[-1]
        for pursuit in self._pursuits:
            if seen := pursuit.advance(moment, self._detector(pursuit.trail)):
                self._note(pursuit.trail, moment, *seen)
        self._drop_doubles()
        self._choose_leader(moment.time)
        while self._anchors and self._anchors[0][0] < moment.until:
            self._try(recent, self._anchors.popleft()[1])
        wanted = (PATCHES_ACROSS * side(everything(moment.picture)) / side(self._box)) ** 2
        patches = next((count for count in SEARCH_PATCHES if count >= wanted), SEARCH_PATCHES[-1])
        interval = patches / SEARCH_RATE * (WHILE_FOLLOWING if self._leader() else 1)
        if moment.time - self._searched >= interval and (self._glance is None or moment.differs(self._glance)):
            self._searched, self._glance = moment.time, moment.glance
            self._search(recent, moment.view(patches))

    def finish(self) -> None:
        """The footage has ended."""
        for pursuit in self._pursuits:
            pursuit.stop(self._detector(pursuit.trail))
        self._pursuits = []

    def _leader(self) -> Pursuit | None:
        return next((pursuit for pursuit in self._pursuits if pursuit.trail.trusted and not pursuit.is_over), None)

    def _drop_doubles(self) -> None:
        kept: list[Pursuit] = []
        for pursuit in sorted(self._pursuits, key=lambda own: not own.trail.trusted):
            if not pursuit.is_over and not any(coincide(pursuit.box, other.box) for other in kept):
                kept.append(pursuit)
        self._pursuits = kept

    def _detector(self, trail: Trail) -> Detector:
        """What was learnt from the leader counts against its rivals, so they are followed without it."""
        return self._close if trail.trusted else self.target.close

    def _twins(self) -> list[Box]:
        return [own.box for own in self._pursuits if own.trail.twin >= TWIN and not own.trail.trusted]

    def _choose_leader(self, time: float) -> None:
        if not self._pursuits:
            return
        leader, best = self._leader(), max(self._pursuits, key=lambda own: own.trail.recent_fit)
        if not leader:
            best.trail.trusted = best.trail.strength >= RETURNED * self._usual
        elif best.trail.recent_fit > leader.trail.recent_fit + TAKEOVER and best.trail.twin < TWIN:
            leader.trail.trusted, best.trail.trusted = False, True
            self._near, self._far, self._close = Memory(), Memory(), self.target.close
        for own in self._pursuits:
            beaten = own.trail.recent_fit < best.trail.recent_fit - 2 * RIVAL
            own.is_over |= beaten and not own.trail.trusted and own.trail.twin < TWIN
        self._pursuits = [own for own in self._pursuits if not own.is_over]

    def _note(self, trail: Trail, moment: Moment, view: View, sighting: Sighting) -> None:
        if moment.time - trail.likenesses[-1][0] >= PORTRAIT_INTERVAL:
            self._portray(trail, moment, sighting.box)
        if trail.trusted:
            self._last_seen, self._box = moment.time, sighting.box
            if sighting.strength >= LEARNABLE * self._usual:
                self._usual += (sighting.strength - self._usual) / min(self._near.count + 1, MEMORY)
                self._near = self._near.after(view, sighting.box, self.target.close, self._twins())
                self._close = self._near.added_to(self.target.close)

    def _portray(self, trail: Trail, moment: Moment, box: Box) -> None:
        portrait = Portrait.of(moment.picture, box)
        kinship = self._portrait.likeness(portrait) if self._portrait else 0.0
        trail.likenesses.append((moment.time, self.target.likeness(portrait), kinship))
        if trail.trusted or not self._portrait:
            self._portrait = portrait
        elif self._leader():
            trail.twin = max(trail.twin, kinship)

    def _search(self, recent: Sequence[Moment], view: View) -> None:
        is_first = not self._near.count
        for haunt in self.target.haunts(view) if is_first else ():
            self._try(recent, haunt)
        fruitless = -1 if is_first else 0
        for peak in self._far.added_to(self._near.added_to(self.target.wide)).heat(view).peaks(PROMISING):
            if fruitless < FRUITLESS and not self._is_followed(peak.box):
                size = math.sqrt(side(self._box) / side(peak.box))  # a small thing's heat is wider than the thing
                fruitless += not self._try(recent, scaled(peak.box, size))
        if not is_first and (leader := self._leader()) and leader.trail.end > recent[-1].time - 0.5:
            self._far = self._far.after(view, leader.box, self.target.wide, self._twins())

    def _is_followed(self, box: Box) -> bool:
        return any(coincide(box, pursuit.box) for pursuit in self._pursuits)

    def _try(self, recent: Sequence[Moment], guess: Box) -> bool:
        """Start a trail at a guess in the last frame, if a close look bears it out."""
        moment = recent[-1]
        if self._is_followed(guess):
            return False
        view, plain = self.target.examine(moment.picture, guess, [pursuit.box for pursuit in self._pursuits])
        sighting = Sighting(plain.box, self._close.heat(view).within(plain.box))
        to_beat = max((pursuit.trail.recent_fit for pursuit in self._pursuits), default=0.0)
        if max(sighting.strength, plain.strength) < CONVINCING or plain.strength <= max(0, to_beat - RIVAL):
            return False
        trail = Trail([replace(Step.at(moment, sighting.box), sighting=sighting, fit=plain.strength)])
        self._portray(trail, moment, sighting.box)
        self._pursuits.append(Pursuit(trail, moment, sighting.box, self.target.close))
        self._choose_leader(moment.time)
        self._trace_back(trail, recent)
        self.trails.append(trail)
        return True

    def _trace_back(self, trail: Trail, recent: Sequence[Moment]) -> None:
        """Find when the thing came, or the trail that it has left before."""
        pursuit = Pursuit(trail, recent[-1], trail.steps[0].box, self.target.close, backwards=True)
        earlier = [other for other in self.trails if other.end > recent[0].time]
        for moment in reversed(list(recent)[:-1]):
            boxes = [step.box for other in earlier if (step := other.step_at(moment.time))]
            if pursuit.is_over or any(coincide(pursuit.box, box) for box in boxes):
                break
            pursuit.advance(moment, self._detector(trail))
        pursuit.stop(self._detector(trail))
