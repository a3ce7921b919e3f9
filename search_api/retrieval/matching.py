"""The compiled rescoring of payloads: signatures pair keypoints, and geometry checks that the pairs agree."""

from typing import Any, NamedTuple

import numpy as np

from indexer.engines.base import Blobs
from indexer.features.sift import MAX_KEYPOINTS
from indexer.kernels import kernel, popcount
from indexer.parallel import each, slices
from indexer.vocabulary.payload import ANGLE_STEPS, RADIUS_STEPS, SCALE_STEPS

MAX_HAMMING, HAMMING_WIDTH = 46, 24.0  # of 128 bits: where pairs end, and how fast their weight falls before that
MAX_PAIRS = 16384  # in one frame; a grid or brick wall that gives more is paired again, more strictly
PROPOSALS = 40  # the heaviest pairs, each of which proposes a similarity transform
SLACK, REACH = 0.03, 0.3  # a pair may miss by this share of the query's diagonal, and of its distance from the proposer
MAX_TURN, MAX_ZOOM = 22, SCALE_STEPS  # and differ from the proposer by 31° and by a factor of 2, in payload steps
REFITS = (0.08, 0.05, 0.035)  # the shrinking tolerances of the affine refit, as shares of the query's diagonal
MIN_TO_REFIT = 4  # agreeing pairs

HAMMING_WEIGHTS = np.exp(-((np.arange(129) / HAMMING_WIDTH) ** 2)).astype(np.float32)
TURNS = (np.arange(4096) + 0.5) * (2 * np.pi / 4096)  # a polar angle's top 12 bits place a keypoint within half a pixel
COSINES, SINES = np.cos(TURNS).astype(np.float32), np.sin(TURNS).astype(np.float32)

# The columns of a result
ALL_WEIGHT, AGREEING_WEIGHT, INLIER_WEIGHT, INLIERS, KEYPOINTS, AFFINE = range(6)
COLUMNS = AFFINE + 6  # the affine map, (2, 3), takes the query's pixels to fractions of the frame's width and height


class Probes(NamedTuple):
    """A query's keypoints, each filed under its few nearest prototypes."""

    starts: np.ndarray  # (prototypes + 1,) int64: where each prototype's probes begin
    signatures: np.ndarray  # (m, 2) uint64
    owners: np.ndarray  # (m,) int32: the keypoint of each probe
    rarity: np.ndarray  # (prototypes,) float32
    positions: np.ndarray  # (n, 2) float32 pixels
    steps: np.ndarray  # (n, 2) int32: scale and orientation, in payload steps
    diagonal: float


class Pairs(NamedTuple):
    """Working space for one frame's pairs."""

    query: np.ndarray  # int32 keypoint numbers
    frame: np.ndarray
    weight: np.ndarray  # float32
    x: np.ndarray  # float32 pixels in the query
    y: np.ndarray
    u: np.ndarray  # and in the frame
    v: np.ndarray
    zoom: np.ndarray  # int32 payload steps, from the query's keypoint to the frame's
    turn: np.ndarray
    chosen: np.ndarray  # float32: the weight of a pair that fits the transform in hand, else 0
    at_query: np.ndarray  # float32, one for each keypoint; all 0 between uses
    at_frame: np.ndarray


def workspace(probes: Probes) -> Pairs:
    columns = [
        np.empty(MAX_PAIRS, "i4" if name in ("query", "frame", "zoom", "turn") else "f4") for name in Pairs._fields[:-2]
    ]
    return Pairs._make([*columns, np.zeros(len(probes.positions), "f4"), np.zeros(MAX_KEYPOINTS + 1, "f4")])


def match(probes: Probes, payloads: list[Blobs], count: int) -> np.ndarray:
    """(count, COLUMNS) float32: a row for each requested frame, zero for those that the engine did not have."""
    results = np.zeros((count, COLUMNS), np.float32)

    def run(blobs: Blobs) -> None:
        _match_all(
            probes,
            workspace(probes),
            blobs.data.view(np.uint64),
            blobs.starts // 8,
            blobs.ends // 8,
            blobs.places,
            results,
        )

    each(run, [blobs.part(part) for blobs in payloads for part in slices(len(blobs.places), 32)])
    return results


def inliers(probes: Probes, payload: bytes) -> tuple[np.ndarray, np.ndarray]:
    """One frame's (1, COLUMNS) result, and its inliers as rows of x, y, u and v, heaviest first."""
    words, pairs, result = np.frombuffer(payload, np.uint64), workspace(probes), np.zeros((1, COLUMNS), np.float32)
    pairs.chosen[:] = 0
    _match_all(probes, pairs, words, np.array([0]), np.array([len(words)]), np.array([0]), result)
    order = np.argsort(-pairs.chosen, kind="stable")[: np.count_nonzero(pairs.chosen)]
    for side in (pairs.query, pairs.frame):  # each keypoint once
        order = order[np.sort(np.unique(side[order], return_index=True)[1])]
    return result, np.column_stack([pairs.x[order], pairs.y[order], pairs.u[order], pairs.v[order]]).astype(float)


@kernel
def _match_all(
    probes: Probes,
    pairs: Pairs,
    words: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    places: np.ndarray,
    results: np.ndarray,
) -> None:
    for index in range(len(places)):
        payload, result = (
            words[starts[index] : ends[index]].reshape(-1, 3)[: len(pairs.at_frame)],
            results[places[index]],
        )
        count = pair_up(probes, payload, pairs)
        result[KEYPOINTS] = len(payload) - 1
        if count:
            result[ALL_WEIGHT] = pairs.weight[:count].sum()
            proposer, result[AGREEING_WEIGHT] = best_proposal(pairs, count, probes.diagonal)
            affine = result[AFFINE:].reshape(2, 3)
            result[INLIER_WEIGHT], result[INLIERS] = refit(pairs, count, proposer, probes.diagonal, affine)
            affine[0] /= np.float32(payload[0, 0])
            affine[1] /= np.float32(payload[0, 1])


@kernel
def pair_up(probes: Probes, payload: np.ndarray, pairs: Pairs) -> int:
    """Fill `pairs` from a (records, 3) uint64 payload, and return how many there are."""
    for limit in range(MAX_HAMMING, -8, -8):
        count = _similar(probes, payload, pairs, max(0, limit))
        if count < MAX_PAIRS:
            break
    query, frame, weight, at_query, at_frame = pairs.query, pairs.frame, pairs.weight, pairs.at_query, pairs.at_frame
    width, height = np.float32(payload[0, 0]), np.float32(payload[0, 1])
    for pair in range(count):
        word = np.int64(payload[frame[pair], 2])
        query[pair] = keypoint = probes.owners[query[pair]]
        weight[pair] = HAMMING_WEIGHTS[pairs.turn[pair]] * probes.rarity[word & 0xFFFF]
        at_query[keypoint] += weight[pair]
        at_frame[frame[pair]] += weight[pair]
        radius, theta = np.float32((word >> 16) & 0xFFFF) / np.float32(RADIUS_STEPS), (word >> 36) & 0xFFF
        pairs.u[pair] = (np.float32(0.5) + radius * COSINES[theta]) * width
        pairs.v[pair] = (np.float32(0.5) + radius * SINES[theta]) * height
        pairs.x[pair], pairs.y[pair] = probes.positions[keypoint, 0], probes.positions[keypoint, 1]
        pairs.zoom[pair] = ((word >> 48) & 0xFF) - probes.steps[keypoint, 0]
        pairs.turn[pair] = (((word >> 56) & 0xFF) - probes.steps[keypoint, 1]) & (ANGLE_STEPS - 1)
    for pair in range(count):  # a burst, one keypoint pairing with many, shares its weight
        weight[pair] *= weight[pair] / np.sqrt(at_query[query[pair]] * at_frame[frame[pair]])
    for pair in range(count):
        at_query[query[pair]] = at_frame[frame[pair]] = 0
    return count


@kernel
def _similar(probes: Probes, payload: np.ndarray, pairs: Pairs, limit: int) -> Any:
    """The hot loop. It leaves a pair's probe in `query`, its record in `frame` and its Hamming distance in `turn`."""
    starts, signatures, query, frame, distances = probes.starts, probes.signatures, pairs.query, pairs.frame, pairs.turn
    count, one = np.uint64(0), np.uint64(1)  # unsigned indices spare numba's test for negative ones
    for record in range(one, np.uint64(len(payload))):
        low, high, prototype = payload[record, 0], payload[record, 1], payload[record, 2] & np.uint64(0xFFFF)
        if prototype + one >= np.uint64(len(starts)):  # damage on disk must not crash the server
            continue
        first, last = np.uint64(starts[prototype]), np.uint64(starts[prototype + one])
        if count + last - first >= MAX_PAIRS:
            return MAX_PAIRS if limit else np.int64(count)
        for probe in range(first, last):
            distance = popcount(low ^ signatures[probe, 0]) + popcount(high ^ signatures[probe, 1])
            query[count], frame[count], distances[count] = probe, record, distance  # kept only if `count` moves on
            count += np.uint64(distance <= limit)
    return np.int64(count)


@kernel
def best_proposal(pairs: Pairs, count: int, diagonal: float) -> tuple[int, float]:
    """The pair whose transform gathers the most one-to-one weight, and that weight."""
    weights = pairs.weight[:count]
    least = np.partition(weights, count - PROPOSALS)[count - PROPOSALS] if count > PROPOSALS else np.float32(0)
    winner, most, tried = 0, 0.0, 0
    for proposer in range(count):
        if weights[proposer] >= least and tried < 2 * PROPOSALS:
            tried += 1
            if _choose_agreeing(pairs, count, proposer, diagonal) > most:  # one-to-one can only be less
                weight, _ = _one_to_one(pairs, count)
                if weight > most:
                    winner, most = proposer, weight
    return winner, most


@kernel
def _similarity(pairs: Pairs, pair: int) -> tuple[np.float32, np.float32]:
    """A pair's scale times the cosine and the sine of its rotation."""
    scale, angle = 2.0 ** (pairs.zoom[pair] / SCALE_STEPS), pairs.turn[pair] * (2 * np.pi / ANGLE_STEPS)
    return np.float32(scale * np.cos(angle)), np.float32(scale * np.sin(angle))


@kernel
def _alike(zoom: np.int32, turn: np.int32) -> np.bool:
    return (abs(zoom) <= MAX_ZOOM) & (((turn + MAX_TURN) & (ANGLE_STEPS - 1)) <= 2 * MAX_TURN)


@kernel
def _choose_agreeing(pairs: Pairs, count: int, proposer: int, diagonal: float) -> np.float32:
    x, y, u, v, zoom, turn, weight, chosen = (
        pairs.x,
        pairs.y,
        pairs.u,
        pairs.v,
        pairs.zoom,
        pairs.turn,
        pairs.weight,
        pairs.chosen,
    )
    x0, y0, u0, v0, zoom0, turn0 = x[proposer], y[proposer], u[proposer], v[proposer], zoom[proposer], turn[proposer]
    cos, sin = _similarity(pairs, proposer)
    slack, reach = np.float32((cos * cos + sin * sin) * (SLACK * diagonal) ** 2), np.float32(REACH**2)
    total = np.float32(0)
    for pair in range(count):
        across, down = cos * (x[pair] - x0) - sin * (y[pair] - y0), sin * (x[pair] - x0) + cos * (y[pair] - y0)
        miss_u, miss_v = u[pair] - u0 - across, v[pair] - v0 - down
        near = miss_u * miss_u + miss_v * miss_v <= slack + reach * (across * across + down * down)
        own = weight[pair] * np.float32(near & _alike(np.int32(zoom[pair] - zoom0), np.int32(turn[pair] - turn0)))
        chosen[pair] = own
        total += own
    return total


@kernel
def _one_to_one(pairs: Pairs, count: int) -> tuple[float, int]:
    """The weight and number of the chosen pairs when a keypoint counts once, on the side where that is less."""
    query_weight = frame_weight = 0.0
    query_count = frame_count = 0
    for pair in range(count):
        weight = pairs.chosen[pair]
        if weight:
            on_query, on_frame = pairs.at_query[pairs.query[pair]], pairs.at_frame[pairs.frame[pair]]
            query_weight, frame_weight = (
                query_weight + max(0, weight - on_query),
                frame_weight + max(0, weight - on_frame),
            )
            query_count, frame_count = query_count + (on_query == 0), frame_count + (on_frame == 0)
            pairs.at_query[pairs.query[pair]], pairs.at_frame[pairs.frame[pair]] = (
                max(weight, on_query),
                max(weight, on_frame),
            )
    for pair in range(count):
        pairs.at_query[pairs.query[pair]] = pairs.at_frame[pairs.frame[pair]] = 0
    return min(query_weight, frame_weight), min(query_count, frame_count)


@kernel
def refit(pairs: Pairs, count: int, proposer: int, diagonal: float, affine: np.ndarray) -> tuple[float, int]:
    """Fit `affine` to the pairs that agree with `proposer`. Chooses its inliers, and gives their weight and number."""
    _choose_agreeing(pairs, count, proposer, diagonal)
    if np.count_nonzero(pairs.chosen[:count]) < MIN_TO_REFIT:
        return 0.0, 0
    cos, sin = _similarity(pairs, proposer)
    x, y, u, v, zoom, turn, weight, chosen = (
        pairs.x,
        pairs.y,
        pairs.u,
        pairs.v,
        pairs.zoom,
        pairs.turn,
        pairs.weight,
        pairs.chosen,
    )
    zoom0, turn0 = zoom[proposer], turn[proposer]
    for tolerance in REFITS:
        if not _fit_affine(pairs, count, cos, sin, 0.02 * diagonal, affine):
            return 0.0, 0
        a, b, c, d, e, f = affine[0, 0], affine[0, 1], affine[0, 2], affine[1, 0], affine[1, 1], affine[1, 2]
        allowed = np.float32((a * e - b * d) * (tolerance * diagonal) ** 2)
        for pair in range(count):
            miss_u, miss_v = a * x[pair] + b * y[pair] + c - u[pair], d * x[pair] + e * y[pair] + f - v[pair]
            near = miss_u * miss_u + miss_v * miss_v <= allowed
            chosen[pair] = weight[pair] * np.float32(
                near & _alike(np.int32(zoom[pair] - zoom0), np.int32(turn[pair] - turn0))
            )
    return _one_to_one(pairs, count)


@kernel
def _fit_affine(pairs: Pairs, count: int, cos: Any, sin: Any, spread: float, affine: np.ndarray) -> bool:
    """Weighted least squares on the chosen pairs. Along a direction in which they spread less than `spread` pixels,
    as the letters of one word do, the map stays near the proposed similarity."""
    total = mx = my = mu = mv = xx = xy = yy = ux = uy = vx = vy = 0.0
    for pair in range(count):
        w = np.float64(pairs.chosen[pair])
        if w:
            x, y, u, v = pairs.x[pair], pairs.y[pair], pairs.u[pair], pairs.v[pair]
            total, mx, my, mu, mv = total + w, mx + w * x, my + w * y, mu + w * u, mv + w * v
            xx, xy, yy = xx + w * x * x, xy + w * x * y, yy + w * y * y
            ux, uy, vx, vy = ux + w * u * x, uy + w * u * y, vx + w * v * x, vy + w * v * y
    if not total:
        return False
    mx, my, mu, mv, prior = mx / total, my / total, mu / total, mv / total, spread * spread
    xx, xy, yy = xx / total - mx * mx + prior, xy / total - mx * my, yy / total - my * my + prior
    ux, uy = ux / total - mu * mx + prior * cos, uy / total - mu * my - prior * sin
    vx, vy = vx / total - mv * mx + prior * sin, vy / total - mv * my + prior * cos
    for row, along_x, along_y, mean in ((0, ux, uy, mu), (1, vx, vy, mv)):
        a, b = (along_x * yy - along_y * xy) / (xx * yy - xy * xy), (along_y * xx - along_x * xy) / (xx * yy - xy * xy)
        affine[row, 0], affine[row, 1], affine[row, 2] = a, b, mean - a * mx - b * my
    return True
