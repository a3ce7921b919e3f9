"""Which trails of a shot are the object, and how sure that is."""

import math
from collections.abc import Sequence
from itertools import pairwise

from scipy.special import expit

from search_api.appearances.boxes import centre, coincide, side
from search_api.appearances.identity import are_twins, chance
from search_api.appearances.screening import Lead
from search_api.appearances.trail import Trail

SAME = 0.76  # the share of the best trail's strength at which another is as likely the same thing as not
SAME_STEEPNESS = 25.0
BESIDE = 0.3  # what remains of the chance of a thing that is seen beside the object and is not its twin
HIDDEN = 1.5  # seconds for which an object may be out of sight within one appearance
NEARBY = 2.0  # sides from where it vanished, within which it must come back


def judge(trails: Sequence[Trail], leads: Sequence[Lead], refused: Sequence[float] = ()) -> list[tuple[Trail, float]]:
    """Each trail with the chance that it shows the object.

    The setting and the search's confidence say that the object is in the shot, not which thing it is. So they go to the
    best trail, and the others share in that as far as they seem to be the same thing, or its twin.
    """
    trails = [piece for trail in trails for piece in _unrefused(trail, leads, refused)]
    if not trails:
        return []
    ranked = sorted(trails, key=lambda trail: -trail.merit)
    best, familiarity = ranked[0], max(lead.familiarity for lead in leads)
    alike = [trail for trail in ranked if _sameness(trail, best) >= 0.5]
    in_shot = max(max(chance(trail.likeness, trail.best_fit, familiarity), _support(trail, leads)) for trail in alike)
    judged: list[tuple[Trail, float]] = []
    for whole in ranked:
        trail: Trail | None = whole
        confidence = max(in_shot * _sameness(whole, best), chance(whole.likeness))
        for better, _ in [pair for pair in judged if pair[1] >= confidence / 2]:
            if not trail or not (shared := trail.shared_with(better)):
                continue
            if _are_twins(trail, better):
                confidence = max(confidence, next(own for other, own in judged if other is better))
            elif shared > 0.5 * (trail.end - trail.start) and not _are_together(trail, better):
                confidence *= BESIDE
                break
            else:
                trail = trail.outside(better)
        if trail:
            judged.append((trail, confidence))
    return judged


def joined(judged: Sequence[tuple[Trail, float]]) -> list[tuple[Trail, float]]:
    """Trails between which the thing was only hidden for a moment, as one. Unlikely ones join only their like."""
    chains: list[tuple[Trail, float]] = []
    for trail, confidence in sorted(judged, key=lambda pair: pair[0].start):
        for place, (earlier, own) in enumerate(chains):
            if (own >= 0.5) == (confidence >= 0.5) and _continues(earlier, trail):
                chains[place] = earlier.followed_by(trail), max(own, confidence)
                break
        else:
            chains.append((trail, confidence))
    return chains


def _unrefused(trail: Trail, leads: Sequence[Lead], refused: Sequence[float]) -> list[Trail]:
    """A trail through a frame that was judged not relevant is on something else, but for the parts judged relevant."""
    cuts = sorted(step.time for time in refused if (step := trail.step_at(time)))
    if not cuts:
        return [trail]
    pieces = (trail.between(start + 1e-4, end) for start, end in pairwise([-1, *cuts, math.inf]))
    relevant = [lead.time for lead in leads if lead.is_judged]
    return [piece for piece in pieces if piece and any(map(piece.step_at, relevant))]


def _sameness(trail: Trail, best: Trail) -> float:
    """Strength above 1 is overshoot, as in a short trail that has just been learnt from, and asks no more of others."""
    return 1.0 if trail is best else float(expit(SAME_STEEPNESS * (trail.strength / min(1, best.strength) - SAME)))


def _support(trail: Trail, leads: Sequence[Lead]) -> float:
    """The search's highest confidence in a keyframe during the trail, unless it places the object elsewhere."""
    during = [(lead, step) for lead in leads if (step := trail.step_at(lead.time))]
    agreeing = [lead for lead, step in during if not (lead.is_placed and lead.box) or coincide(lead.box, step.box)]
    return max((lead.support(trail.likeness) for lead in agreeing), default=0.0)


def _are_together(trail: Trail, other: Trail) -> bool:
    """Whether they are on one thing for most of the time that they share."""
    pairs = [(step.box, theirs.box) for step in trail.steps if (theirs := other.step_at(step.time))]
    return sum(coincide(*pair) for pair in pairs) > len(pairs) / 2


def _are_twins(trail: Trail, better: Trail) -> bool:
    mutual = max(trail.twin, better.twin)
    return are_twins(mutual, better.likeness, trail.likeness) and not _are_together(trail, better)


def _continues(earlier: Trail, later: Trail) -> bool:
    last, first = earlier.steps[-1], later.steps[0]
    gap = first.time - last.until
    if not 0 <= gap <= HIDDEN or (gap > 0.25 and (last.at_edge or first.at_edge)):
        return False
    return math.dist(centre(last.box), centre(first.box)) <= NEARBY * side(last.box)
