"""From scored frames to hits: one for each photograph, and one for each appearance in a shot."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from indexer.store.table import FrameTable
from search_api.retrieval.fusion.leaders import sigmoid
from search_api.retrieval.hits import Found, Span
from search_api.retrieval.question import Group
from search_api.retrieval.scoring.evidence import Evidence, Scored
from search_api.retrieval.settings import HitSettings

Stretch = tuple[list[int], Span]  # some frames of a shot, by their places among the scored ones, and the time they span


def find(
    table: FrameTable, scored: Scored, ranks: np.ndarray, group: Group, summed: bool, tuned: HitSettings
) -> list[Found]:
    """The hits, best first.

    The evidence says where appearances start and end, and `ranks` are the scores that order them. Those differ after
    relevance feedback, which so leaves every appearance as the user saw it.
    """
    rows, evidence = scored.rows.tolist(), scored.evidence
    scores, verified, log_odds = ranks.tolist(), evidence.verified.tolist(), evidence.log_odds.tolist()

    def hit(places: list[int], span: Span) -> Found:
        best = max(places, key=lambda place: (verified[place], scores[place]))
        score = (sum if summed else max)(scores[place] for place in places)
        odds = max(log_odds[place] for place in places)
        return Found(score, rows[best], verified[best], evidence.boxes[best], odds, span)

    photographs = np.flatnonzero(np.isnan(table.shots[scored.rows, 0])).tolist()
    found = [Found(scores[at], rows[at], verified[at], evidence.boxes[at], log_odds[at], None) for at in photographs]
    has_a_trace = (evidence.verified | (evidence.log_odds >= tuned.faint)).tolist()
    for places, shot in _shots(table, scored.rows):
        is_long = shot[1] - shot[0] > tuned.long_shot
        if group != "shot" and (is_long or any(has_a_trace[place] for place in places)):
            found += [hit(*stretch) for stretch in _appearances(table, scored, np.array(places), shot, tuned)]
        else:
            found.append(hit(places, shot))
    return sorted(found, key=attrgetter("score"), reverse=True)


def by_video(table: FrameTable, found: list[Found], summed: bool) -> list[Found]:
    """One hit for each file: its best, which holds the others."""
    files: dict[int, list[Found]] = defaultdict(list)
    for each in found:
        files[table.owners[each.row]].append(each)
    grouped = [first._replace(more=tuple(rest)) for first, *rest in files.values()]
    if not summed:
        return grouped
    totals = [each._replace(score=each.score + sum(other.score for other in each.more)) for each in grouped]
    return sorted(totals, key=lambda each: -each.score)


def with_falling_confidence(found: list[Found]) -> list[Found]:
    """The hits, with no confidence above that of a better one. Those that are out of order share their mean."""
    from scipy.optimize import isotonic_regression  # it is slow to import, and only the default mode needs it

    chances = sigmoid(np.array([hit.log_odds for hit in found]))
    falling = isotonic_regression(chances, increasing=False).x.clip(1e-9, 1 - 1e-9)
    return [
        hit._replace(log_odds=odds) for hit, odds in zip(found, np.log(falling / (1 - falling)).tolist(), strict=True)
    ]


def keyframe_span(table: FrameTable, row: int) -> Span:
    """The time for which a keyframe stands: until the next one, or the end of its shot."""
    following = table.content(row).times[table.ordinals[row] + 1 : table.ordinals[row] + 2]
    return table.time(row), min([table.shots[row, 1].item(), *following])


def _shots(table: FrameTable, rows: np.ndarray) -> Iterator[Stretch]:
    places = np.flatnonzero(~np.isnan(table.shots[rows, 0]))
    owners, spans = table.owners[rows[places]].tolist(), table.shots[rows[places]].tolist()
    shots: dict[tuple[int, float, float], list[int]] = defaultdict(list)
    for place, owner, (start, end) in zip(places.tolist(), owners, spans, strict=True):
        shots[owner, start, end].append(place)
    return ((members, (start, end)) for (_, start, end), members in shots.items())


def _appearances(
    table: FrameTable, scored: Scored, places: np.ndarray, shot: Span, tuned: HitSettings
) -> list[Stretch]:
    """The stretches of a shot in which the object is seen, and apart from those the ones in which it faintly may be."""
    evidence = scored.evidence.select(places)
    seen, glimpsed = _presence(evidence, tuned)
    if not glimpsed.any():
        return [(places.tolist(), shot)]
    starts, ends = np.array([keyframe_span(table, row) for row in scored.rows[places].tolist()]).T

    def runs(present: np.ndarray) -> list[np.ndarray]:
        """What was left unscored between two likely frames has been sampled, so it does not part them."""
        members = np.flatnonzero(present)
        earlier, later = members[:-1], members[1:]
        is_sampled = (later == earlier + 1) & evidence.likely[earlier] & evidence.likely[later]
        is_apart = (starts[later] - ends[earlier] >= tuned.absence) & ~is_sampled
        return np.split(members, np.flatnonzero(is_apart) + 1) if len(members) else []

    stretches = runs(seen) + [run for run in runs(glimpsed) if not seen[run].any()]
    return [(places[run].tolist(), (starts[run[0]].item(), ends[run[-1]].item())) for run in stretches]


def _presence(evidence: Evidence, tuned: HitSettings) -> tuple[np.ndarray, np.ndarray]:
    """Which frames of one shot show the object, and which are at least glimpses of it."""
    if np.isnan(evidence.log_odds[0]):
        best = evidence.scores.max()
        seen = evidence.verified | ((best > 0) & (evidence.scores >= tuned.faded * best))
        return seen, seen
    floor = min(tuned.faint, evidence.log_odds.max() - tuned.margin)
    return evidence.likely, evidence.verified | (evidence.log_odds >= floor)
