"""A hit that someone kept, which other hits are the same appearance, and where the collection has it now."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, Field

from indexer.errors import NotFound
from indexer.ids import FRAME_ID
from indexer.store.metadata import Metadata
from indexer.store.records import readable
from indexer.store.spelling import utc_text
from indexer.store.table import FrameTable
from search_api.retrieval.hits import Hit, document
from search_api.values.regions import Box
from search_api.values.schemas import Body, BoxField, Id

# Seconds from a judged frame within which its stretch counts. A stretch can be a whole long shot, of which the
# judge saw one moment, and that must not speak for an appearance far away.
REACH = 10.0

Seconds = Annotated[float, Field(ge=0, le=1e9)]
FileName = Annotated[str, Field(max_length=4096)]


class ReportedHit(Body):
    """What a search said about a frame. The rest of a hit follows from the collection."""

    frame: Id
    box: BoxField | None = None
    score: float = Field(default=0.0, ge=-1e30, le=1e30)
    verified: bool = False
    confidence: float | None = Field(default=None, ge=0, le=1)
    start: Seconds | None = Field(default=None, description="Of the appearance. Without it, the whole shot is meant")
    end: Seconds | None = None
    source: FileName | None = Field(default=None, description="With `path`, tells copies of one file apart")
    path: FileName | None = None


class Sighting(BaseModel):
    """Complete in itself, so that it still says what was judged once the file has left the collection."""

    frame: str
    box: BoxField | None
    score: float
    verified: bool
    confidence: float | None = None
    time: float | None
    start: float | None
    end: float | None
    source: str
    path: str
    document: str = Field(pattern=r"^[^\x00-\x20]+$")  # one field of a TREC file
    date: str
    kind: str
    width: int
    height: int
    metadata: Metadata = {}
    added: str = ""

    @property
    def content(self) -> str:
        """The id of the file's bytes."""
        return self.frame.partition("-")[0]

    def hit(self) -> Hit:
        """As a search would give it."""
        return Hit(**self.model_dump(), thumbnail=thumbnail(self.frame))

    def is_appearance_of(self, hit: "Sighting") -> bool:
        """Whether a later hit shows what was kept here, though another query gave it another frame and other times.

        The page applies the same rule, in search/appearance.js.
        """
        if hit.frame == self.frame:
            return True
        if hit.content != self.content or self.time is None or hit.time is None:
            return False
        return hit._holds(self.time) or (self._holds(hit.time) and abs(hit.time - self.time) <= REACH)

    def _holds(self, time: float) -> bool:
        return self.start is not None and self.end is not None and self.start <= time < self.end


def thumbnail(frame: str) -> str:
    """The address of a frame's thumbnail."""
    return f"/api/frames/{frame}/thumbnail"


def sighted(table: FrameTable, seen: ReportedHit) -> Sighting:
    """A reported hit, completed from the collection."""
    rows = table.rows_of([seen.frame]).tolist()
    if not rows:
        raise NotFound(f"there is no indexed frame with the id {seen.frame!r}: perhaps its file was removed")
    row = next((row for row in rows if _names(table, row) == (seen.source, seen.path)), rows[0])
    content, time = table.content(row), table.time(row)
    width, height = content.size(time)
    facts = {"date": table.file(row).date.isoformat(), "kind": content.kind, "width": width, "height": height}
    facts["box"] = seen.box and _within(Box(*seen.box), width, height)
    times: dict[str, float | None] = dict.fromkeys(("time", "start", "end"))
    if content.fps is not None:
        start, end = content.shot(time) if seen.start is None or seen.end is None else (seen.start, seen.end)
        times = {"time": time, "start": start, "end": end}
    return Sighting.model_validate(seen.model_dump() | times | facts | _place(table, row))


def still_sighted(table: FrameTable, hits: Iterable[ReportedHit]) -> list[Sighting]:
    """Those of the hits whose files have not left the collection since the search."""
    return [sighted(table, seen) for seen in hits if not _has_left(table, seen.frame)]


def copies_now(table: FrameTable, sighting: Sighting) -> list[Sighting]:
    """Under the name of each file that holds the frame today, its own first; as it was kept, if none does."""
    copies = [sighting.model_copy(update=_place(table, row)) for row in _nearest_rows(table, sighting.frame)]
    copies.sort(key=lambda copy: (copy.source, copy.path) != (sighting.source, sighting.path))
    return copies or [sighting]


def _has_left(table: FrameTable, frame: str) -> bool:
    return bool(FRAME_ID.fullmatch(frame)) and not len(table.rows_of([frame]))


def _within(box: Box, width: int, height: int) -> list[int]:
    down, across = box.window(width, height)
    return [across.start, down.start, across.stop - across.start, down.stop - down.start]


def _nearest_rows(table: FrameTable, frame: str) -> list[int]:
    """For each copy of a frame's file, the row of the frame, or else of the nearest keyframe in its shot."""
    if not (parts := FRAME_ID.fullmatch(frame)):
        return []
    time, rows = int(parts[2]) / 1000, []
    for number in table.copies(parts[1]):
        content = table.entry(number)[1]
        first = max(0, bisect_left(content.times, time) - 1)
        near = [
            (content.fps is not None and content.shot(kept) != content.shot(time), abs(kept - time), ordinal)
            for ordinal, kept in enumerate(content.times[first : first + 2], first)
        ]
        rows.append(int(table.firsts[number]) + min(near)[2])
    return rows


def _names(table: FrameTable, row: int) -> tuple[str, str]:
    file = table.file(row)
    return table.sources[file.source].name, readable(file.path)


def _place(table: FrameTable, row: int) -> dict[str, Any]:
    """What tells copies of a file apart."""
    (source, path), file = _names(table, row), table.file(row)
    names = {"source": source, "path": path, "document": document(table, row)}
    return names | {"metadata": file.metadata, "added": utc_text(file.added)}
