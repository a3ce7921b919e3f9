"""The collection's files and a video's shots, in the order in which a person looks through them."""

from bisect import bisect_left
from functools import lru_cache

from pydantic import BaseModel, Field

from indexer.ids import frame_id
from indexer.media.content import Content
from indexer.store.filters import EVERYTHING, Filter
from indexer.store.metadata import Metadata
from indexer.store.records import File, readable
from indexer.store.spelling import utc_text
from indexer.store.table import FrameTable
from search_api.workbench.sightings import thumbnail


class IndexedFile(BaseModel):
    """A photograph or video of the collection."""

    source: str
    path: str
    kind: str
    width: int
    height: int
    date: str
    added: str = Field(description="When it entered the collection, in UTC")
    metadata: Metadata
    duration: float | None = Field(description="Seconds")
    shots: int
    frame: str = Field(description="The photograph, or a keyframe from the middle of the video")
    thumbnail: str


class Shot(BaseModel):
    """A stretch of a video between two cuts."""

    start: float
    end: float
    times: list[float] = Field(description="Of its keyframes")
    sizes: list[tuple[int, int]] = Field(description="The width and height of each keyframe")
    frame: str = Field(description="Its middle keyframe")
    thumbnail: str


def describe(table: FrameTable, file: File, content: Content) -> IndexedFile:
    """A file as the page lists it."""
    middle = content.times[len(content.times) // 2]
    frame, (width, height) = frame_id(content.id, middle), content.size(middle)
    return IndexedFile(
        source=table.sources[file.source].name,
        path=readable(file.path),
        kind=content.kind,
        width=width,
        height=height,
        date=file.date.isoformat(),
        added=utc_text(file.added),
        metadata=file.metadata,
        duration=None if content.fps is None else content.end,
        shots=len(content.cuts),
        frame=frame,
        thumbnail=thumbnail(frame),
    )


@lru_cache(maxsize=1)
def _ordered(table: FrameTable) -> list[tuple[str, str, int]]:
    """Each file's source, its path in lower case, and its number."""
    files = enumerate(file for file, _ in table.entries())
    return sorted((table.sources[file.source].name, readable(file.path).casefold(), number) for number, file in files)


def matching(table: FrameTable, source: str | None, text: str, where: Filter = EVERYTHING) -> list[int]:
    """The numbers of files, by source and path. `text` may stand anywhere in the path, in any case."""
    passes, text = table.admitted(where)[table.firsts].tolist(), text.casefold()
    return [
        number for name, path, number in _ordered(table) if passes[number] and source in (None, name) and text in path
    ]


def shots(content: Content, part: slice) -> list[Shot]:
    """A part of a video's shots, each with its keyframes."""
    found = []
    for start in content.cuts[part]:
        end = content.shot(start)[1]
        first = min(bisect_left(content.times, start), len(content.times) - 1)
        times = content.times[first : max(first + 1, bisect_left(content.times, end))]
        frame = frame_id(content.id, times[len(times) // 2])
        sizes = [content.size(time) for time in times]
        found.append(Shot(start=start, end=end, times=times, sizes=sizes, frame=frame, thumbnail=thumbnail(frame)))
    return found
