"""Which footage is worth decoding. The index names keyframes, and keyframes name stretches of shots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from indexer.ids import frame_id
from indexer.media.content import Content
from indexer.store import frames
from indexer.store.collection import Collection
from search_api.appearances.detector import Heat, described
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

    @property
    def promise(self) -> float:
        """By which leads are put in order."""
        return 2 * self.confidence + self.heat + self.familiarity


@dataclass(frozen=True)
class Candidate:
    """The parts of a shot in which one topic is looked for."""

    stretches: Sequence[tuple[float, float]]
    leads: Sequence[Lead]

    @property
    def anchors(self) -> list[tuple[float, Box]]:
        """The times and places that the index is sure of."""
        return [(lead.time, lead.box) for lead in self.leads if lead.box and lead.is_placed]


def screen(
    collection: Collection, content: Content, targets: Sequence[Target], given: Sequence[Mapping[float, Lead]]
) -> list[list[Lead]]:
    """For each target, the leads in a file in order of time: those given, and the keyframes that its detector names."""
    leads = [dict(own) for own in given]
    weights = np.stack([target.screen for target in targets])
    for time in content.times:
        stored = frames.load(collection, frame_id(content.id, time))
        heats = weights @ described(stored.parts.vectors, None).T
        for target, heat, own in zip(targets, heats, leads, strict=True):
            familiarity = target.familiarity(stored.vectors.whole)
            if time in own or heat.max() >= np.interp(familiarity, (0, 1), NAMING_HEAT):
                lead = replace(own.get(time, Lead(time)), heat=float(heat.max()), familiarity=familiarity)
                if not lead.is_placed:
                    hottest = Heat(Box(0, 0, *content.size(time)), heat[stored.parts.labels]).hottest()
                    lead = replace(lead, box=hottest.box)
                own[time] = lead
    return [[own[time] for time in sorted(own)] for own in leads]


def stretches(content: Content, leads: Sequence[Lead]) -> list[Candidate]:
    """Leads of one shot, gathered where the footage around them overlaps."""
    start, end = content.shot(leads[0].time)
    keyframes = np.array(content.times)
    gathered: list[tuple[float, float, list[Lead]]] = []
    for lead in leads:
        before, after = keyframes[keyframes < lead.time], keyframes[keyframes > lead.time]
        since = max(start, min([lead.time - REACH, *before[-1:].tolist()]))
        until = min(end, max([lead.time + REACH, *after[:1].tolist()]))
        members: list[Lead] = []
        if gathered and since <= gathered[-1][1]:
            since, _, members = gathered.pop()
        members.append(lead)
        gathered.append((since, until, members))
    return [Candidate([(since, until)], members) for since, until, members in gathered]
