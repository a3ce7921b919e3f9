"""Binary partition trees: neighbouring regions are merged, the most alike first, until one is left.

The leaves are numbered from 0, and each merge makes the region with the next number. A tree is its (leaves - 1, 2)
merges, each with the lower number first. `pairs` are the (2, borders) leaves that touch, and must connect them all.
"""

import numpy as np

from indexer.kernels import kernel

GONE = np.inf  # the cost of a border that lies inside a region, or that another border now stands for


def average_linkage(leaves: int, pairs: np.ndarray, strengths: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The tree in which two regions differ by the mean strength along their border."""
    merges = np.empty((leaves - 1, 2), np.int64)
    border_to = np.full(2 * leaves, -1)
    _by_average(np.array(pairs, np.int64, order="C"), strengths.astype(float), lengths.astype(float), border_to, merges)
    return merges


def ward_linkage(pairs: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The tree in which two regions differ by the variance that their union adds. Each leaf is a weighted point."""
    merges = np.empty((len(points) - 1, 2), np.int64)
    centres, masses = np.tile(points, (2, 1)).astype(float), np.tile(weights, 2).astype(float)  # with room for unions
    _by_ward(np.array(pairs, np.int64, order="C"), np.empty(pairs.shape[1]), centres, masses, merges)
    return merges


def regions(merges: np.ndarray) -> np.ndarray:
    """Every node but the root, as (nodes, leaves) bool, in the order in which they are merged away."""
    leaves = len(merges) + 1
    members = np.eye(2 * leaves - 1, leaves, dtype=bool)
    for union, (first, second) in enumerate(merges.tolist(), leaves):
        members[union] = members[first] | members[second]
    return members[merges.ravel()]


@kernel
def _by_average(
    ends: np.ndarray, costs: np.ndarray, lengths: np.ndarray, border_to: np.ndarray, merges: np.ndarray
) -> None:
    """Where both halves of a union touch one neighbour, their two borders become one."""
    for step in range(len(merges)):
        borders = _merge_cheapest(ends, costs, merges, step)
        for border in borders:
            border_to[ends[0, border]] = border
        for border in borders:
            kept = border_to[ends[0, border]]
            if kept != border:
                total = costs[kept] * lengths[kept] + costs[border] * lengths[border]
                lengths[kept] += lengths[border]
                costs[kept], costs[border] = total / lengths[kept], GONE


@kernel
def _by_ward(ends: np.ndarray, costs: np.ndarray, centres: np.ndarray, masses: np.ndarray, merges: np.ndarray) -> None:
    for border in range(len(costs)):
        costs[border] = _added_variance(centres, masses, ends[0, border], ends[1, border])
    for step in range(len(merges)):
        borders = _merge_cheapest(ends, costs, merges, step)
        first, second, union = merges[step, 0], merges[step, 1], len(merges) + 1 + step
        masses[union] = masses[first] + masses[second]
        for axis in range(centres.shape[1]):
            moment = masses[first] * centres[first, axis] + masses[second] * centres[second, axis]
            centres[union, axis] = moment / masses[union]
        for border in borders:
            costs[border] = _added_variance(centres, masses, ends[0, border], union)


@kernel
def _merge_cheapest(ends: np.ndarray, costs: np.ndarray, merges: np.ndarray, step: int) -> list[int]:
    """Merge the regions at the cheapest border. Gives the union's borders, with the neighbour as the first end."""
    cheapest, union = costs.argmin(), len(merges) + 1 + step
    first, second = ends[0, cheapest], ends[1, cheapest]
    merges[step, 0], merges[step, 1] = min(first, second), max(first, second)
    borders = []
    for border in range(len(costs)):
        near, far = ends[0, border], ends[1, border]
        near_inside, far_inside = near in (first, second), far in (first, second)
        if near_inside and far_inside:
            costs[border] = GONE
        elif (near_inside or far_inside) and costs[border] != GONE:
            ends[0, border], ends[1, border] = far if near_inside else near, union
            borders.append(border)
    return borders


@kernel
def _added_variance(centres: np.ndarray, masses: np.ndarray, first: int, second: int) -> float:
    squared_distance = 0.0
    for axis in range(centres.shape[1]):
        squared_distance += (centres[first, axis] - centres[second, axis]) ** 2
    return masses[first] * masses[second] / (masses[first] + masses[second]) * squared_distance
