"""The thesis's two algorithms on ranked candidates, and its filter by a box.

`members` is (candidates, regions) bool, `clicked` holds each click's region, and `labels` is True for foreground.
"""

import numpy as np

from indexer.candidates.masks import Candidates
from search_api.segmentation.likelihood import box_overlaps
from search_api.segmentation.prepared import Prepared
from search_api.segmentation.prompts import Prompt
from search_api.segmentation.runs import signed

BOX_SLACK = 0.1  # share of the box by which a candidate may overhang a side, as people draw through an object's tips
BOX_WEIGHT = 20.0  # score for filling the box exactly: without it, the best candidate in a box is often a small part
ALTERNATIVES = 3  # as many as SAM gives
SEARCHED = 1000  # ranks in which they are sought
ALIKE = 0.8  # the Jaccard index from which a candidate is no real alternative


def clicked_regions(candidates: Candidates, prompt: Prompt) -> np.ndarray:
    """The region that each click lies in."""
    return candidates.regions[prompt.cells(candidates.regions.shape)]


def penalties(members: np.ndarray, clicked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each candidate, how many clicks it gets wrong."""
    return (members[:, clicked] != labels).sum(axis=1)


def best_masks(members: np.ndarray, clicked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Algorithm 1: ranks by penalty. The first is its answer, the earliest of those with the least."""
    return np.argsort(penalties(members, clicked, labels), kind="stable")


def admissible(members: np.ndarray, clicked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The thesis's M*: which candidates hold a foreground click and no background click."""
    return np.logical_and(members[:, clicked[labels]].any(axis=1), ~members[:, clicked[~labels]].any(axis=1))


def union_of_masks(members: np.ndarray, clicked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Algorithm 2: the first candidate that gets every click right, or else the union of M*."""
    right = np.flatnonzero(penalties(members, clicked, labels) == 0)
    return members[right[0]] if len(right) else members[admissible(members, clicked, labels)].any(axis=0)


def within_box(candidates: Candidates, prompt: Prompt) -> Candidates:
    """The candidates that the prompt's box surrounds, those that fill it first. If there are none, the box itself."""
    if prompt.box is None:
        return candidates
    regions = candidates.regions
    outside = np.bincount(regions[~prompt.window(regions.shape, BOX_SLACK)], minlength=candidates.members.shape[1])
    kept = ~candidates.members[:, outside > 0].any(axis=1) & candidates.members.any(axis=1)
    if not kept.any():
        return Candidates.of_masks(prompt.window(regions.shape)[None], np.zeros(1))
    inside = Candidates(regions, candidates.members[kept], candidates.scores[kept])
    scores = inside.scores + BOX_WEIGHT * box_overlaps(inside.boxes(), prompt)
    order = np.argsort(-scores, kind="stable")
    return Candidates(regions, inside.members[order], scores[order])


def fields(candidates: Candidates, chosen: np.ndarray, ranks: np.ndarray) -> list[np.ndarray]:
    """The `chosen` regions, then the first few candidates at `ranks` that differ from it and from one another."""
    members, picks = candidates.members[ranks[:SEARCHED]].astype(np.float32), [chosen]
    areas, fresh = members @ candidates.sizes, np.ones(len(members), bool)
    for _ in range(ALTERNATIVES):
        shared = members @ (candidates.sizes * picks[-1])
        fresh &= shared < ALIKE * (areas + candidates.sizes @ picks[-1] - shared)
        if fresh.any():
            picks.append(members[fresh.argmax()] > 0)
    return [signed(pick)[candidates.regions] for pick in picks]


def best_candidate(image: Prepared, prompt: Prompt, source: str) -> list[np.ndarray]:
    """The candidate of `source` that Algorithm 1 chooses, and then its alternatives, as fields."""
    candidates = within_box(image.candidates(source), prompt)
    ranks = best_masks(candidates.members, clicked_regions(candidates, prompt), prompt.labels)
    return fields(candidates, candidates.members[ranks[0]], ranks[1:])
