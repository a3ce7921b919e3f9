"""Looking for many topics of which nearly all are absent, as standing topics are from a new file.

Among fifty topics, several have a faint lead in every shot. So a topic with nothing better gets one close look for each
stretch of the file, at its best lead there, and only what that bears out is pursued.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from indexer.media.locations import Location
from indexer.media.video import read_frame
from indexer.parallel import each
from search_api.appearances.evidence import Evidence
from search_api.appearances.footage import WORTH_FOLLOWING
from search_api.appearances.inquiry import Finding, Inquiry, Leads
from search_api.appearances.probing import LARGEST, probe
from search_api.appearances.screening import Lead

WINDOW = 20.0  # seconds of footage for each close look. A look costs about as much as indexing half a second
FAMILIAR = 0.5  # from which a frame is taken for the example's own setting, where the object is worth a full search


def scout(inquiry: Inquiry, path: Location, leads: Leads) -> list[Finding]:
    """The appearances in a video. The topics with strong leads are followed while the others are looked at."""
    strong = [(topic, own) for topic, own in leads if any(map(_is_strong, own))]
    faint = [(topic, own) for topic, own in leads if not any(map(_is_strong, own))]
    tasks = [
        lambda: inquiry.in_original(path, strong),
        lambda: inquiry.in_original(path, _borne_out(inquiry, path, faint)),
    ]
    return [found for own in each(lambda task: task(), tasks) for found in own]


def _is_strong(lead: Lead) -> bool:
    return lead.is_placed or lead.is_judged or lead.familiarity >= FAMILIAR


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
        inquiry.tick(0)
        picture, least = read_frame(path, time, LARGEST, inquiry.content), min(inquiry.least, WORTH_FOLLOWING)
        finds = [(topic, lead, probe(topic.target, picture, lead)) for topic, lead in looks[time]]
        return [
            topic.name for topic, lead, find in finds if find.fit and find.confidence(lead, lead.familiarity) >= least
        ]

    likely = {name for names in each(likely_at, looks) for name in names}
    return [(topic, own) for topic, own in leads if topic.name in likely]
