"""The one timeline of a video, on which indexing and seeking agree.

Timestamps in real recordings restart, jump, stray or are missing. `timed` turns them into times that always grow, and
a `SeekTable` holds the clock's state at some intra frames, so that reading can resume there with the very same times.
"""

import json
import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

LONGEST_GAP = 10.0  # seconds; in a broadcast stream a longer jump is a reset of the clock, as FFmpeg too assumes
LOOKAHEAD = 8  # frames; timestamps that come back into line within so many were strays, and not a jump
SEEK_SPACING = 2.0  # seconds between seek points, at least: little to decode after a seek, and little to store
SLACK = 1e-6  # seconds; FFmpeg rounds the start of a file to microseconds


class Stamped(Protocol):
    """What the clock needs to know of a frame, in seconds."""

    @property
    def stamp(self) -> float | None:
        """Its timestamp, if it has one."""

    @property
    def duration(self) -> float:
        """How long it is meant to stay on screen."""


T = TypeVar("T", bound=Stamped)


def whole_milliseconds(seconds: float) -> float:
    """Rounded down, because tools such as `ffmpeg -ss` start at the first frame that is not before the time given."""
    return math.floor((seconds + SLACK) * 1000) / 1000


@dataclass
class Clock:
    """Gives each frame its time: its timestamp plus `shift`, as long as that makes sense."""

    shift: float
    may_jump: bool  # whether the container allows its timestamps to start anew, as transport streams do
    last: float | None = None  # the time of the frame before
    step: float = 0.0  # and its duration

    def advance(self, frame: Stamped, ahead: Iterable[Stamped]) -> float:
        """The exact time of the next frame. `ahead` are the few that follow it."""
        if self.last is None:
            last, due, earliest = -frame.duration, 0.0, 0.0
        else:
            last, due, earliest = self.last, self.last + self.step, whole_milliseconds(self.last) + 0.001
        time = due if frame.stamp is None else frame.stamp + self.shift
        if not last < time <= due + self.step / 2:
            later = [each.stamp + self.shift for each in ahead if each.stamp is not None]
            time = self._mended(time, last, due, later)
        self.last, self.step = max(time, earliest), frame.duration
        return self.last

    def _mended(self, time: float, last: float, due: float, later: Sequence[float]) -> float:
        """The time for a frame whose own is not the one that was `due`: a stray, a pause, or a jump of the clock."""
        longest_gap = max(LONGEST_GAP, 2 * (due - last))
        limit = time if time > last else last + longest_gap
        for strays, resumed in enumerate(later, 1):
            share = (resumed - last) / (strays + 1)
            has_room = not self.may_jump or share > (due - last) / 4
            if last < resumed < limit and has_room:
                return min(due, last + share)
        if time > last and (time - last <= longest_gap or not self.may_jump):
            return time
        if time > last - (due - last) and time <= last and not self.may_jump:  # a repeated stamp, with none to follow
            return time
        self.shift += due - time
        return due


def timed(frames: Iterable[T], clock: Clock, first: float | None = None) -> Iterator[tuple[float, T]]:
    """Each frame with its exact time. To resume at a seek point, give its time as `first` and its shift in `clock`."""
    frames = iter(frames)
    if first is not None:
        for frame in islice(frames, 1):
            clock.last, clock.step = first, frame.duration
            yield first, frame
    ahead = deque(islice(frames, LOOKAHEAD))
    while ahead:
        frame = ahead.popleft()
        ahead.extend(islice(frames, 1))
        yield clock.advance(frame, ahead), frame


class Part(NamedTuple):
    """A range of a file's bytes in which the picture is in one stream. Most files are a single part."""

    start: int
    end: int
    stream: int  # its id in transport and program streams, which have no fixed order, and elsewhere its index


class SeekPoint(NamedTuple):
    """An intra frame at which decoding can start, and the state of the clock there."""

    time: float  # exact
    shift: float
    part: int
    position: int  # of its packet, in bytes from the start of the part
    size: int  # of its packet, since several may share a position
    dts: int | None  # of its packet, for containers that cannot seek to a byte


@dataclass
class SeekTable:
    """How to reach any time of a video whose timestamps are no guide to it."""

    parts: list[Part] = field(default_factory=list)
    points: list[SeekPoint] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str) -> "SeekTable":
        """The reverse of `text`."""
        parts, points = json.loads(text)
        return cls([Part(*part) for part in parts], [SeekPoint(*point) for point in points])

    def text(self) -> str:
        """The table as `Content` keeps it."""
        return json.dumps([self.parts, self.points], separators=(",", ":"))

    def offer(self, point: SeekPoint) -> None:
        """Keep the point, unless the one before is near."""
        if point.time >= SEEK_SPACING + (self.points[-1].time if self.points else 0):
            self.points.append(point)

    def before(self, time: float) -> SeekPoint | None:
        """The last point that is not after `time`."""
        count = bisect_right(self.points, time, key=lambda point: whole_milliseconds(point.time))
        return self.points[count - 1] if count else None
