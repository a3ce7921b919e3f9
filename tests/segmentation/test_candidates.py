from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from indexer.candidates.agglomeration import average_linkage, regions, ward_linkage
from indexer.candidates.hierarchy import QUICK, THOROUGH, region_candidates
from indexer.candidates.masks import Candidates
from indexer.media.picture import resized
from search_api.values.regions import bounds


def test_the_first_few_candidates_hold_both_objects(scene, jaccard):
    found = region_candidates(scene.pixels, 8)
    assert len(found) == 8
    for truth in scene.disc, scene.bar:
        assert max(jaccard(found.mask(rank), truth) for rank in range(8)) > 0.9


def test_a_photograph_gives_the_same_varied_candidates_each_time(coffee, jaccard):
    pixels = resized(coffee.pixels, (256, 171))
    first, again = region_candidates(pixels, 20), region_candidates(pixels, 20)
    assert np.array_equal(first.members, again.members)
    assert max(jaccard(first.mask(a), first.mask(b)) for a in range(20) for b in range(a)) < 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (1, 256), (256, 3), (31, 30)])
@pytest.mark.parametrize("effort", [QUICK, THOROUGH])
def test_tiny_thin_and_flat_images_have_candidates(shape, effort):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    for pixels in noise, np.zeros_like(noise):
        found = region_candidates(pixels, 5, effort)
        assert len(found) and np.isfinite(found.scores).all() and found.members.any(axis=1).all()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(bool, st.tuples(st.integers(1, 20), st.integers(1, 7), st.integers(1, 7))))
def test_masks_and_their_boxes_survive_the_partition(masks):
    masks[:, 0, -1] |= ~masks.any(axis=(1, 2))
    found = Candidates.of_masks(masks, np.zeros(len(masks)))
    assert np.array_equal([found.mask(rank) for rank in range(len(found))], masks)
    assert np.allclose(found.boxes() * np.tile(masks.shape[:0:-1], 2), [bounds(mask) for mask in masks])


def plain_tree(leaves, pairs, cost):
    """Agglomeration by its definition. `cost` takes two regions' leaves, and the borders between them."""
    alive, merges = {leaf: [leaf] for leaf in range(leaves)}, []
    while len(alive) > 1:
        costs = {}
        for first, second in combinations(alive, 2):
            between = np.isin(pairs, alive[first]).any(axis=0) & np.isin(pairs, alive[second]).any(axis=0)
            if between.any():
                costs[first, second] = cost(alive[first], alive[second], between)
        merges.append(min(costs, key=costs.get))
        alive[leaves + len(merges) - 1] = alive.pop(merges[-1][0]) + alive.pop(merges[-1][1])
    return merges


@settings(max_examples=15)
@given(st.integers(2, 9), st.integers(0, 2**32))
def test_both_linkages_merge_as_their_definitions_say(leaves, seed):
    random = np.random.default_rng(seed)
    pairs = np.array([(a, b) for a, b in combinations(range(leaves), 2) if b == a + 1 or random.random() < 0.3]).T
    strengths, lengths = random.random((2, pairs.shape[1]))
    points, weights = random.normal(size=(leaves, 3)), random.random(leaves)

    def variance(members):
        centre = np.average(points[members], 0, weights[members])
        return weights[members] @ np.square(points[members] - centre).sum(axis=1)

    by_average = plain_tree(leaves, pairs, lambda _, __, between: np.average(strengths[between], 0, lengths[between]))
    by_ward = plain_tree(leaves, pairs, lambda a, b, _: variance(a + b) - variance(a) - variance(b))
    assert np.array_equal(average_linkage(leaves, pairs, strengths, lengths), by_average)
    assert np.array_equal(ward_linkage(pairs, points, weights), by_ward)
    last_two = regions(np.array(by_ward))[-2:]
    assert (last_two.sum(axis=0) == 1).all()
