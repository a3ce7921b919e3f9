"""Spatial verification: each heavy pair proposes a similarity transform, and the best is refitted as an affine map."""

import math
from typing import Any

import numpy as np

from indexer.kernels import bare_kernel
from search_api.retrieval.scoring.matching.hamming_embedding import Pairs
from search_api.retrieval.settings import GeometrySettings

PAIR_BITS = 0x3FFF  # the low bits of a weight, which give way to the pair's number when the heaviest is sought


@bare_kernel
def best_proposal(
    pairs: Pairs, count: int, diagonal: float, proposals: int, enough: float, rules: GeometrySettings
) -> tuple[int, float]:
    """Of the heaviest pairs, the one whose transform gathers the most one-to-one weight, and that weight.

    As RANSAC does, it stops early, at the first that gathers `enough`.
    """
    ranks, bits = pairs.ranks, pairs.weight.view(np.uint32)
    for pair in range(count):
        ranks[pair] = (bits[pair] & ~PAIR_BITS) | pair
    winner, most = 0, 0.0
    for _ in range(min(count, proposals)):
        heaviest = np.uint32(0)
        for pair in range(count):
            heaviest = max(heaviest, ranks[pair])
        proposer = int(heaviest) & PAIR_BITS
        ranks[proposer] = 0
        if _choose_agreeing(pairs, count, proposer, diagonal, rules) > most * 1.0001:  # one-to-one can only be less
            weight, _ = _one_to_one(pairs, count)
            if weight > most * 1.0001:
                winner, most = proposer, weight
            if most >= enough:
                break
    return winner, most


@bare_kernel
def _alike(pairs: Pairs, pair: int, zoom: Any, cos: Any, sin: Any, rules: GeometrySettings) -> Any:
    turned = pairs.cos[pair] * cos + pairs.sin[pair] * sin
    return (abs(pairs.zoom[pair] - zoom) <= np.float32(rules.max_zoom)) & (turned >= np.float32(rules.min_cosine))


@bare_kernel
def _choose_agreeing(pairs: Pairs, count: int, proposer: int, diagonal: float, rules: GeometrySettings) -> np.float32:
    x0, y0, u0, v0 = pairs.x[proposer], pairs.y[proposer], pairs.u[proposer], pairs.v[proposer]
    zoom, cos, sin = pairs.zoom[proposer], pairs.cos[proposer], pairs.sin[proposer]
    scale = np.exp2(zoom)
    a, b = scale * cos, scale * sin
    slack, reach = np.float32((scale * rules.slack * diagonal) ** 2), np.float32(rules.reach**2)
    total = np.float32(0)
    for pair in range(count):
        x, y = pairs.x[pair] - x0, pairs.y[pair] - y0
        across, down = a * x - b * y, b * x + a * y
        miss_u, miss_v = pairs.u[pair] - u0 - across, pairs.v[pair] - v0 - down
        near = miss_u * miss_u + miss_v * miss_v <= slack + reach * (across * across + down * down)
        pairs.chosen[pair] = own = pairs.weight[pair] * np.float32(near & _alike(pairs, pair, zoom, cos, sin, rules))
        total += own
    return total


@bare_kernel
def _list_chosen(pairs: Pairs, count: int) -> Any:
    """Into `listed`, and how many they are."""
    listed = np.uint64(0)
    for pair in range(count):
        pairs.listed[listed] = pair
        listed += np.uint64(pairs.chosen[pair] > 0)
    return np.int64(listed)


@bare_kernel
def _one_to_one(pairs: Pairs, count: int) -> tuple[float, int]:
    """The weight and number of the chosen pairs when a keypoint counts once, on the side where that is less."""
    listed = pairs.listed[: _list_chosen(pairs, count)]
    query_weight, query_count = _once(listed, pairs.chosen, pairs.query, pairs.at_query)
    frame_weight, frame_count = _once(listed, pairs.chosen, pairs.frame, pairs.at_frame)
    return min(query_weight, frame_weight), min(query_count, frame_count)


@bare_kernel
def _once(listed: np.ndarray, weights: np.ndarray, keypoints: np.ndarray, heaviest: np.ndarray) -> tuple[float, int]:
    for pair in listed:
        heaviest[keypoints[pair]] = max(heaviest[keypoints[pair]], weights[pair])
    weight, count = 0.0, 0
    for pair in listed:
        weight, count = weight + heaviest[keypoints[pair]], count + (heaviest[keypoints[pair]] > 0)
        heaviest[keypoints[pair]] = 0
    return weight, count


@bare_kernel
def refit(
    pairs: Pairs, count: int, proposer: int, diagonal: float, rules: GeometrySettings, affine: np.ndarray
) -> tuple[float, int]:
    """Fit the six numbers of `affine` to the pairs that agree with `proposer`. Chooses its inliers, and gives their
    weight and number."""
    _choose_agreeing(pairs, count, proposer, diagonal, rules)
    zoom, cos, sin = pairs.zoom[proposer], pairs.cos[proposer], pairs.sin[proposer]
    least, scale = rules.min_to_refit, math.pow(2, zoom)
    for tolerance in rules.tolerances:
        listed = pairs.listed[: _list_chosen(pairs, count)]
        if len(listed) < least:
            return 0.0, 0
        least = 1
        _fit_affine(pairs, listed, scale * cos, scale * sin, rules.min_spread * diagonal, affine)
        a, b, c, d, e, f = affine[0], affine[1], affine[2], affine[3], affine[4], affine[5]
        allowed = np.float32((a * e - b * d) * (tolerance * diagonal) ** 2)
        for pair in range(count):
            x, y = pairs.x[pair], pairs.y[pair]
            miss_u, miss_v = a * x + b * y + c - pairs.u[pair], d * x + e * y + f - pairs.v[pair]
            near = miss_u * miss_u + miss_v * miss_v <= allowed
            pairs.chosen[pair] = pairs.weight[pair] * np.float32(near & _alike(pairs, pair, zoom, cos, sin, rules))
    return _one_to_one(pairs, count)


@bare_kernel
def covered(pairs: Pairs, count: int) -> float:
    """The area of a rectangle in the query that, evenly filled, spreads as the chosen pairs do."""
    listed = pairs.listed[: _list_chosen(pairs, count)]
    mx = my = xx = xy = yy = 0.0
    for pair in listed:
        x, y = np.float64(pairs.x[pair]), np.float64(pairs.y[pair])
        mx, my, xx, xy, yy = mx + x, my + y, xx + x * x, xy + x * y, yy + y * y
    n = max(1, len(listed))
    return 12 / n * math.sqrt(max(0, (xx - mx * mx / n) * (yy - my * my / n) - (xy - mx * my / n) ** 2))


@bare_kernel
def _fit_affine(pairs: Pairs, listed: np.ndarray, cos: float, sin: float, spread: float, affine: np.ndarray) -> None:
    """Weighted least squares on the listed pairs. Along a direction in which they spread less than `spread` pixels,
    as the letters of one word do, the map stays near the proposed similarity."""
    total = mx = my = mu = mv = xx = xy = yy = ux = uy = vx = vy = 0.0
    for pair in listed:
        w, x, y, u, v = np.float64(pairs.chosen[pair]), pairs.x[pair], pairs.y[pair], pairs.u[pair], pairs.v[pair]
        total, mx, my, mu, mv = total + w, mx + w * x, my + w * y, mu + w * u, mv + w * v
        xx, xy, yy = xx + w * x * x, xy + w * x * y, yy + w * y * y
        ux, uy, vx, vy = ux + w * u * x, uy + w * u * y, vx + w * v * x, vy + w * v * y
    mx, my, mu, mv, prior = mx / total, my / total, mu / total, mv / total, spread * spread
    xx, xy, yy = xx / total - mx * mx + prior, xy / total - mx * my, yy / total - my * my + prior
    ux, uy = ux / total - mu * mx + prior * cos, uy / total - mu * my - prior * sin
    vx, vy = vx / total - mv * mx + prior * sin, vy / total - mv * my + prior * cos
    for row, along_x, along_y, mean in ((0, ux, uy, mu), (3, vx, vy, mv)):
        a, b = (along_x * yy - along_y * xy) / (xx * yy - xy * xy), (along_y * xx - along_x * xy) / (xx * yy - xy * xy)
        affine[row], affine[row + 1], affine[row + 2] = a, b, mean - a * mx - b * my
