"""Appearances in a shot from its keyframes, with a close look or two at each. No stretch of footage is decoded."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from indexer.media.content import Content
from indexer.media.picture import Picture
from search_api.appearances.appearance import TrackPoint
from search_api.appearances.evidence import Evidence
from search_api.appearances.footage import WORTH_FOLLOWING
from search_api.appearances.inquiry import Finding
from search_api.appearances.probing import probe
from search_api.appearances.screening import Lead, keyframe_after, keyframe_before
from search_api.appearances.target import FAINT, Target
from search_api.appearances.verdict import HIDDEN
from search_api.values.regions import Box

FADED = 0.45  # where even the shot's hottest keyframe is faint, one with this share of its heat shows the object too
CONVINCED = 0.9  # the confidence after which no second look is taken

Reader = Callable[[float], Picture]


def sketch(topic: Evidence, content: Content, leads: Sequence[Lead], read: Reader) -> list[Finding]:
    """Each run of keyframes that seem to show the object, with the chance that they do. The leads are of one shot."""
    found = []
    for run in _runs(content, leads):
        confidence, time, box = _verdict(topic.target, run, read)
        boxes = {lead.time: lead.box for lead in run if lead.box} | {time: box}
        track = tuple(TrackPoint(*point) for point in sorted(boxes.items()))
        start, end = _start(content, run[0]), _end(content, run[-1])
        found.append(Finding(topic.name, start, end, confidence, track, time, keyframes_only=True))
    return found


def _runs(content: Content, leads: Sequence[Lead]) -> list[list[Lead]]:
    least = min(FAINT, FADED * max(lead.heat for lead in leads))
    runs: list[list[Lead]] = []
    for lead in leads:
        if lead.is_sure or lead.heat >= least:
            if runs and _start(content, lead) - _end(content, runs[-1][-1]) <= HIDDEN:
                runs[-1].append(lead)
            else:
                runs.append([lead])
    return runs


def _verdict(target: Target, run: Sequence[Lead], read: Reader) -> tuple[float, float, Box]:
    """The confidence in a run, and when and where the object is seen best. A second look searches the whole frame."""
    best, *others = sorted(run, key=lambda lead: (not lead.is_sure, -lead.promise))
    if best.is_sure and best.box:
        return best.confidence, best.time, best.box

    def look(lead: Lead, hint: Lead) -> tuple[float, float, Box]:
        find = probe(target, read(lead.time), hint)
        return find.confidence(lead, lead.familiarity) if find.fit else 0.0, lead.time, find.box

    first = look(best, replace(best, confidence=0.0, familiarity=0.0))
    if first[0] >= CONVINCED or (first[0] < WORTH_FOLLOWING and not best.familiarity):
        return first
    second = others[0] if others else best
    return max(first, look(second, second))


def _start(content: Content, lead: Lead) -> float:
    shot_start, _ = content.shot(lead.time)
    is_first = not shot_start <= keyframe_before(content, lead.time) < lead.time
    return shot_start if is_first else _before(content, lead.time)


def _end(content: Content, lead: Lead) -> float:
    following, (_, shot_end) = keyframe_after(content, lead.time), content.shot(lead.time)
    return _before(content, following) if following < shot_end else shot_end


def _before(content: Content, keyframe: float) -> float:
    """When what a keyframe shows began, at a guess: halfway from the last frame that indexing looked at."""
    assert content.fps
    since = max(keyframe_before(content, keyframe), keyframe - 1 / content.fps)
    return round((since + keyframe) / 2, 3)
