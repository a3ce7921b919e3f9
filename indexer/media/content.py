"""What decoding a file has shown: its size, its keyframes and its shots."""

from bisect import bisect_right
from dataclasses import dataclass, field

from indexer.ids import frame_id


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

    def size(self, time: float) -> tuple[int, int]:
        """The width and height of the picture that is on screen at `time`."""
        return self.width, self.height

    def shot(self, time: float) -> tuple[float, float]:
        """The start and end of the shot that is on screen at `time`."""
        after = max(1, bisect_right(self.cuts, time))
        return self.cuts[after - 1], self.cuts[after] if after < len(self.cuts) else self.end

    def shots(self) -> list[tuple[float, float]]:
        """That of each keyframe."""
        return list(map(self.shot, self.times))
