"""Algorithm 2 on a shortlist.

Among thousands of candidates, some absurd one fits any few clicks, and the union of M* floods the image. The thesis
held that off with a box from other workers. Here the clicks give the bound: the extent of the likeliest candidate.
"""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from indexer.candidates.masks import Candidates
from indexer.media.picture import fitted
from search_api.segmentation.likelihood import centrality
from search_api.segmentation.prepared import Prepared
from search_api.segmentation.prompts import Prompt
from search_api.segmentation.selection import admissible, clicked_regions, fields, penalties, union_of_masks, within_box

CENTRAL = 10.0  # score for a click at the deepest point of the error
WRONG = 1.0  # score lost for a click that a candidate gets wrong: little, as the union can mend it
JUDGED = 400  # the best candidates, whose centrality is worked out
JUDGED_SIDE = 64  # on a grid with this longer side
GROWTH = 30.0  # score lost by a patch for a missed click, if it would double the extent
WHOLE = 0.8  # a candidate that fits every click ends Algorithm 2, so it must fill this much of the extent


@dataclass(frozen=True)
class Belief:
    """What the clicks so far say of the candidates, and the mask that they gave."""

    scores: np.ndarray  # (candidates,) after the clicks so far
    chosen: np.ndarray  # (regions,) bool


def combine(image: Prepared, prompt: Prompt, source: str) -> list[np.ndarray]:
    """The union that the clicks choose among the candidates of `source`, and then its alternatives, as fields."""
    candidates = within_box(image.candidates(source), prompt)
    belief = image.replayed(("combine", source), prompt, partial(_step, candidates))
    wrong = penalties(candidates.members, clicked_regions(candidates, prompt), prompt.labels)
    return fields(candidates, belief.chosen, np.lexsort((-belief.scores, wrong)))


def _step(candidates: Candidates, prompt: Prompt, before: Belief | None) -> Belief:
    members, labels = candidates.members, prompt.labels
    clicked = clicked_regions(candidates, prompt)
    before = before or Belief(candidates.scores, np.zeros(members.shape[1], bool))
    misses_last = members[:, clicked[-1]] != labels[-1] if prompt.clicks else np.zeros(len(members), bool)
    scores = before.scores - WRONG * misses_last
    if not labels.any():  # a box, and at most clicks off the object
        by_penalty_then_score = np.lexsort((-scores, penalties(members, clicked, labels)))
        return Belief(scores, members[by_penalty_then_score[0]])
    holding = members[:, clicked[labels]].any(axis=1)
    plausible = np.flatnonzero(holding & ~misses_last)
    judged = plausible[np.argsort(-scores[plausible], kind="stable")[:JUDGED]]
    if len(judged):
        size = fitted(prompt.width * JUDGED_SIDE, prompt.height * JUDGED_SIDE, JUDGED_SIDE)
        grid = cv2.resize(candidates.regions, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(int)
        scores[judged] += CENTRAL * centrality(members[judged].take(grid, axis=1), before.chosen[grid], prompt)
    likeliest = members[np.lexsort((-scores, ~holding))[0]]
    extent = _patched(likeliest, replace(candidates, scores=scores), before.chosen, clicked, labels)
    shortlist = _shortlist(candidates, extent, clicked, labels)
    return Belief(scores, union_of_masks(members[shortlist], clicked, labels))


def _patched(
    extent: np.ndarray, candidates: Candidates, shown: np.ndarray, clicked: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """`extent` with a patch from M* for each foreground click that it misses. What was `shown` before is no growth."""
    members, sizes = candidates.members, candidates.sizes
    allowed = admissible(members, clicked, labels)
    for region in clicked[labels]:
        patches = np.flatnonzero(allowed & members[:, region])
        if extent[region] or not len(patches):
            continue
        new_area = members[patches] @ (sizes * ~(extent | shown))
        growth = new_area / max(sizes @ extent, 1e-6)
        best = patches[np.argmax(candidates.scores[patches] - GROWTH * growth)]
        extent = extent | members[best]
    return extent


def _shortlist(candidates: Candidates, extent: np.ndarray, clicked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The ranks of the candidates that `extent` surrounds, largest first."""
    ranks = np.flatnonzero(~(candidates.members & ~extent).any(axis=1))
    areas = candidates.members[ranks] @ candidates.sizes
    right = penalties(candidates.members[ranks], clicked, labels) == 0
    kept = ~right | (areas >= WHOLE * (candidates.sizes @ extent))
    if not admissible(candidates.members[ranks[kept]], clicked, labels).any():
        kept |= right
    return ranks[kept][np.argsort(-areas[kept], kind="stable")]
