"""What manifests say about files."""

import hashlib
import os
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import quote

FRAME_ID = re.compile(r"([0-9a-f]{24})-(0|[1-9][0-9]{0,11})")
EPOCH = datetime(1970, 1, 1)


def frame_id(content: str, time: float) -> str:
    """The content's id and the time in milliseconds: the same after any move or rebuild."""
    return f"{content}-{round(time * 1000)}"


def encoded(path: str) -> str:
    """A path percent-encoded, which is safe in any text format even when the name is not valid UTF-8."""
    return quote(os.fsencode(path))


def readable(path: str) -> str:
    """A path as valid Unicode, for showing."""
    return os.fsencode(path).decode(errors="replace")


@dataclass(frozen=True, slots=True)
class Content:
    """What follows from a file's bytes. Times are seconds. A photograph has no `fps` and one frame, at 0."""

    id: str
    width: int
    height: int
    taken: str | None  # ISO 8601, without a zone
    fps: float | None = None
    times: list[float] = field(default_factory=lambda: [0.0])  # of the keyframes
    cuts: list[float] = field(default_factory=list)  # when each shot starts, the first included
    end: float = 0.0
    damage: str = ""  # why only a part was indexed

    @property
    def kind(self) -> str:
        return "photo" if self.fps is None else "video"

    @property
    def frames(self) -> list[str]:
        return [frame_id(self.id, time) for time in self.times]

    def shot(self, time: float) -> tuple[float, float]:
        """The start and end of the shot that is on screen at `time`."""
        after = max(1, bisect_right(self.cuts, time))
        return self.cuts[after - 1], self.cuts[after] if after < len(self.cuts) else self.end

    def shots(self) -> list[tuple[float, float]]:
        """That of each keyframe."""
        return list(map(self.shot, self.times))


@dataclass(frozen=True, slots=True)
class File:
    """A file as it was last seen: indexed, with its `content`, or not, with the `problem`."""

    source: str  # the source's id
    path: str  # below the source, with forward slashes
    size: int
    modified: int  # nanoseconds since 1970
    content: Content | None = None
    problem: str = ""  # empty, and without content, for a file that is simply not media

    @property
    def date(self) -> datetime:
        """The capture date, or else the modification time in UTC."""
        if self.content and self.content.taken:
            return datetime.fromisoformat(self.content.taken)
        return EPOCH + timedelta(seconds=self.modified // 10**9)

    @property
    def key(self) -> int:
        """The engine's key of the first frame; the others follow it. It changes with anything that the engine holds."""
        assert self.content
        facts = (self.source, encoded(self.path), self.content.id, self.content.fps, self.date.isoformat())
        return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=8).digest()) >> 2
