"""What is sought, and what is found: an appearance, with the track of its box."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from indexer.errors import BadInput, TooLarge
from indexer.ids import frame_id
from search_api.retrieval.examples import Example
from search_api.retrieval.question import MAX_EXAMPLES, Feedback
from search_api.values.regions import Box


@dataclass(frozen=True)
class Sought:
    """A topic: one object, shown by examples."""

    name: str
    examples: Sequence[Example]
    text: str = ""  # words that describe it, which help to name the candidate shots
    feedback: Feedback = field(default_factory=Feedback)  # frames that were judged to show it, or not to

    def __post_init__(self) -> None:
        if not self.examples:
            raise BadInput(f"the topic {self.name!r} has no example: words alone cannot say where an object is")
        if len(self.examples) > MAX_EXAMPLES:
            raise TooLarge(f"a topic takes at most {MAX_EXAMPLES} examples, not {len(self.examples)}")


@dataclass(frozen=True)
class TrackPoint:
    """Where the object is at one moment."""

    time: float | None  # seconds from the start of playback; None in a photograph
    box: Box  # in pixels of the original as a viewer shows it


@dataclass(frozen=True)
class Appearance:
    """One instance of an object, in a photograph or for an unbroken stretch of a video."""

    topic: str
    source: str  # the source's name
    path: str  # below the source
    start: float | None  # None in a photograph
    end: float | None  # when the object is gone
    confidence: float  # from 0 to 1
    track: tuple[TrackPoint, ...]  # in order of time, and never empty
    content: str  # the id of the file's bytes
    width: int  # of the picture
    height: int
    time: float | None = None  # when the object is seen best
    keyframes_only: bool = False  # it was not followed through the original, so times and boxes are rough
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the file's own fields
    added: str = ""  # when the file entered the collection, in ISO 8601

    @property
    def frame(self) -> str:
        """The id of the frame in which the object is seen best, for a still."""
        return frame_id(self.content, self.time or 0.0)

    @property
    def seconds(self) -> float:
        """How long it is on screen, which for a photograph is 0."""
        return 0.0 if self.start is None or self.end is None else round(self.end - self.start, 3)

    def box_at(self, time: float | None) -> Box:
        """The box at a time. It moves linearly between two points, and rests before the first and after the last."""
        if time is None or len(self.track) == 1:
            return self.track[0].box
        later = bisect_right(self.track, time, key=attrgetter("time"))
        if later in (0, len(self.track)):
            return self.track[max(0, later - 1)].box
        before, after = self.track[later - 1], self.track[later]
        assert before.time is not None and after.time is not None
        share = (time - before.time) / (after.time - before.time)
        return Box(*(old + share * (new - old) for old, new in zip(before.box, after.box, strict=True)))

    def as_json(self) -> dict[str, Any]:
        """An entry of `appearances` in what `resight find` writes."""
        return {
            "topic": self.topic,
            "source": self.source,
            "path": self.path,
            "start": self.start,
            "end": self.end,
            "confidence": self.confidence,
            "track": [{"time": point.time, "box": list(point.box)} for point in self.track],
            "frame": self.frame,
            "time": self.time,
            "box": [round(float(value), 1) for value in self.box_at(self.time)],
            "width": self.width,
            "height": self.height,
            "keyframes_only": self.keyframes_only,
            "metadata": dict(self.metadata),
            "added": self.added,
        }
