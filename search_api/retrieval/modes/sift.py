"""`sift`: TNO's exhaustive matching. FLANN searches every stored descriptor, a shard at a time."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field

from indexer.engines.base import best
from indexer.features.sift import TILE_KEYPOINTS, root_sift
from indexer.parallel import each, slices
from indexer.store.filters import Filter
from indexer.store.frames import load_keypoints
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.mode import Mode, PlainQuery, Query
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot

TREES, NEIGHBOURS = 4, 10
KDTREE = 1  # FLANN's number for its randomised kd-trees
DESCRIPTOR_BYTES = 1800  # 128 floats, OpenCV's copy of them, four trees and FLANN's heaps
WORKING_BYTES = 3_000_000  # of the budget, for loading frames and merging neighbours
FEW_KEYPOINTS = 50  # a frame with fewer is normalised as if it had this many

_one_shard = threading.Lock()  # so that the budget holds for a server too, however many clients it has


@dataclass(frozen=True)
class Shard:
    """The kd-trees over the descriptors of some frames."""

    forest: "cv2.flann.Index"
    rows: np.ndarray  # each descriptor's row of the frame table
    is_everything: bool

    def nearest(self, roots: np.ndarray, checks: int) -> tuple[np.ndarray, np.ndarray]:
        """(n, at most NEIGHBOURS): rows and squared distances."""
        found, squares = self.forest.knnSearch(roots, min(NEIGHBOURS, len(self.rows)), params={"checks": checks})
        return self.rows[np.asarray(found, np.int64)], squares


def shards(snapshot: Snapshot, capacity: int, counts: np.ndarray) -> Iterator[Shard]:
    """Whole frames, at most `capacity` descriptors at a time. Fills in each frame's number of keypoints.

    Of a tiled frame only the strongest are taken, as many as an ordinary one has.
    """
    table, row = snapshot.table, 0
    roots = np.empty((min(capacity, len(table) * TILE_KEYPOINTS), 128), np.float32)
    while row < len(table):
        first, filled = row, 0
        while row < len(table) and filled + TILE_KEYPOINTS <= len(roots):
            descriptors = load_keypoints(snapshot.collection, table.frame(row)).descriptors[:TILE_KEYPOINTS]
            roots[filled : filled + len(descriptors)], counts[row] = root_sift(descriptors), len(descriptors)
            row, filled = row + 1, filled + len(descriptors)
        if filled:
            cv2.setRNGSeed(0)
            rows = np.repeat(np.arange(first, row, dtype=np.int32), counts[first:row])
            yield Shard(
                cv2.flann.Index(roots[:filled], {"algorithm": KDTREE, "trees": TREES}), rows, row - first == len(table)
            )


@dataclass(frozen=True)
class Votes(PlainQuery):
    """An example as the votes that its nearest neighbours gave their frames."""

    snapshot: Snapshot
    rows: np.ndarray  # ascending, of the frames that got any
    scores: np.ndarray

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The frames with the most votes."""
        admitted = self.snapshot.table.admitted(where)[self.rows]
        return best(self.snapshot.table.keys[self.rows[admitted]], self.scores[admitted], depth).keys

    def score(self, pool: Pool) -> Evidence:
        """By the votes."""
        return Evidence.of(np.bincount(self.rows, self.scores, len(self.snapshot.table))[pool.rows])


class Sift(Mode):
    """Every keypoint looks for its nearest neighbours in the whole store, without the engine."""

    batch: ClassVar[int] = 256

    enlarge: bool = True  # doubles a small object
    memory: Annotated[int, Field(ge=8, le=1 << 20)] = 4000  # MB that a pass may take
    checks: Annotated[int, Field(ge=NEIGHBOURS, le=1 << 16)] = 256  # leaves that FLANN visits for a keypoint

    @property
    def capacity(self) -> int:
        """How many descriptors a shard may hold."""
        return (self.memory * 10**6 - WORKING_BYTES) // DESCRIPTOR_BYTES

    def is_built(self, snapshot: Snapshot) -> bool:
        """Only when all descriptors fit one shard, which is then kept. Otherwise each search is a full pass."""
        held = snapshot.held.get("sift")
        return held is not None and len(held[0].rows) + TILE_KEYPOINTS <= self.capacity

    def queries(self, snapshot: Snapshot, examples: Sequence[Example]) -> list[Query]:
        """All examples share one pass over the store."""
        return self.vote(snapshot, each(lambda example: crop(example, self.enlarge).keypoints().descriptors, examples))

    def vote(self, snapshot: Snapshot, found: list[np.ndarray]) -> list[Query]:
        """One pass serves all examples' descriptors. Neighbours are merged over shards first, so shards do not show."""
        descriptors = np.concatenate(found)
        rows, squares = (
            np.zeros((len(descriptors), NEIGHBOURS), np.int32),
            np.full((len(descriptors), NEIGHBOURS), np.inf, "f4"),
        )

        def merge(shard: Shard, part: slice) -> None:
            more_rows, more_squares = shard.nearest(root_sift(descriptors[part]), self.checks)
            all_rows, all_squares = np.hstack([rows[part], more_rows]), np.hstack([squares[part], more_squares])
            order = np.argsort(all_squares, axis=1, kind="stable")[:, :NEIGHBOURS]
            rows[part], squares[part] = (
                np.take_along_axis(all_rows, order, 1),
                np.take_along_axis(all_squares, order, 1),
            )

        with _one_shard:
            if self.is_built(snapshot):
                kept, counts = snapshot.held["sift"]
                passing = iter([kept])
            else:
                snapshot.held.pop("sift", None)
                counts = np.zeros(len(snapshot.table), np.int64)
                passing = shards(snapshot, self.capacity, counts)
            for shard in passing:
                each(lambda part, shard=shard: merge(shard, part), slices(len(descriptors), 64, 256))  # type: ignore[misc]
                if shard.is_everything:
                    snapshot.held["sift"] = shard, counts
                del shard  # before the next is built
        ends = np.cumsum([len(own) for own in found])[:-1]
        return [
            _votes(snapshot, counts, *own) for own in zip(np.split(rows, ends), np.split(squares, ends), strict=True)
        ]


def _votes(snapshot: Snapshot, counts: np.ndarray, rows: np.ndarray, squares: np.ndarray) -> Votes:
    """A neighbour votes for its frame by how much nearer it is than the last."""
    known = np.isfinite(squares)
    farthest = np.where(known, squares, 0).max(axis=1, keepdims=True, initial=0)
    frames, places = np.unique(rows[known], return_inverse=True)
    votes = np.bincount(places, (farthest - squares)[known])
    return Votes(snapshot, frames, votes / np.sqrt(np.maximum(FEW_KEYPOINTS, counts[frames])))
