"""From scored frames to hits: one for each photograph, and one for each appearance in a shot."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from indexer.store.table import FrameTable
from search_api.retrieval.hits import Found, Span
from search_api.retrieval.question import Group
from search_api.retrieval.scoring.evidence import Evidence, Scored
from search_api.retrieval.settings import HitSettings

Stretch = tuple[list[int], Span]  # some frames of a shot, by their places among the scored ones, and the time they span


@dataclass(frozen=True)
class Ranking:
    """Hits as columns, best first. Iterating over it makes the hits themselves."""

    evidence: Evidence  # a hit's score and odds, with the verdict and the box of its best frame
    rows: np.ndarray
    spans: list[Span | None]

    def __iter__(self) -> Iterator[Found]:
        scores, verified, boxes, log_odds = self.evidence
        return map(Found, scores.tolist(), self.rows.tolist(), verified.tolist(), boxes, log_odds.tolist(), self.spans)

    def with_falling_confidence(self) -> "Ranking":
        """With no confidence above that of a better hit. Those that are out of order share their mean."""
        from scipy.optimize import isotonic_regression  # it is slow to import, and only the default mode needs it

        falling = isotonic_regression(expit(self.evidence.log_odds), increasing=False).x.clip(1e-9, 1 - 1e-9)
        return replace(self, evidence=self.evidence._replace(log_odds=logit(falling)))


def find(
    table: FrameTable, scored: Scored, ranks: np.ndarray, group: Group, summed: bool, tuned: HitSettings
) -> Ranking:
    """The hits among scored frames.

    The evidence says where appearances start and end, and `ranks` are the scores that order them. Those differ after
    relevance feedback, which so leaves every appearance as the user saw it.
    """
    photographs = np.flatnonzero(np.isnan(table.shots[scored.rows, 0]))
    stretches = list(_stretches(table, scored, group, tuned))
    spans = [*[None] * len(photographs), *(span for _, span in stretches)]
    sizes = np.array([1] * len(photographs) + [len(places) for places, _ in stretches], np.int64)
    members = np.concatenate([photographs, *(places for places, _ in stretches)])  # of one hit after the other
    owners, firsts = np.repeat(np.arange(len(sizes)), sizes), sizes.cumsum() - sizes

    evidence, member_ranks = scored.evidence, ranks[members].astype(float)
    best = members[np.lexsort((-member_ranks, ~evidence.verified[members], owners))[firsts]]
    scores = (np.add if summed else np.maximum).reduceat(member_ranks, firsts)
    log_odds = np.maximum.reduceat(evidence.log_odds[members], firsts)
    order = np.argsort(-scores, kind="stable")
    of_hits = evidence.select(best)._replace(scores=scores, log_odds=log_odds)
    return Ranking(of_hits.select(order), scored.rows[best[order]], [spans[number] for number in order.tolist()])


def _stretches(table: FrameTable, scored: Scored, group: Group, tuned: HitSettings) -> Iterator[Stretch]:
    """Each shot of a video as a whole, or the appearances in it."""
    has_a_trace = (scored.evidence.verified | (scored.evidence.log_odds >= tuned.faint)).tolist()
    for places, shot in _shots(table, scored.rows):
        is_long = shot[1] - shot[0] > tuned.long_shot
        if group != "shot" and (is_long or any(has_a_trace[place] for place in places)):
            yield from _appearances(table, scored, np.array(places), shot, tuned)
        else:
            yield places, shot


def by_video(table: FrameTable, found: Iterable[Found], summed: bool) -> list[Found]:
    """One hit for each file: its best, which holds the others."""
    files: dict[int, list[Found]] = defaultdict(list)
    for each in found:
        files[table.owners[each.row]].append(each)
    grouped = [first._replace(more=tuple(rest)) for first, *rest in files.values()]
    if not summed:
        return grouped
    totals = [each._replace(score=each.score + sum(other.score for other in each.more)) for each in grouped]
    return sorted(totals, key=lambda each: -each.score)


def keyframe_span(table: FrameTable, row: int) -> Span:
    """The time for which a keyframe stands: until the next one, or the end of its shot."""
    starts, ends = _keyframe_spans(table, np.array([row]))
    return starts.item(), ends.item()


def _keyframe_spans(table: FrameTable, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and the ends of `keyframe_span`, for ascending rows of one shot."""
    ordinals = table.ordinals[rows]
    times = np.array([*table.content(rows[0]).times[ordinals[0] : ordinals[-1] + 2], np.inf])
    return times[ordinals - ordinals[0]], np.minimum(times[ordinals - ordinals[0] + 1], table.shots[rows[0], 1])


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
    starts, ends = _keyframe_spans(table, scored.rows[places])
    if evidence.likely.all():  # the usual case where an object is in thousands of shots, and so worth a short cut
        return [(places.tolist(), (starts[0].item(), ends[-1].item()))]
    seen, glimpsed = _presence(evidence, tuned)
    if not glimpsed.any():
        return [(places.tolist(), shot)]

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
