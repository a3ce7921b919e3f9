"""Every appearance of some objects in a collection."""

from collections.abc import Iterator, Sequence

from indexer.engines.base import MAX_RESULTS
from indexer.progress import SILENT, Progress
from search_api.appearances.appearance import Appearance, Sought, TrackPoint
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import Conditions, Question
from search_api.service.core import Service
from search_api.values.regions import Box

LIKELY = 0.5  # the default cut: what is more likely there than not
ANYWHERE = Conditions()


def find(
    service: Service,
    sought: Sequence[Sought],
    conditions: Conditions = ANYWHERE,
    min_confidence: float = LIKELY,
    progress: Progress = SILENT,
) -> Iterator[Appearance]:
    """The appearances of all topics, as each is found. So far they are the verified hits of the default mode."""
    for topic in sought:
        question = Question(topic.examples, MAX_RESULTS, 0, conditions, True, feedback=topic.feedback)
        for hit in service.search(parse_mode(DEFAULT_MODE), question, progress):
            track = (TrackPoint(hit.time, Box(*(hit.box or (0, 0, hit.width, hit.height)))),)
            content = hit.frame.partition("-")[0]
            place = topic.name, hit.source, hit.path, hit.start, hit.end
            yield Appearance(*place, 1.0, track, content, hit.width, hit.height, hit.time, keyframes_only=True)
