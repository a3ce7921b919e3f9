"""The kernels that rescore payloads and parts, against plain NumPy."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.encoding import packed_parts, payload
from indexer.encoding.generation import PAYLOAD
from indexer.encoding.whitening import BYTE_SCALE, Whitening, evened
from indexer.engines.base import Blobs
from indexer.features.parts import Parts
from indexer.features.sift import Keypoints, detect, root_sift
from indexer.features.vectors import unit
from search_api.retrieval import quantising
from search_api.retrieval.scoring import global_vectors, matching, parts
from search_api.retrieval.scoring.keypoints import BestForm, KeypointScorer
from search_api.retrieval.scoring.matching.spatial_verification import PAIR_BITS
from search_api.retrieval.settings import DEFAULTS
from tests.helpers import photo, turned_crop

seeds = st.integers(0, 2**32 - 1)
tuned, geometry = DEFAULTS.keypoints, DEFAULTS.geometry


def match(lexicon, keypoints, blobs, effort=tuned.full):
    return matching.match(
        quantising.quantise(lexicon, keypoints, DEFAULTS).probes, [Blobs.of(blobs)], len(blobs), effort, geometry
    )[0]


def plain_match(lexicon, keypoints, blob, effort):
    """All pairs' weight, the best proposal's, and the refitted map with its inliers' weight, number and area."""
    records = np.frombuffer(blob, payload.RECORD)
    size, records = records[0]["signature"].astype(float), records[1:]
    roots, diagonal = root_sift(keypoints.descriptors), np.hypot(keypoints.width, keypoints.height)
    tried = lexicon.vocabulary.nearest(roots, tuned.probes)
    prototypes, signatures = tried.ravel(), lexicon.vocabulary.signatures(roots, tried).reshape(-1, 2)
    frame, probe = np.nonzero(payload.unpack(records)[0][:, None] == prototypes)
    hamming = np.bitwise_count(records["signature"][frame] ^ signatures[probe]).sum(axis=1)
    frame, probe, hamming = (values[hamming <= effort.hamming] for values in (frame, probe, hamming))
    query, records = probe // tried.shape[1], records[frame]
    weight = np.exp(-((hamming / tuned.hamming_width) ** 2)) * lexicon.rarity[prototypes[probe]]
    turn = (records["angle"] - payload.turn_steps(keypoints.geometry[query, 3], 256)) * 2 * np.pi / 256
    weight *= tuned.turned_share + (1 - tuned.turned_share) * np.exp((np.cos(turn) - 1) / tuned.upright_width**2)
    weight = weight**2 / np.sqrt(np.bincount(query, weight)[query] * np.bincount(frame, weight)[frame])
    polar = (
        (records["packed"] >> payload.TOKEN_BITS)
        / payload.RADIUS_STEPS
        * np.exp(2j * np.pi * (records["theta"] // 16 + 0.5) / 4096)
    )
    source = keypoints.geometry[query, :2] @ [1, 1j]
    target = (polar.real + 0.5) * size[0] + 1j * (polar.imag + 0.5) * size[1]
    zoom = (records["scale"].astype(int) - payload.scale_steps(keypoints)[query]) / payload.SCALE_STEPS
    similarity = 2**zoom * np.exp(1j * turn)

    def alike(k):
        return (abs(zoom - zoom[k]) <= geometry.max_zoom) & (np.cos(turn - turn[k]) >= geometry.min_cosine)

    def agreeing(k):
        moved = similarity[k] * (source - source[k])
        allowed = np.hypot(geometry.reach * abs(moved), geometry.slack * diagonal * abs(similarity[k]))
        return alike(k) & (abs(target - target[k] - moved) <= allowed)

    def one_to_one(chosen):
        return min(
            sum(weight[chosen & (side == point)].max() for point in set(side[chosen])) for side in (query, frame)
        )

    coarse = weight.astype(np.float32).view(np.uint32) & ~np.uint32(PAIR_BITS)  # as the kernel ranks them
    heaviest = np.argsort(coarse, kind="stable")[::-1][: effort.proposals]
    gathered = {k: round(one_to_one(agreeing(k)), 4) for k in heaviest}
    enough = max(geometry.decisive, weight.sum() / 2)
    winner = next((k for k in gathered if gathered[k] >= enough), max(gathered, key=gathered.get))
    chosen, prior, s = agreeing(winner), geometry.min_spread * diagonal, similarity[winner]
    best = one_to_one(chosen)
    points, goals = (
        np.column_stack([source.real, source.imag, np.ones(len(source))]),
        np.column_stack([target.real, target.imag]),
    )
    if chosen.sum() < geometry.min_to_refit or not (effort.refits or best >= geometry.decisive):
        return weight.sum(), best, 0, 0, 0, np.zeros((2, 3))
    for tolerance in geometry.tolerances:
        roots = np.sqrt(weight[chosen] / weight[chosen].sum())[:, None]
        known = np.vstack([roots * goals[chosen], prior * np.array([[s.real, s.imag], [-s.imag, s.real]])])
        affine = np.linalg.lstsq(np.vstack([roots * points[chosen], prior * np.eye(2, 3)]), known)[0].T
        allowed = np.linalg.det(affine[:, :2]) * (tolerance * diagonal) ** 2
        chosen = alike(winner) & (((points @ affine.T - goals) ** 2).sum(axis=1) <= allowed)
    return (
        weight.sum(),
        best,
        one_to_one(chosen),
        min(len(set(query[chosen])), len(set(frame[chosen]))),
        12 * np.sqrt(np.linalg.det(np.cov(points[chosen, :2].T, bias=True)).clip(0)),
        affine / size[:, None],
    )


@pytest.mark.parametrize(
    "query", [turned_crop(photo("astronaut"), (100, 20, 240, 240)), photo("motorcycle_left")[50:, 90:]]
)
@pytest.mark.parametrize("effort", [tuned.full, tuned.screening])
def test_matching(lexicon, frames, query, effort):
    keypoints, blobs = detect(np.ascontiguousarray(query)), [lexicon.fields(frame)[PAYLOAD] for frame in frames]
    results = match(lexicon, keypoints, blobs, effort)
    assert results[:, matching.AGREEING_WEIGHT].max() > 5
    for blob, result in zip(blobs, results, strict=True):
        *expected, affine = plain_match(lexicon, keypoints, blob, effort)
        np.testing.assert_allclose(result[: matching.KEYPOINTS], expected, rtol=2e-3, atol=1e-3)
        np.testing.assert_allclose(result[matching.AFFINE :], affine.ravel(), rtol=1e-2, atol=1e-4)


def test_a_wall_of_equal_keypoints_does_not_overflow(lexicon, frames):
    wall = Keypoints(np.resize(frames[0].geometry, (2000, 4)), np.repeat(frames[0].descriptors[:1], 2000, 0), 400, 400)
    wall.descriptors[::2] = frames[0].descriptors[1]
    result = match(lexicon, wall, [lexicon.fields(wall)[PAYLOAD]])
    assert np.isfinite(result).all() and result[0, matching.ALL_WEIGHT] > 0


@given(seeds)
def test_a_damaged_payload_is_harmless(lexicon, frames, seed):
    result = match(lexicon, frames[0], [np.random.default_rng(seed).bytes(24 * 300)])
    assert result[0, matching.INLIERS] < 6


@pytest.mark.parametrize(
    ("weight", "inliers", "cover", "others", "verified"),
    [(4, 21, 0.24, 24, True), (8, 16, 0.055, 5, False), (2.8, 46, 0.3, 47, False), (40, 100, 0.02, 30, True)],
    ids=["a small logo", "two shared letters", "railings", "a corner of the object"],
)
def test_verified_weighs_cover_and_chance(weight, inliers, cover, others, verified):
    result = np.zeros((1, matching.COLUMNS))
    columns = [matching.INLIER_WEIGHT, matching.INLIERS, matching.COVERED, matching.ALL_WEIGHT]
    result[0, columns] = weight, inliers, cover * 200 * 100, weight + others
    scorer = KeypointScorer(SimpleNamespace(width=200, height=100), 1000, DEFAULTS)
    assert [own.item() for own in scorer.verdicts(BestForm(result, np.zeros(1), np.zeros(1)))] == [True, verified]


WHITENING = evened(Whitening(np.zeros(384, "f4"), np.eye(384, dtype="f4")))


@given(seeds, st.integers(1, 7), st.integers(1, 7), st.integers(1, 30))
def test_parts_find_their_like(seed, rows, columns, count):
    random = np.random.default_rng(seed)
    patches = random.standard_normal((rows, columns, 384), np.float32)
    theirs = Parts.of(patches, count)
    query = parts.PartQuery.of(
        [patches[:3, :2] + random.standard_normal(384, np.float32) / 2], None, WHITENING, DEFAULTS.parts
    )
    (_, score), (_, view), (_, box) = query.compare([Blobs.of([packed_parts.pack(theirs, WHITENING)], [1])], 2)

    kept = unit(2 * np.floor(WHITENING(theirs.vectors) / packed_parts.WIDTH + 8).clip(0, 15) - 15)
    cosines = (query.vectors / BYTE_SCALE @ kept.T).clip(0)
    weights = query.shares * cosines.max(axis=1) ** DEFAULTS.parts.power
    assert score == pytest.approx(weights.sum(), rel=1e-3)
    np.testing.assert_allclose(view, unit(weights @ kept[cosines.argmax(axis=1)]), atol=1e-3)
    heat = (cosines.max(axis=0) - DEFAULTS.parts.edge * cosines.max())[theirs.labels]
    left, top, width, height = (box * ((columns, rows) * 2)).round().astype(int)
    sums = [
        heat[slice(*down), slice(*across)].sum()
        for down in combinations(range(rows + 1), 2)
        for across in combinations(range(columns + 1), 2)
    ]
    assert heat[top : top + height, left : left + width].sum() == pytest.approx(max(sums), abs=1e-3)


@given(seeds)
def test_damaged_parts_are_harmless(seed):
    random = np.random.default_rng(seed)
    patches = random.standard_normal((4, 4, 384), np.float32)
    whole = packed_parts.pack(Parts.of(patches), WHITENING)
    blobs = [random.bytes(len(whole)), whole[:6] + random.bytes(len(whole) - 6), whole[:100]]
    assert (
        parts.PartQuery.of([patches], None, WHITENING, DEFAULTS.parts).compare([Blobs.of(blobs)], 3).scores.max() < 0.1
    )


@given(seeds, st.lists(st.integers(0, 3), min_size=1, max_size=5))
def test_half_precision_vectors_are_unpacked_in_order_however_they_come(seed, counts):
    vectors = [np.random.default_rng([seed, count]).normal(size=(count, 6)).astype(np.float16) for count in counts]
    shuffled = np.array_split(np.random.default_rng(seed).permutation(len(counts)), 2)
    found = [Blobs.of([vectors[place].tobytes() for place in places], places.tolist()) for places in shuffled]
    rows, owners = global_vectors.unpacked(found, 6)
    assert (rows == np.vstack(vectors)).all() and (owners == np.repeat(np.arange(len(counts)), counts)).all()
