"""Each compiled kernel against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.engines.base import Blobs
from indexer.engines.products import best_products, least_hamming, signs
from indexer.features.sift import Keypoints, detect, root_sift
from indexer.vocabulary import payload, tree
from indexer.vocabulary.generation import PAYLOAD, fit_lexicon
from search_api.retrieval import matching
from search_api.retrieval.local import quantise
from tests.helpers import photo, turned_crop

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def frames():
    return [detect(photo(name)) for name in ("astronaut", "coffee", "brick", "motorcycle_left", "motorcycle_right")]


@pytest.fixture(scope="module")
def lexicon(frames):
    return fit_lexicon(frames)


def as_blobs(*values):
    offsets = np.cumsum([0, *map(len, values)])
    return Blobs(np.arange(len(values)), np.frombuffer(b"".join(values), np.uint8), offsets[:-1], offsets[1:])


@given(seeds, st.integers(1, 70), st.integers(1, 5))
def test_best_products(seed, width, count):
    random = np.random.default_rng(seed)
    vectors, queries = (
        random.integers(-128, 128, (6, count, width), np.int8),
        random.integers(-128, 128, (2, width), np.int8),
    )
    expected = np.einsum("fvd,qd->fqv", vectors.astype(int), queries.astype(int))
    products, which = best_products(as_blobs(*map(bytes, vectors)), queries)
    assert (products == expected.max(axis=2)).all() and (which == expected.argmax(axis=2)).all()


@given(seeds, st.integers(1, 200))
def test_least_hamming(seed, width):
    vectors, centre = np.random.default_rng(seed).integers(-128, 128, (7, 3, width), np.int8), np.full(width, 2.5)
    expected = ((vectors > centre) != (vectors[0, 0] > centre)).sum(axis=2).min(axis=1)
    assert (
        least_hamming(signs(vectors, centre), np.array([5, 0, 2]), signs(vectors[0, 0], centre)).tolist()
        == expected[[5, 0, 2]].tolist()
    )


@given(seeds, st.integers(1, 40), st.integers(1, 4))
def test_nearest_centres(seed, centres, count):
    random = np.random.default_rng(seed)
    vectors, centres = random.random((30, 16), np.float32), random.random((centres, 16), np.float32)
    distances = np.linalg.norm(vectors[:, None] - centres, axis=2)
    found = np.take_along_axis(distances, tree.nearest_centres(vectors, centres, count), 1)
    np.testing.assert_allclose(found, np.sort(distances)[:, :count], atol=1e-4)


@given(seeds)
def test_recentre(seed):
    random = np.random.default_rng(seed)
    vectors, owners, centres = (
        random.random((20, 8), np.float32),
        random.integers(0, 9, 20, np.int32),
        random.random((9, 8), np.float32),
    )
    expected = [vectors[owners == k].mean(axis=0) if k in owners else centres[k].copy() for k in range(9)]
    tree._recentre(centres, vectors, owners)
    np.testing.assert_allclose(centres, expected, atol=1e-5)


def test_nearest_tokens(lexicon, frames):
    vocabulary, roots = lexicon.vocabulary, root_sift(frames[0].descriptors)
    prototypes, children = vocabulary.nearest(roots, 3), vocabulary.children.astype(int)
    rounded = (roots * tree.BYTE_SCALE + 0.5).astype(int)[:, None]
    expected = np.sort(((children[prototypes].reshape(len(roots), -1, 128) - rounded) ** 2).sum(axis=2))[:, :4]
    found = children.reshape(-1, 128)[vocabulary.tokens(roots, prototypes, 4)]
    assert (((found - rounded) ** 2).sum(axis=2) == expected).all()


def plain_match(probes, blob):
    """All pairs' weight, the best proposal's, and the refitted map with its inliers' weight and number."""
    records = np.frombuffer(blob, payload.RECORD)
    size, records = records[0]["signature"].astype(float), records[1:]
    prototypes = np.repeat(np.arange(len(probes.rarity)), np.diff(probes.starts))
    frame, probe = np.nonzero(records["prototype"][:, None] == prototypes)
    hamming = np.bitwise_count(records["signature"][frame] ^ probes.signatures[probe]).sum(axis=1)
    frame, probe, hamming = (values[hamming <= matching.MAX_HAMMING] for values in (frame, probe, hamming))
    query, records = probes.owners[probe], records[frame]
    weight = np.exp(-((hamming / matching.HAMMING_WIDTH) ** 2)) * probes.rarity[prototypes[probe]]
    weight = weight**2 / np.sqrt(np.bincount(query, weight)[query] * np.bincount(frame, weight)[frame])
    polar = records["radius"] / payload.RADIUS_STEPS * np.exp(2j * np.pi * (records["theta"] // 16 + 0.5) / 4096)
    source, target = probes.positions[query] @ [1, 1j], (polar.real + 0.5) * size[0] + 1j * (polar.imag + 0.5) * size[1]
    zoom, turn = records["scale"] - probes.steps[query, 0], records["angle"] - probes.steps[query, 1]
    similarity = 2 ** (zoom / payload.SCALE_STEPS) * np.exp(2j * np.pi * turn / payload.ANGLE_STEPS)

    def alike(k):
        return (abs(zoom - zoom[k]) <= matching.MAX_ZOOM) & (
            abs((turn - turn[k] + 128) % 256 - 128) <= matching.MAX_TURN
        )

    def agreeing(k):
        moved = similarity[k] * (source - source[k])
        allowed = np.hypot(matching.REACH * abs(moved), matching.SLACK * probes.diagonal * abs(similarity[k]))
        return alike(k) & (abs(target - target[k] - moved) <= allowed)

    def one_to_one(chosen):
        return min(
            sum(weight[chosen & (side == point)].max() for point in set(side[chosen])) for side in (query, frame)
        )

    winner = max(sorted(np.argsort(-weight)[: matching.PROPOSALS]), key=lambda k: round(one_to_one(agreeing(k)), 4))
    chosen, prior, s = agreeing(winner), 0.02 * probes.diagonal, similarity[winner]
    best = one_to_one(chosen)
    points, goals = (
        np.column_stack([source.real, source.imag, np.ones(len(source))]),
        np.column_stack([target.real, target.imag]),
    )
    if chosen.sum() < matching.MIN_TO_REFIT:
        return weight.sum(), best, 0, 0, np.zeros((2, 3))
    for tolerance in matching.REFITS:
        roots = np.sqrt(weight[chosen] / weight[chosen].sum())[:, None]
        known = np.vstack([roots * goals[chosen], prior * np.array([[s.real, s.imag], [-s.imag, s.real]])])
        affine = np.linalg.lstsq(np.vstack([roots * points[chosen], prior * np.eye(2, 3)]), known)[0].T
        allowed = np.linalg.det(affine[:, :2]) * (tolerance * probes.diagonal) ** 2
        chosen = alike(winner) & (((points @ affine.T - goals) ** 2).sum(axis=1) <= allowed)
    return (
        weight.sum(),
        best,
        one_to_one(chosen),
        min(len(set(query[chosen])), len(set(frame[chosen]))),
        affine / size[:, None],
    )


@pytest.mark.parametrize(
    "query", [turned_crop(photo("astronaut"), (100, 20, 240, 240)), photo("motorcycle_left")[50:, 90:]]
)
def test_matching(lexicon, frames, query):
    probes, blobs = (
        quantise(lexicon, detect(np.ascontiguousarray(query)))[1],
        [lexicon.fields(f)[PAYLOAD] for f in frames],
    )
    results = matching.match(probes, [as_blobs(*blobs)], len(blobs))
    assert results[:, matching.INLIERS].max() > 20
    for blob, result in zip(blobs, results, strict=True):
        *expected, affine = plain_match(probes, blob)
        np.testing.assert_allclose(result[: matching.KEYPOINTS], expected, rtol=2e-3, atol=1e-4)
        np.testing.assert_allclose(result[matching.AFFINE :], affine.ravel(), rtol=1e-2, atol=1e-4)


def test_a_wall_of_equal_keypoints_does_not_overflow(lexicon, frames):
    wall = Keypoints(np.resize(frames[0].geometry, (2000, 4)), np.repeat(frames[0].descriptors[:1], 2000, 0), 400, 400)
    wall.descriptors[::2] = frames[0].descriptors[1]
    result = matching.match(quantise(lexicon, wall)[1], [as_blobs(lexicon.fields(wall)[PAYLOAD])], 1)
    assert np.isfinite(result).all() and result[0, matching.ALL_WEIGHT] > 0


@given(seeds)
def test_a_damaged_payload_is_harmless(lexicon, frames, seed):
    result = matching.match(quantise(lexicon, frames[0])[1], [as_blobs(np.random.default_rng(seed).bytes(24 * 300))], 1)
    assert result[0, matching.INLIERS] < 6
