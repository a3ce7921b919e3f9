"""What is known of a topic before any original is read: its target, and the frames that the index or a person names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from indexer.engines.base import MAX_RESULTS
from indexer.errors import BadInput, NotFound, Unavailable
from indexer.ids import FRAME_ID
from search_api.appearances.appearance import Sought
from search_api.appearances.probing import LARGEST, probe
from search_api.appearances.screening import Lead
from search_api.appearances.target import Background, Shown, Target
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import Conditions, Question
from search_api.service.core import Service
from search_api.values.regions import Box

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
        leads: dict[str, dict[float, Lead]] = defaultdict(dict)
        question = Question(topic.examples, MAX_RESULTS, 0, conditions, True, "shot")
        for hit in service.search(parse_mode(DEFAULT_MODE), question):
            content, time = _place(hit.frame)
            leads[content][time] = Lead(time, Box(*hit.box) if hit.box else None, 0.9, is_placed=bool(hit.box))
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
