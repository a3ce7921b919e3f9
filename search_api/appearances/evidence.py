"""What is known of a topic before any original is read: its target, and the frames that the index or a person names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from indexer.errors import BadInput, NotFound, Unavailable
from indexer.ids import FRAME_ID
from search_api.appearances.appearance import Sought
from search_api.appearances.background import Background
from search_api.appearances.probing import LARGEST, probe
from search_api.appearances.screening import Lead
from search_api.appearances.shown import Shown
from search_api.appearances.target import Target
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import Conditions, Question
from search_api.retrieval.search import Search
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service
from search_api.values.regions import Box

FAINTEST = 0.1  # the search's confidence from which a keyframe is looked at
TEACHING_FRAMES = 8  # of those judged relevant, which become further examples; all are answers


@dataclass(frozen=True)
class Evidence:
    """Leads and refusals are listed by the content's id."""

    name: str
    target: Target
    leads: dict[str, dict[float, Lead]]  # by time
    refused: dict[str, list[float]]  # the times of frames that were judged not relevant

    @classmethod
    def gather(cls, service: Service, topic: Sought, conditions: Conditions, background: Background) -> "Evidence":
        """Ask the index, and learn from the examples and the judged frames."""
        question = Question(topic.examples, conditions=conditions, text=topic.text, min_confidence=FAINTEST)
        nothing: dict[str, dict[float, Lead]] = {}
        leads = defaultdict(dict, service.consistently(lambda snapshot: _scanned(snapshot, question), nothing))
        for content, time in map(_place, topic.feedback.relevant):
            known = leads[content].get(time, Lead(time))
            leads[content][time] = Lead(time, known.box, 1.0, known.is_placed, is_judged=True)
        refused = defaultdict(list)
        for content, time in map(_place, topic.feedback.not_relevant):
            refused[content].append(time)
            leads[content].pop(time, None)

        examples = [Shown.of(example) for example in topic.examples]
        target = Target.of(examples, background)
        if judged := _shown_in(service, target, topic.feedback.relevant[:TEACHING_FRAMES], leads):
            target = Target.of(examples + judged, background)
        return cls(topic.name, target, dict(leads), dict(refused))


def _scanned(snapshot: Snapshot, question: Question) -> dict[str, dict[float, Lead]]:
    """Every keyframe in which the search has any confidence. There is no page, so there is no cap on their number."""
    mode, table = parse_mode(DEFAULT_MODE), snapshot.table
    queries = mode.queries(snapshot, question.examples)
    if question.text.strip():
        queries = mode.with_text(snapshot, queries, question.text)
    leads: dict[str, dict[float, Lead]] = defaultdict(dict)
    for scored, _ in Search(snapshot, mode, queries, question).rounds():
        confidences = expit(scored.evidence.log_odds)
        for place in np.flatnonzero(confidences >= FAINTEST).tolist():
            row, is_placed = scored.rows[place], bool(scored.evidence.verified[place])
            content, time = table.content(row), table.time(row)
            fractions = scored.evidence.boxes[place]
            box = None if np.isnan(fractions[0]) else Box(*(fractions * np.tile(content.size(time), 2)).tolist())
            leads[content.id][time] = Lead(time, box, float(confidences[place]), is_placed and box is not None)
    return leads


def _place(frame: str) -> tuple[str, float]:
    """The content and the time of a frame."""
    if not (parts := FRAME_ID.fullmatch(frame)):
        raise BadInput(f"{frame[:80]!r} is not the id of a frame, so it cannot be judged")
    return parts[1], int(parts[2]) / 1000


def _shown_in(
    service: Service, target: Target, frames: Sequence[str], leads: dict[str, dict[float, Lead]]
) -> list[Shown]:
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
