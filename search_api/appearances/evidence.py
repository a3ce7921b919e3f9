"""What is known of a topic before any original is read: its target, and the frames that the index or a person names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from indexer.errors import BadInput, NotFound, Unavailable
from indexer.ids import FRAME_ID
from indexer.store.table import FrameTable
from search_api.appearances.appearance import Sought
from search_api.appearances.background import Backdrops, Background
from search_api.appearances.probing import LARGEST, probe
from search_api.appearances.screening import Lead
from search_api.appearances.shown import Shown
from search_api.appearances.target import Study, Target
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import Conditions, Feedback, Question
from search_api.retrieval.scoring.evidence import Scored
from search_api.retrieval.search import Search
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service
from search_api.values.regions import Box

FAINTEST = 0.1  # the search's confidence from which a keyframe is looked at
TEACHING_FRAMES = 8  # of those judged relevant, which become further examples; all are answers

LeadsByContent = dict[str, dict[float, Lead]]  # and then by time


@dataclass(frozen=True)
class Evidence:
    """Leads and refusals are listed by the content's id."""

    name: str
    target: Target
    leads: LeadsByContent
    refused: dict[str, list[float]]  # the times of frames that were judged not relevant

    @classmethod
    def gather(
        cls, service: Service, topic: Sought, conditions: Conditions, background: Background, backdrops: Backdrops
    ) -> "Evidence":
        """Ask the index, and learn from the examples and the judged frames."""
        question = Question(topic.examples, conditions=conditions, text=topic.text, min_confidence=FAINTEST)
        nothing: LeadsByContent = {}
        searched = service.consistently(lambda snapshot: _scanned(snapshot, question), nothing)
        leads, refused = with_judgements(searched, topic.feedback)
        target = study(service, topic, backdrops, background, leads).against(background)
        return cls(topic.name, target, leads, refused)


def with_judgements(searched: LeadsByContent, feedback: Feedback) -> tuple[LeadsByContent, dict[str, list[float]]]:
    """The leads once people have had their say, and the times of the frames that they refused."""
    leads, refused = defaultdict(dict, searched), defaultdict(list)
    for content, time in map(_place, feedback.relevant):
        known = leads[content].get(time, Lead(time))
        leads[content][time] = Lead(time, known.box, 1.0, known.is_placed, is_judged=True)
    for content, time in map(_place, feedback.not_relevant):
        refused[content].append(time)
        leads[content].pop(time, None)
    return dict(leads), dict(refused)


def study(
    service: Service, topic: Sought, backdrops: Backdrops, background: Background | None, leads: LeadsByContent
) -> Study:
    """Learn from the examples, and from the first frames that were judged relevant, each of which has a lead.

    An empty collection has no background, and none of those frames either.
    """
    examples, teaching = [Shown.of(example) for example in topic.examples], topic.feedback.relevant[:TEACHING_FRAMES]
    learnt = Study.of(examples, backdrops)
    judged = _shown_in(service, learnt.against(background), teaching, leads) if background and teaching else []
    return Study.of(examples + judged, backdrops) if judged else learnt


def leads_among(table: FrameTable, scored: Scored) -> LeadsByContent:
    """The scored keyframes in which the search has any confidence."""
    leads: LeadsByContent = defaultdict(dict)
    confidences = expit(scored.evidence.log_odds)
    for place in np.flatnonzero(confidences >= FAINTEST).tolist():
        row, is_placed = scored.rows[place], bool(scored.evidence.verified[place])
        content, time = table.content(row), table.time(row)
        fractions = scored.evidence.boxes[place]
        box = None if np.isnan(fractions[0]) else Box(*(fractions * np.tile(content.size(time), 2)).tolist())
        leads[content.id][time] = Lead(time, box, float(confidences[place]), is_placed and box is not None)
    return leads


def _scanned(snapshot: Snapshot, question: Question) -> LeadsByContent:
    """Every keyframe in which the search has any confidence. There is no page, so there is no cap on their number."""
    mode = parse_mode(DEFAULT_MODE)
    queries = mode.queries(snapshot, question.examples)
    if question.text.strip():
        queries = mode.with_text(snapshot, queries, question.text)
    leads: LeadsByContent = defaultdict(dict)
    for scored, _ in Search(snapshot, mode, queries, question).rounds():
        for content, own in leads_among(snapshot.table, scored).items():
            leads[content] |= own
    return leads


def _place(frame: str) -> tuple[str, float]:
    """The content and the time of a frame."""
    if not (parts := FRAME_ID.fullmatch(frame)):
        raise BadInput(f"{frame[:80]!r} is not the id of a frame, so it cannot be judged")
    return parts[1], int(parts[2]) / 1000


def _shown_in(service: Service, target: Target, frames: Sequence[str], leads: LeadsByContent) -> list[Shown]:
    """The object in frames that are known to show it. One that cannot be read any more teaches nothing."""
    found = []
    for frame in frames:
        content, time = _place(frame)
        try:
            picture = service.media.original(frame).read(LARGEST)
        except (NotFound, Unavailable):
            continue
        found.append(Shown(picture, probe(target, picture, leads[content][time]).box))
    return found
