"""The last stage: hits, as users get them and as run files name them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from indexer.store.records import encoded, readable
from indexer.store.table import FrameTable


@dataclass(frozen=True)
class Hit:
    frame: str
    source: str
    path: str
    score: float
    verified: bool
    box: list[float] | None  # x, y, width, height in pixels of the original
    time: float | None
    start: float | None
    end: float | None
    date: str
    thumbnail: str
    kind: str
    width: int  # of the original
    height: int
    document: str  # its name in run and judgement files
    more: list["Hit"] = field(default_factory=list)  # when grouped by video: its other hits, best first

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"more": [hit.as_json() for hit in self.more]}


class Found(NamedTuple):
    """A hit before it is spelled out."""

    score: float
    row: int  # its best frame
    verified: bool
    box: np.ndarray  # as in `Evidence`
    span: tuple[float, float] | None  # None for a photograph
    more: tuple["Found", ...] = ()


def file_name(table: FrameTable, row: int) -> str:
    """In run and judgement files."""
    file = table.file(row)
    return encoded(f"{table.sources[file.source].name}/{file.path}" if table.several_sources else file.path)


def document_name(file: str, span: tuple[float, float] | None) -> str:
    return f"{file}#t={span[0]:.3f},{span[1]:.3f}" if span else file


def document(table: FrameTable, row: int) -> str:
    content = table.content(row)
    return document_name(file_name(table, row), None if content.fps is None else content.shot(table.time(row)))


def spell_out(table: FrameTable, found: Found) -> Hit:
    file, content, frame = table.file(found.row), table.content(found.row), table.frame(found.row)
    width, height = content.size(table.time(found.row))
    size = (width, height) * 2
    box = (
        None
        if np.isnan(found.box[0])
        else [round(value * side, 1) for value, side in zip(found.box.tolist(), size, strict=True)]
    )
    start, end = found.span or (None, None)
    return Hit(
        frame=frame,
        source=table.sources[file.source].name,
        path=readable(file.path),
        score=round(found.score, 6),
        verified=found.verified,
        box=box,
        time=table.time(found.row) if found.span else None,
        start=start,
        end=end,
        date=file.date.isoformat(),
        thumbnail=f"/api/frames/{frame}/thumbnail",
        kind=content.kind,
        width=width,
        height=height,
        document=document(table, found.row),
        more=[spell_out(table, other) for other in found.more],
    )
