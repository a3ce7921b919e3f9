"""What every export starts from: the appearances, and the files that they are in."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from indexer.errors import Unavailable, Unreadable
from indexer.media.content import Content
from indexer.media.locations import Location
from indexer.media.video import opened
from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.timecode import Timebase
from search_api.service.core import Service


@dataclass(frozen=True)
class Footage:
    """An indexed video, as an editor sees it."""

    content: Content
    original: Location | None  # None if it cannot be read just now
    timebase: Timebase
    first_frame: int = 0  # the number that the file's timecode gives to its first frame

    def frames(self, start: float, end: float) -> range:
        """The frames between two times, numbered by the file's timecode. There is at least one."""
        first, after = (self.first_frame + round(time * self.timebase.rate) for time in (start, end))
        return range(first, max(after, first + 1))


class Findings:
    """The answer to one call of `find`, ordered by topic, file and time."""

    def __init__(
        self, service: Service, topics: Sequence[str], appearances: Iterable[Appearance], show_places: bool = True
    ) -> None:
        """With `show_places`, an export may tell where the originals are on this machine's disks.

        What has left the collection since it was found is left out."""
        self.service, self.topics, self.show_places = service, topics, show_places
        self._table = service.table()
        rank = {topic: place for place, topic in enumerate(topics)}
        present = (each for each in appearances if self._table.copies(each.content))
        self.appearances = sorted(present, key=lambda each: (rank[each.topic], each.source, each.path, span(each)))
        self.in_video = [each for each in self.appearances if each.start is not None]
        self.footage = cache(self._footage)

    def content(self, id: str) -> Content:
        """What the index knows of a file's bytes."""
        return self._table.entry(self._table.copies(id)[0])[1]

    def _footage(self, id: str) -> Footage:
        """Without the original, the rate is the one that was indexed, and the timecode starts at zero."""
        content = self.content(id)
        with suppress(Unavailable, Unreadable):
            original = self._table.locate(id)
            with opened(original) as video:
                return Footage(content, original, *Timebase.of(video.rate, video.timecode()))
        return Footage(content, None, *Timebase.of(Fraction(content.fps or 0), None))


def span(appearance: Appearance) -> tuple[float, float]:
    """The start and the end, which for a photograph are both 0."""
    return appearance.start or 0.0, appearance.end or 0.0


def file_of(appearance: Appearance) -> str:
    """The source and the path as one name."""
    return f"{appearance.source}/{appearance.path}"


def one_line(text: str) -> str:
    """For formats in which a line break or a control character would start something else."""
    return "".join(" " if _is_control(character) else character for character in text).strip()


def _is_control(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f" or character in "\u2028\u2029"


def counted(number: int, noun: str) -> str:
    """Such as "1 video" or "1,200 videos"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
