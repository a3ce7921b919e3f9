"""Which footage is worth decoding. The index names keyframes, and keyframes name stretches of shots."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from indexer.ids import frame_id
from indexer.media.content import Content
from indexer.store import frames
from indexer.store.collection import Collection
from search_api.appearances.detector import Heat, described
from search_api.appearances.identity import borne_out
from search_api.appearances.target import Target
from search_api.values.regions import Box

NAMING_HEAT = 0.4, 0.1  # of a keyframe's hottest part: in an unknown place, and in the example's own setting
REACH = 5.0  # seconds before and after a named keyframe, and after the object was last seen, that are searched


@dataclass(frozen=True)
class Lead:
    """A frame in which the object may be."""

    time: float
    box: Box | None = None  # where, at a guess
    confidence: float = 0.0  # by the search; 1 if a person judged it relevant
    is_placed: bool = False  # the box is no guess: keypoints confirm it
    is_judged: bool = False  # a person has seen the object in it
    heat: float = 0.0  # of its hottest stored part
    familiarity: float = 0.0  # how surely it shows an example's setting

    def support(self, likeness: float) -> float:
        """What it gives a thing of this likeness in footage. Keypoints need no second opinion."""
        return self.confidence if self.is_placed else borne_out(self.confidence, likeness)

    @property
    def is_sure(self) -> bool:
        """Whether keypoints or a person have seen the object in it."""
        return self.is_placed or self.is_judged

    @property
    def promise(self) -> float:
        """By which leads are put in order."""
        return 2 * self.confidence + self.heat + self.familiarity


@dataclass(frozen=True)
class Stretch:
    """A part of a shot in which one topic is looked for."""

    start: float
    end: float
    leads: Sequence[Lead]


def screen(
    collection: Collection, content: Content, targets: Sequence[Target], given: Sequence[Mapping[float, Lead]]
) -> list[list[Lead]]:
    """For each target, the leads in a file in order of time: those given, and the keyframes that its detector names."""
    leads = [dict(own) for own in given]
    weights = np.stack([target.screen for target in targets])
    for time in content.times:
        frame = frame_id(content.id, time)
        parts, whole = frames.load_parts(collection, frame), frames.load_vectors(collection, frame).whole
        heats = weights @ described(parts.vectors, None).T
        for target, heat, own in zip(targets, heats, leads, strict=True):
            familiarity = target.familiarity(whole)
            if time in own or heat.max() >= np.interp(familiarity, (0, 1), NAMING_HEAT):
                lead = replace(own.get(time, Lead(time)), heat=float(heat.max()), familiarity=familiarity)
                if not lead.is_placed:
                    hottest = Heat(Box(0, 0, *content.size(time)), heat[parts.labels]).hottest()
                    lead = replace(lead, box=hottest.box)
                own[time] = lead
    return [[own[time] for time in sorted(own)] for own in leads]


def keyframe_before(content: Content, time: float) -> float:
    """The time of the last keyframe that is earlier, or else of the first."""
    return content.times[max(0, bisect_left(content.times, time) - 1)]


def keyframe_after(content: Content, time: float) -> float:
    """The time of the first keyframe that is later, or else the file's end."""
    later = bisect_right(content.times, time)
    return content.times[later] if later < len(content.times) else content.end


def stretches(content: Content, leads: Sequence[Lead]) -> list[Stretch]:
    """Leads of one shot, gathered where the footage around them overlaps."""
    start, end = content.shot(leads[0].time)
    gathered: list[tuple[float, float, list[Lead]]] = []
    for lead in leads:
        since = max(start, min(lead.time - REACH, keyframe_before(content, lead.time)))
        until = min(end, max(lead.time + REACH, keyframe_after(content, lead.time)))
        members: list[Lead] = []
        if gathered and since <= gathered[-1][1]:
            since, _, members = gathered.pop()
        members.append(lead)
        gathered.append((since, until, members))
    return [Stretch(*stretch) for stretch in gathered]
