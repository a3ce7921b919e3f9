"""The compiled matching of payloads: Hamming embedding pairs keypoints, and spatial verification tests the pairs."""

import math
from collections.abc import Sequence

import numpy as np

from indexer.engines.base import Blobs, in_shares
from indexer.kernels import bare_kernel, kernel
from search_api.retrieval.scoring.matching.hamming_embedding import Pairs, Probes, find_near, pair_up, workspace
from search_api.retrieval.scoring.matching.spatial_verification import best_proposal, covered, refit
from search_api.retrieval.settings import Effort, GeometrySettings

# The columns of a result
ALL_WEIGHT, AGREEING_WEIGHT, INLIER_WEIGHT, INLIERS, COVERED, KEYPOINTS, AFFINE = range(7)
COLUMNS = AFFINE + 6  # the affine map, (2, 3), takes the query's pixels to fractions of the frame's width and height


def match(probes: Probes, payloads: Sequence[Blobs], count: int, effort: Effort, rules: GeometrySettings) -> np.ndarray:
    """(forms, count, COLUMNS) float32: a row for each requested frame, zero for those that the engine did not have."""
    results = np.zeros((len(probes.forms), count, COLUMNS), np.float32)
    least = 24 if effort.refits else 128
    in_shares(lambda blobs: _match_all(probes, workspace(), effort, rules, blobs, results), payloads, least)
    return results


def inliers(probes: Probes, form: int, payload: bytes, effort: Effort, rules: GeometrySettings) -> np.ndarray:
    """The pairs that spatial verification confirms in one frame, as rows of x, y, u and v, heaviest first."""
    pairs, result = workspace(), np.zeros((1, 1, COLUMNS), np.float32)
    pairs.chosen[:] = 0
    _match_all(probes._replace(forms=probes.forms[form : form + 1]), pairs, effort, rules, Blobs.of([payload]), result)
    order = np.argsort(-pairs.chosen, kind="stable")[: np.count_nonzero(pairs.chosen)]
    for side in (pairs.query, pairs.frame):  # each keypoint once
        order = order[np.sort(np.unique(side[order], return_index=True)[1])]
    return np.column_stack([pairs.x[order], pairs.y[order], pairs.u[order], pairs.v[order]]).astype(float)


@kernel
def _match_all(
    probes: Probes, pairs: Pairs, effort: Effort, rules: GeometrySettings, blobs: Blobs, results: np.ndarray
) -> None:
    diagonal = math.hypot(probes.width, probes.height)
    order = np.argsort(blobs.starts - blobs.ends)  # longest first, so that each has time to prefetch all of the next
    for turn, index in enumerate(order):
        place, start = blobs.places[index], blobs.starts[index]
        following = blobs.starts[order[min(turn + 1, len(order) - 1)]]
        payload = blobs.data[start : blobs.ends[index]].view(np.uint64).reshape(-1, 3)[: len(pairs.at_frame)]
        found = find_near(probes, payload, pairs, effort.hamming, following - start)
        for form in range(len(probes.forms)):
            count = pair_up(probes, form, payload, pairs, found)
            _weigh(pairs, count, diagonal, payload, effort, rules, results[form, place])


@bare_kernel
def _total(weights: np.ndarray) -> np.float32:
    total = np.float32(0)
    for pair in range(len(weights)):
        total += weights[pair]
    return total


@bare_kernel
def _weigh(
    pairs: Pairs,
    count: int,
    diagonal: float,
    payload: np.ndarray,
    effort: Effort,
    rules: GeometrySettings,
    result: np.ndarray,
) -> None:
    result[KEYPOINTS] = len(payload) - 1
    if count:
        result[ALL_WEIGHT] = _total(pairs.weight[:count])
        enough = max(rules.decisive, result[ALL_WEIGHT] / 2)  # which leaves too little for a different transform
        proposer, result[AGREEING_WEIGHT] = best_proposal(pairs, count, diagonal, effort.proposals, enough, rules)
        if effort.refits or result[AGREEING_WEIGHT] >= rules.decisive:
            result[INLIER_WEIGHT], result[INLIERS] = refit(pairs, count, proposer, diagonal, rules, result[AFFINE:])
            result[COVERED] = covered(pairs, count) if result[INLIERS] else 0
            for column in range(6):
                result[AFFINE + column] /= np.float32(payload[0, column // 3])
