"""The compiled rescoring of payloads: signatures pair keypoints, and geometry checks that the pairs agree."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indexer.engines.base import Blobs, in_shares
from indexer.kernels import bare_kernel, kernel
from search_api.retrieval.matching.geometry import best_proposal, covered, refit
from search_api.retrieval.matching.pairs import MAX_HAMMING, Pairs, Probes, find_near, pair_up, workspace

# The columns of a result
ALL_WEIGHT, AGREEING_WEIGHT, INLIER_WEIGHT, INLIERS, COVERED, KEYPOINTS, AFFINE = range(7)
COLUMNS = AFFINE + 6  # the affine map, (2, 3), takes the query's pixels to fractions of the frame's width and height


class Effort(NamedTuple):
    hamming: int  # where pairs end
    proposals: int  # the heaviest pairs, each of which proposes a similarity transform
    refits: bool


FULL = Effort(MAX_HAMMING, 40, True)
SCREENING = Effort(42, 6, False)  # a third of the pairs, which have nearly all the weight
SCOUTING = SCREENING._replace(refits=True)  # enough to verify a plain match


def match(probes: Probes, payloads: Sequence[Blobs], count: int, effort: Effort) -> np.ndarray:
    """(forms, count, COLUMNS) float32: a row for each requested frame, zero for those that the engine did not have."""
    results = np.zeros((len(probes.forms), count, COLUMNS), np.float32)
    least = 24 if effort.refits else 128
    in_shares(lambda blobs: _match_all(probes, workspace(), effort, blobs, results), payloads, least)
    return results


def inliers(probes: Probes, form: int, payload: bytes) -> np.ndarray:
    """One frame's, as rows of x, y, u and v, heaviest first."""
    pairs, result = workspace(), np.zeros((1, 1, COLUMNS), np.float32)
    pairs.chosen[:] = 0
    _match_all(probes._replace(forms=probes.forms[form : form + 1]), pairs, FULL, Blobs.of([payload]), result)
    order = np.argsort(-pairs.chosen, kind="stable")[: np.count_nonzero(pairs.chosen)]
    for side in (pairs.query, pairs.frame):  # each keypoint once
        order = order[np.sort(np.unique(side[order], return_index=True)[1])]
    return np.column_stack([pairs.x[order], pairs.y[order], pairs.u[order], pairs.v[order]]).astype(float)


@kernel
def _match_all(probes: Probes, pairs: Pairs, effort: Effort, blobs: Blobs, results: np.ndarray) -> None:
    diagonal = math.hypot(probes.width, probes.height)
    for index, place in enumerate(blobs.places):
        start, following = blobs.starts[index], blobs.starts[min(index + 1, len(blobs.places) - 1)]
        payload = blobs.data[start : blobs.ends[index]].view(np.uint64).reshape(-1, 3)[: len(pairs.at_frame)]
        found = find_near(probes, payload, pairs, effort.hamming, following - start)
        for form in range(len(probes.forms)):
            _weigh(pairs, pair_up(probes, form, payload, pairs, found), diagonal, payload, effort, results[form, place])


@bare_kernel
def _weigh(pairs: Pairs, count: int, diagonal: float, payload: np.ndarray, effort: Effort, result: np.ndarray) -> None:
    result[KEYPOINTS] = len(payload) - 1
    if count:
        result[ALL_WEIGHT] = pairs.weight[:count].sum()
        proposer, result[AGREEING_WEIGHT] = best_proposal(pairs, count, diagonal, effort.proposals)
        if effort.refits:
            result[INLIER_WEIGHT], result[INLIERS] = refit(pairs, count, proposer, diagonal, result[AFFINE:])
            result[COVERED] = covered(pairs, count) if result[INLIERS] else 0
            for column in range(6):
                result[AFFINE + column] /= np.float32(payload[0, column // 3])
