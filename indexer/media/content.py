"""What decoding a file has shown: its size, its keyframes and its shots."""

from bisect import bisect_right
from dataclasses import dataclass, field

from indexer.ids import frame_id

READER = 1  # raised whenever the readers come to give other frames, times or sizes for the same bytes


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
    # Records are also stored by position, so a new field goes last and has a default.
    reader: int = 0  # the value of `READER` when the file was decoded
    sizes: list[list[float]] = field(default_factory=list)  # [time, width, height] at each change of size
    seek_table: str = ""  # see `timeline.SeekTable`; text, because only seeking needs it parsed

    @property
    def is_current(self) -> bool:
        """Whether today's readers made this record. If not, they may see more in the file, or other times."""
        return self.reader >= READER

    @property
    def kind(self) -> str:
        """Either "photo" or "video"."""
        return "photo" if self.fps is None else "video"

    @property
    def frames(self) -> list[str]:
        """The ids of the keyframes."""
        return [frame_id(self.id, time) for time in self.times]

    def size(self, time: float) -> tuple[int, int]:
        """The width and height of the picture that is on screen at `time`."""
        changes = bisect_right(self.sizes, time, key=lambda change: change[0])
        if not changes:
            return self.width, self.height
        _, width, height = self.sizes[changes - 1]
        return int(width), int(height)

    def shot(self, time: float) -> tuple[float, float]:
        """The start and end of the shot that is on screen at `time`."""
        after = max(1, bisect_right(self.cuts, time))
        end = self.cuts[after] if after < len(self.cuts) else self.end
        return self.cuts[after - 1], end

    def shots(self) -> list[tuple[float, float]]:
        """The start and end of each keyframe's shot."""
        return list(map(self.shot, self.times))
