"""Hamming embedding: keypoints of a query and of a frame pair when they share a prototype and their signatures are
close. Pairs are then weighted against burstiness."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from indexer.encoding.payload import (
    ANGLE_STEPS,
    PROTOTYPE_BITS,
    RADIUS_STEPS,
    RECORD,
    SCALE_STEPS,
    TOKEN_BITS,
    scale_steps,
    turn_steps,
)
from indexer.features.sift import MAX_KEYPOINTS, Keypoints
from indexer.kernels import CACHE_LINE, LANES, bare_kernel, count_up, kernel, near_lanes, popcount, prefetch
from search_api.retrieval.settings import KeypointSettings

MAX_PAIRS = 16384  # in one frame; a grid or brick wall that gives more is paired again, more strictly
PLANNED = 2048  # comparisons of a record with a block that are listed before they are made
RECORD_BYTES = RECORD.itemsize
PROTOTYPE_MASK = (1 << PROTOTYPE_BITS) - 1

TURNS = (np.arange(4096) + 0.5) * (2 * np.pi / 4096)  # a polar angle's top 12 bits place a keypoint within half a pixel
BEARINGS = np.column_stack([np.cos(TURNS), np.sin(TURNS)]).astype(np.float32)
ANGLES = np.arange(ANGLE_STEPS) * (2 * np.pi / ANGLE_STEPS)
ROTATIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]).astype(np.float32)


def uprightness(radians: np.ndarray, tuned: KeypointSettings) -> np.ndarray:
    """The weight of a match that is turned so far. Most objects stay upright, while chance matches turn any way."""
    nearness = np.exp((np.cos(radians) - 1) / tuned.upright_width**2)
    return tuned.turned_share + (1 - tuned.turned_share) * nearness


class Probes(NamedTuple):
    """A query's keypoints, each filed under its few nearest prototypes. They may be of several forms of one object,
    which are matched in one pass and weighed apart.

    They lie in blocks of LANES, and prototype p has the blocks `firsts[p]:firsts[p + 1]`. Every number that a payload
    could hold has a place in `firsts`, so that damage on disk cannot crash the server.
    """

    signatures: np.ndarray  # (blocks, 2, LANES) uint64
    forms: np.ndarray  # (forms, blocks) uint8: a bit for each lane that holds a probe of that form
    owners: np.ndarray  # (blocks, LANES) int32: the keypoint of each probe
    firsts: np.ndarray  # (prototypes + 1,) uint32
    rarity: np.ndarray  # (prototypes,) float32
    closeness: np.ndarray  # (129,) float32: the weight of a pair at each Hamming distance
    uprightness: np.ndarray  # (ANGLE_STEPS,) float32: and at each rotation between its keypoints
    positions: np.ndarray  # (n, 2) float32 pixels
    steps: np.ndarray  # (n, 2) int32: scale and orientation, in payload steps
    width: int  # of the object, in those pixels
    height: int

    @classmethod
    def of(
        cls,
        keypoints: Keypoints,
        forms: int,
        prototypes: np.ndarray,
        signatures: np.ndarray,
        rarity: np.ndarray,
        tuned: KeypointSettings,
    ) -> "Probes":
        """From each keypoint's (n, m) prototypes and (n, m, 2) signatures. Keypoint i is of form i % `forms`."""
        steps = np.column_stack([scale_steps(keypoints), turn_steps(keypoints.geometry[:, 3], ANGLE_STEPS)])
        placed = np.ascontiguousarray(keypoints.geometry[:, :2]), steps.astype(np.int32)
        closeness = np.exp(-((np.arange(129) / tuned.hamming_width) ** 2)).astype(np.float32)
        upright = uprightness(ANGLES, tuned).astype(np.float32)
        blocks = _file(prototypes, signatures, forms)
        return cls._make([*blocks, rarity, closeness, upright, *placed, keypoints.width, keypoints.height])


class Pairs(NamedTuple):
    """Working space for one frame's pairs."""

    query: np.ndarray  # uint32 keypoint numbers
    frame: np.ndarray
    ranks: np.ndarray  # uint32: which pairs have yet to propose, and how soon
    listed: np.ndarray  # uint32: the numbers of the chosen pairs
    planned: np.ndarray  # uint32: a record and a block that are yet to be compared, in 16 bits each
    weight: np.ndarray  # float32
    x: np.ndarray  # pixels in the query
    y: np.ndarray
    u: np.ndarray  # and in the frame
    v: np.ndarray
    zoom: np.ndarray  # doublings from the query's keypoint to the frame's
    cos: np.ndarray  # of the rotation between them
    sin: np.ndarray
    chosen: np.ndarray  # the weight of a pair that fits the transform in hand, else 0
    at_query: np.ndarray  # float32, one for each keypoint; all 0 between uses
    at_frame: np.ndarray
    found: np.ndarray  # uint64: a record, a block and its lanes that are near, in 16, 16 and 8 bits


class _Workspaces(threading.local):
    def __init__(self) -> None:
        room = MAX_PAIRS + MAX_KEYPOINTS
        numbers, values = np.empty((5, room), np.uint32), np.empty((9, room), np.float32)
        sums = np.zeros((2, MAX_KEYPOINTS + 1), np.float32)
        self.pairs = Pairs._make([*numbers, *values, *sums, np.empty(room, np.uint64)])


_workspaces = _Workspaces()


def workspace() -> Pairs:
    """This thread's room to match frames in, one after the other."""
    return _workspaces.pairs


@kernel
def _file(prototypes: np.ndarray, signatures: np.ndarray, form_count: int) -> Any:
    count = PROTOTYPE_MASK + 1
    sizes = np.bincount(prototypes.ravel(), minlength=count)
    firsts = np.zeros(count + 1, np.uint32)
    for prototype in range(count):
        firsts[prototype + 1] = firsts[prototype] + (sizes[prototype] + LANES - 1) // LANES
    blocks = int(firsts[-1])
    memory = np.zeros(2 * LANES * blocks + LANES, np.uint64)
    skip = -(np.int64(memory.ctypes.data) // 8) % LANES  # a block starts a cache line
    filed = memory[skip : skip + 2 * LANES * blocks].reshape(blocks, 2, LANES)
    forms, owners = np.zeros((form_count, blocks), np.uint8), np.zeros((blocks, LANES), np.int32)
    sizes[:] = 0
    for keypoint in range(len(prototypes)):
        for choice in range(prototypes.shape[1]):
            prototype = prototypes[keypoint, choice]
            block, lane = firsts[prototype] + sizes[prototype] // LANES, sizes[prototype] % LANES
            filed[block, 0, lane], filed[block, 1, lane] = signatures[keypoint, choice]
            owners[block, lane] = keypoint
            forms[keypoint % form_count, block] |= 1 << lane
            sizes[prototype] += 1
    return filed, forms, owners, firsts


@bare_kernel
def find_near(probes: Probes, payload: np.ndarray, pairs: Pairs, limit: int, ahead: int) -> Any:
    """Fill `pairs.found` from a (records, 3) uint64 payload, and return how many entries it has. Meanwhile the next
    payload, which lies `ahead` bytes on, is brought into the cache."""
    while True:
        found, count = _near(probes, payload, pairs, limit, ahead), 0
        for entry in pairs.found[:found]:
            count += popcount(entry & np.uint64(0xFF))
        if count < MAX_PAIRS or limit <= 0:
            return found
        limit = max(0, limit - 8)


@bare_kernel
def pair_up(probes: Probes, form: int, payload: np.ndarray, pairs: Pairs, found: int) -> Any:
    """Fill `pairs` with those of one form, and return how many there are."""
    query, frame, weight, at_query, at_frame = pairs.query, pairs.frame, pairs.weight, pairs.at_query, pairs.at_frame
    width, height = np.float32(payload[0, 0]), np.float32(payload[0, 1])
    pair, one = np.uint64(0), np.uint64(1)  # unsigned indices spare numba's test for negative ones
    for entry in pairs.found[:found]:
        record, block = entry >> np.uint64(24), (entry >> np.uint64(8)) & np.uint64(0xFFFF)
        lanes, word = entry & probes.forms[form, block], np.int64(payload[record, 2])
        radius = np.float32((word >> TOKEN_BITS) & (RADIUS_STEPS - 1)) / np.float32(RADIUS_STEPS)
        bearing = (word >> 36) & 0xFFF
        while lanes and pair < MAX_PAIRS:
            lane = np.uint64(popcount(~lanes & (lanes - one)))
            distance = popcount(payload[record, 0] ^ probes.signatures[block, 0, lane])
            distance += popcount(payload[record, 1] ^ probes.signatures[block, 1, lane])
            keypoint = np.uint64(probes.owners[block, lane])
            query[pair], frame[pair] = keypoint, record
            turn = ((word >> 56) - probes.steps[keypoint, 1]) & (ANGLE_STEPS - 1)
            own = probes.closeness[distance] * probes.uprightness[turn] * probes.rarity[word & PROTOTYPE_MASK]
            weight[pair] = own
            at_query[keypoint] += own
            at_frame[record] += own
            pairs.u[pair] = (np.float32(0.5) + radius * BEARINGS[bearing, 0]) * width
            pairs.v[pair] = (np.float32(0.5) + radius * BEARINGS[bearing, 1]) * height
            pairs.x[pair], pairs.y[pair] = probes.positions[keypoint, 0], probes.positions[keypoint, 1]
            pairs.zoom[pair] = np.float32(((word >> 48) & 0xFF) - probes.steps[keypoint, 0]) / np.float32(SCALE_STEPS)
            pairs.cos[pair], pairs.sin[pair] = ROTATIONS[turn, 0], ROTATIONS[turn, 1]
            lanes, pair = lanes & (lanes - one), pair + one
    count = np.int64(pair)
    for each in range(count):  # burstiness: a keypoint that pairs with many shares its weight among them
        weight[each] *= weight[each] / math.sqrt(at_query[query[each]] * at_frame[frame[each]])
    for each in range(count):
        at_query[query[each]] = at_frame[frame[each]] = 0
    return count


@bare_kernel
def _near(probes: Probes, payload: np.ndarray, pairs: Pairs, limit: int, ahead: int) -> Any:
    """The hot loop. An entry is always written, and kept only if `count` moves on: a branch there would be a guess."""
    signatures, found = probes.signatures, pairs.found
    count, first = np.uint64(0), 1
    while first < len(payload) and count < MAX_PAIRS:
        end, planned = _plan(probes.firsts, payload, first, pairs.planned, ahead)
        coming, stride = ahead + RECORD_BYTES * first, RECORD_BYTES * (end - first) // max(1, planned) + 1
        for entry in pairs.planned[:planned]:
            prefetch(payload, coming | CACHE_LINE)  # every other line, and `_plan` has fetched the rest
            record, block = np.uint64(entry >> 16), np.uint64(entry & 0xFFFF)
            lanes = near_lanes(signatures, block, payload[record, 0], payload[record, 1], limit)
            found[count] = np.uint64(entry) << np.uint64(8) | lanes
            count, coming = count + np.uint64(lanes != 0), coming + stride
        first = end
    return np.int64(count)


@bare_kernel
def _plan(firsts: np.ndarray, payload: np.ndarray, first: int, planned: np.ndarray, ahead: int) -> Any:
    """List each record from the `first` on with each block of its prototype, until there are about PLANNED. Returns the
    next record, and the length of the list. A loop of varying length would end in a wrong guess for every record."""
    count, record = np.uint64(0), np.uint64(first)
    while record < len(payload) and count < PLANNED:
        prefetch(payload, (ahead + RECORD_BYTES * np.int64(record)) & ~CACHE_LINE)
        prototype = payload[record, 2] & np.uint64(PROTOTYPE_MASK)
        entry = np.uint32(record << np.uint64(16) | np.uint64(firsts[prototype]))
        blocks = np.uint64(firsts[prototype + np.uint64(1)]) - np.uint64(firsts[prototype])
        count_up(planned, count, entry)
        if blocks > LANES:
            for step in range(np.int64(blocks)):
                planned[count + np.uint64(step)] = entry + step
        count, record = count + blocks, record + np.uint64(1)
    return np.int64(record), np.int64(count)
