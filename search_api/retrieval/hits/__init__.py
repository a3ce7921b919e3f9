"""The last stage: hits, as users get them and as run files name them."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from indexer.store.metadata import Metadata
from indexer.store.records import encoded, readable
from indexer.store.spelling import utc_text
from indexer.store.table import FrameTable

Span = tuple[float, float]  # a start and an end, in seconds


@dataclass(frozen=True)
class Hit:
    """A photograph, or an appearance in a video, with its best frame."""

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
    confidence: float | None = None  # the chance that it shows the object, in the default mode
    more: list["Hit"] = field(default_factory=list)  # when grouped by video: its other hits, best first
    metadata: Metadata = field(default_factory=dict)  # the fields that its file was given
    added: str = ""  # when its file entered the collection, in UTC

    def as_json(self) -> dict[str, Any]:
        """As the command prints it and the server sends it."""
        return vars(self) | {"more": [hit.as_json() for hit in self.more]}


class Found(NamedTuple):
    """A hit before it is spelled out."""

    score: float
    row: int  # its best frame
    verified: bool
    box: np.ndarray  # as in `Evidence`
    log_odds: float
    span: Span | None  # None for a photograph
    more: tuple["Found", ...] = ()

    @property
    def confidence(self) -> float | None:
        """The chance that it shows the object, or None in a mode that cannot tell."""
        return None if math.isnan(self.log_odds) else round((1 + math.tanh(self.log_odds / 2)) / 2, 4)


def file_name(table: FrameTable, row: int) -> str:
    """What run and judgement files call the file of a row."""
    file = table.file(row)
    return encoded(f"{table.sources[file.source].name}/{file.path}" if table.several_sources else file.path)


def document_name(file: str, span: Span | None) -> str:
    """What they call a stretch of a file, or the whole of it."""
    return f"{file}#t={span[0]:.3f},{span[1]:.3f}" if span else file


def document(table: FrameTable, row: int) -> str:
    """What they call the photograph or the shot of a row."""
    content = table.content(row)
    return document_name(file_name(table, row), None if content.fps is None else content.shot(table.time(row)))


def spell_out(table: FrameTable, found: Found) -> Hit:
    """The hit with its names, and its box in pixels."""
    file, content, frame = table.file(found.row), table.content(found.row), table.frame(found.row)
    width, height = content.size(table.time(found.row))
    box = [round(share * side, 1) for share, side in zip(found.box.tolist(), (width, height) * 2, strict=True)]
    start, end = found.span or (None, None)
    return Hit(
        frame=frame,
        source=table.sources[file.source].name,
        path=readable(file.path),
        score=round(found.score, 6),
        verified=found.verified,
        box=None if math.isnan(box[0]) else box,
        time=table.time(found.row) if found.span else None,
        start=start,
        end=end,
        date=file.date.isoformat(),
        thumbnail=f"/api/frames/{frame}/thumbnail",
        kind=content.kind,
        width=width,
        height=height,
        document=document(table, found.row),
        confidence=found.confidence,
        more=[spell_out(table, other) for other in found.more],
        metadata=dict(file.metadata),
        added=utc_text(file.added),
    )
