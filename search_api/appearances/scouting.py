"""Looking for many topics of which nearly all are absent, as standing topics are from a new file.

Among fifty topics, several have a faint lead in every shot. So a topic with nothing better gets one close look for each
stretch of the file, at its best lead there, and only what that bears out is pursued. Following an object
costs more than indexing its footage does, so long appearances are only sketched from their keyframes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from indexer.media.locations import Location
from indexer.parallel import each
from search_api.appearances.evidence import Evidence
from search_api.appearances.footage import WORTH_FOLLOWING
from search_api.appearances.inquiry import Finding, Inquiry, Leads, by_shot
from search_api.appearances.probing import probe
from search_api.appearances.screening import Lead, stretches
from search_api.appearances.sketching import sketch

WINDOW = 20.0  # seconds of footage for each close look. A look costs about as much as indexing half a second
FAMILIAR = 0.5  # from which a frame is taken for the example's own setting, where the object is worth a full search
FOLLOWED = 0.15  # seconds for each keyframe of a file. Following so many takes a fifth of the time that indexing did
SHORT = 60.0  # seconds. A shorter file is allowed as much as if it were this long


def scout(inquiry: Inquiry, path: Location, leads: Leads) -> list[Finding]:
    """The appearances in a video. The topics with strong leads are traced while the others are looked at."""
    strong = [(topic, own) for topic, own in leads if any(map(_is_strong, own))]
    faint = [(topic, own) for topic, own in leads if not any(map(_is_strong, own))]
    tasks = [lambda: _traced(inquiry, path, strong), lambda: _traced(inquiry, path, _borne_out(inquiry, path, faint))]
    return [found for own in each(lambda task: task(), tasks) for found in own]


class _Sketch(NamedTuple):
    """What the keyframes of one shot say of one topic."""

    topic: Evidence
    findings: list[Finding]
    leads: list[Lead]  # those that lie in them
    seconds: float  # of footage that following them would decode


def _traced(inquiry: Inquiry, path: Location, leads: Leads) -> list[Finding]:
    """Every appearance is sketched, and the shortest are followed as far as the file's allowance goes."""
    content, shots = inquiry.content, by_shot(inquiry.content, leads).values()
    sketches = [own for in_shot in each(partial(_sketches, inquiry, path), shots) for own in in_shot]
    allowance = FOLLOWED * len(content.times) * max(1, SHORT / content.end)
    followed, found = [], []
    for own in sorted(sketches, key=lambda own: own.seconds):
        allowance -= own.seconds
        if allowance >= 0:
            followed.append((own.topic, own.leads))
        else:
            found += own.findings
    return found + inquiry.in_original(path, followed)


def _sketches(inquiry: Inquiry, path: Location, in_shot: Leads) -> list[_Sketch]:
    read, least, sketches = inquiry.reader(path), min(inquiry.least, WORTH_FOLLOWING), []
    for topic, leads in in_shot:
        findings = [found for found in sketch(topic, inquiry.content, leads, read) if found.confidence >= least]
        times = {point.time for found in findings for point in found.track}
        if inside := [lead for lead in leads if lead.time in times]:
            seconds = sum(stretch.end - stretch.start for stretch in stretches(inquiry.content, inside))
            sketches.append(_Sketch(topic, findings, inside, seconds))
    return sketches


def _is_strong(lead: Lead) -> bool:
    return lead.is_sure or lead.familiarity >= FAMILIAR


def _windows(leads: Sequence[Lead]) -> Iterator[list[Lead]]:
    return (list(members) for _, members in groupby(leads, lambda lead: lead.time // WINDOW))


def _borne_out(inquiry: Inquiry, path: Location, leads: Leads) -> Leads:
    """The topics that may be in some window, each with all its leads. A frame is decoded once for all of them."""
    looks: dict[float, list[tuple[Evidence, Lead]]] = defaultdict(list)
    for topic, own in leads:
        for window in _windows(own):
            best = max(window, key=lambda lead: lead.promise)
            looks[best.time].append((topic, best))

    def likely_at(time: float) -> list[str]:
        picture, least = inquiry.reader(path)(time), min(inquiry.least, WORTH_FOLLOWING)
        finds = [(topic, lead, probe(topic.target, picture, lead)) for topic, lead in looks[time]]
        return [
            topic.name for topic, lead, find in finds if find.fit and find.confidence(lead, lead.familiarity) >= least
        ]

    likely = {name for names in each(likely_at, looks) for name in names}
    return [(topic, own) for topic, own in leads if topic.name in likely]
