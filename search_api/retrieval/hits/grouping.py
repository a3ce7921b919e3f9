"""From scored frames to hits: one for each photograph, shot, or separate appearance in a shot."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from indexer.store.table import FrameTable
from search_api.retrieval.hits import Found
from search_api.retrieval.question import Group
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.settings import HitSettings


def find(
    table: FrameTable, rows: np.ndarray, evidence: Evidence, group: Group, summed: bool, tuned: HitSettings
) -> list[Found]:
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
        is_whole = group == "shot" or not (end - start > tuned.long_shot or any(verified[place] for place in places))
        parts = (
            [(places, (start, end))] if is_whole else _appearances(table, rows, evidence, places, (start, end), tuned)
        )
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
    table: FrameTable,
    rows: np.ndarray,
    evidence: Evidence,
    places: list[int],
    shot: tuple[float, float],
    tuned: HitSettings,
) -> list[tuple[list[int], tuple[float, float]]]:
    """The stretches of a shot in which the object is seen, each with its frames' places; or else the whole shot."""
    scores, verified = evidence.scores[places], evidence.verified[places]
    is_long = shot[1] - shot[0] > tuned.long_shot
    if scores.max() <= 0:
        return [(places, shot)]
    present = verified | (scores >= tuned.faded * scores.max())

    def stretches() -> Iterator[tuple[list[int], tuple[float, float]]]:
        members: list[int] = []
        start = end = 0.0
        for place in np.array(places)[present].tolist():
            row = rows[place]
            if members and table.time(row) - end >= tuned.absence:
                yield members, (start, end)
                members = []
            start = start if members else table.time(row)
            later = table.content(row).times[table.ordinals[row] + 1 : table.ordinals[row] + 2]
            end = min([shot[1], *later])  # a frame stands for all the time until the next one
            members.append(place)
        yield members, (start, end)

    parts = list(stretches())
    return parts if len(parts) > 1 or is_long else [(places, shot)]
