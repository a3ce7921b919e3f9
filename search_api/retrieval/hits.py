"""From scored frames to hits: one for each photograph, shot, or separate appearance in a shot."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from indexer.store.records import encoded, readable
from indexer.store.table import FrameTable
from search_api.retrieval.mode import Evidence
from search_api.retrieval.question import Group

ABSENCE = 3.0  # seconds without the object that separate two appearances
LONG_SHOT = 20.0  # seconds; in a longer shot even a single appearance gets its own start and end
FADED = 0.5  # a frame still shows the object while it scores this share of the shot's best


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


def find(table: FrameTable, rows: np.ndarray, evidence: Evidence, group: Group, summed: bool) -> list[Found]:
    """Best first. `rows` ascend."""
    scores, verified, boxes = evidence.scores.tolist(), evidence.verified.tolist(), evidence.boxes
    listed, spans = rows.tolist(), table.shots[rows]
    in_video = ~np.isnan(spans[:, 0])
    found = [Found(scores[at], listed[at], verified[at], boxes[at], None) for at in np.flatnonzero(~in_video).tolist()]
    shots: dict[tuple[int, float, float], list[int]] = defaultdict(list)
    filmed = np.flatnonzero(in_video).tolist(), table.owners[rows[in_video]].tolist(), spans[in_video].tolist()
    for place, owner, (start, end) in zip(*filmed, strict=True):
        shots[owner, start, end].append(place)
    for (_, start, end), places in shots.items():
        is_whole = group == "shot" or not (end - start > LONG_SHOT or any(verified[place] for place in places))
        parts = [(places, (start, end))] if is_whole else _appearances(table, rows, evidence, places, (start, end))
        for members, span in parts:
            best = max(members, key=lambda place: (verified[place], scores[place]))
            score = (sum if summed else max)(scores[place] for place in members)
            found.append(Found(score, listed[best], verified[best], boxes[best], span))
    return sorted(found, key=attrgetter("score"), reverse=True)


def by_video(table: FrameTable, found: list[Found], summed: bool) -> list[Found]:
    files: dict[int, list[Found]] = defaultdict(list)
    for each in found:
        files[table.owners[each.row]].append(each)
    grouped = [first._replace(more=tuple(rest)) for first, *rest in files.values()]
    if summed:
        grouped = [each._replace(score=each.score + sum(other.score for other in each.more)) for each in grouped]
    return sorted(grouped, key=lambda each: -each.score) if summed else grouped


def _appearances(
    table: FrameTable, rows: np.ndarray, evidence: Evidence, places: list[int], shot: tuple[float, float]
) -> list[tuple[list[int], tuple[float, float]]]:
    """The stretches of a shot in which the object is seen, each with its frames' places; or else the whole shot."""
    scores, verified = evidence.scores[places], evidence.verified[places]
    is_long = shot[1] - shot[0] > LONG_SHOT
    if scores.max() <= 0:
        return [(places, shot)]
    present = verified | (scores >= FADED * scores.max())

    def stretches() -> Iterator[tuple[list[int], tuple[float, float]]]:
        members: list[int] = []
        start = end = 0.0
        for place in np.array(places)[present].tolist():
            row = rows[place]
            if members and table.time(row) - end >= ABSENCE:
                yield members, (start, end)
                members = []
            start = start if members else table.time(row)
            later = table.content(row).times[table.ordinals[row] + 1 : table.ordinals[row] + 2]
            end = min([shot[1], *later])  # a frame stands for all the time until the next one
            members.append(place)
        yield members, (start, end)

    parts = list(stretches())
    return parts if len(parts) > 1 or is_long else [(places, shot)]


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
