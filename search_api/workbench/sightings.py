"""A hit that someone kept, and where the collection has that frame now."""

from bisect import bisect_left
from typing import Annotated

from pydantic import BaseModel, Field

from indexer.errors import NotFound
from indexer.ids import FRAME_ID
from indexer.store.records import readable
from indexer.store.table import FrameTable
from search_api.retrieval.hits import Hit, document
from search_api.values.regions import Box
from search_api.values.schemas import Body, BoxField, Id

Seconds = Annotated[float, Field(ge=0, le=1e9)]


class ReportedHit(Body):
    """What a search said about a frame. The rest of a hit follows from the collection."""

    frame: Id
    box: BoxField | None = None
    score: float = Field(default=0.0, ge=-1e30, le=1e30)
    verified: bool = False
    start: Seconds | None = None
    end: Seconds | None = None


class Sighting(BaseModel):
    """Complete in itself, so that it still says what was judged once the file has left the collection."""

    frame: str
    box: list[float] | None
    score: float
    verified: bool
    time: float | None
    start: float | None
    end: float | None
    source: str
    path: str
    document: str
    date: str
    kind: str
    width: int
    height: int

    def hit(self) -> Hit:
        return Hit(**self.model_dump(include=set(Sighting.model_fields)), thumbnail=thumbnail(self.frame))


def thumbnail(frame: str) -> str:
    return f"/api/frames/{frame}/thumbnail"


def _nearest_rows(table: FrameTable, frame: str) -> list[int]:
    """For each copy of a frame's file, the row of the frame, or else of the nearest keyframe in its shot."""
    if not (parts := FRAME_ID.fullmatch(frame)) or not (copies := table.copies(parts[1])):
        return []
    time, rows = int(parts[2]) / 1000, []
    for number in copies:
        content = table.entry(number)[1]
        after = bisect_left(content.times, time)
        near = [
            (content.fps is not None and content.shot(kept) != content.shot(time), abs(kept - time), ordinal)
            for ordinal, kept in enumerate(content.times[max(0, after - 1) : after + 1], max(0, after - 1))
        ]
        rows.append(int(table.firsts[number]) + min(near)[2])
    return rows


def _place(table: FrameTable, row: int) -> dict[str, str]:
    file = table.file(row)
    source = table.sources[file.source].name
    return {"source": source, "path": readable(file.path), "document": document(table, row)}


def sighted(table: FrameTable, seen: ReportedHit) -> Sighting:
    if not (rows := table.rows_of([seen.frame]).tolist()):
        raise NotFound(f"there is no indexed frame with the id {seen.frame!r}")
    content, time, box = table.content(rows[0]), table.time(rows[0]), seen.box
    if box:
        down, across = Box(*box).window(content.width, content.height)
        box = [across.start, down.start, across.stop - across.start, down.stop - down.start]
    times: dict[str, float | None] = dict.fromkeys(("time", "start", "end"))
    if content.fps is not None:
        start, end = content.shot(time) if seen.start is None or seen.end is None else (seen.start, seen.end)
        times = {"time": time, "start": start, "end": end}
    facts = {"date": table.file(rows[0]).date.isoformat(), "kind": content.kind, "box": box}
    size = {"width": content.width, "height": content.height}
    return Sighting.model_validate(seen.model_dump() | times | facts | size | _place(table, rows[0]))


def copies_now(table: FrameTable, sighting: Sighting) -> list[Sighting]:
    """Under the name of each file that holds the frame today; as it was kept, if none does."""
    return [sighting.model_copy(update=_place(table, row)) for row in _nearest_rows(table, sighting.frame)] or [
        sighting
    ]
