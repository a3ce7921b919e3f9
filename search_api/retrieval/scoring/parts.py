"""A query by parts: each of the object's finds its like among a frame's, wherever they lie and whatever is around."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexer.encoding.packed_parts import HEADER, PART_BYTES
from indexer.encoding.whitening import BYTE_SCALE, DIMENSIONS, Whitening, as_bytes
from indexer.engines.base import Blobs, in_shares
from indexer.features.parts import MAX_PARTS, Parts
from indexer.features.vectors import unit
from indexer.kernels import bare_kernel, dot, kernel
from indexer.media.picture import resized
from search_api.retrieval.settings import PartSettings


class Likeness(NamedTuple):
    """How well the parts of each frame match those of the object."""

    scores: np.ndarray  # (frames,)
    views: np.ndarray  # (frames, DIMENSIONS) unit: the matching parts together, which is the object as the frame has it
    boxes: np.ndarray  # (frames, 4): x, y, width and height as fractions


@dataclass(frozen=True)
class PartQuery:
    """An object as its parts."""

    vectors: np.ndarray  # (n, DIMENSIONS) int8
    shares: np.ndarray  # (n,) float32: how much of the object each part covers
    settings: PartSettings

    @classmethod
    def of(
        cls, scales: Sequence[np.ndarray], inside: np.ndarray | None, whitening: Whitening, settings: PartSettings
    ) -> "PartQuery":
        """From the object's patch tokens at some scales, which count alike. `inside` is its bool mask, of any size."""
        vectors, shares = [], []
        for patches in scales:
            parts = Parts.of(patches, settings.query_parts)
            cover = None if inside is None else 1.0 + resized(inside * np.uint8(255), patches.shape[1::-1]).ravel()
            areas = np.bincount(parts.labels.ravel(), cover)
            vectors.append(parts.vectors)
            shares.append(areas / areas.sum() / len(scales))
        return cls(as_bytes(whitening(np.vstack(vectors))), np.concatenate(shares, dtype=np.float32), settings)

    def compare(self, found: list[Blobs], count: int) -> Likeness:
        """With the packed parts of `count` frames."""
        own = Likeness(np.zeros(count), np.zeros((count, DIMENSIONS), np.float32), np.full((count, 4), np.nan))
        in_shares(lambda blobs: _compare(self.vectors, self.shares, self.settings, blobs, own), found, 64)
        return own._replace(views=unit(own.views))


@kernel
def _compare(query: np.ndarray, shares: np.ndarray, settings: PartSettings, blobs: Blobs, result: Likeness) -> None:
    theirs, scales = np.empty((MAX_PARTS, DIMENSIONS), np.int8), np.empty(MAX_PARTS, np.float32)
    heat = np.empty(256, np.float32)  # each part's best cosine; any label, even a damaged one, has a place
    for frame, place in enumerate(blobs.places):
        blob = blobs.data[blobs.starts[frame] : blobs.ends[frame]]
        count, rows, columns = blob[:HEADER].view(np.uint16).astype(np.int64)
        if not 0 < count <= MAX_PARTS or len(blob) != HEADER + count * PART_BYTES + rows * columns:
            continue
        _unpack(blob[HEADER:], theirs[:count], scales)
        heat[:], view = 0, result.views[place]
        for asked in range(len(query)):
            best, nearest = np.float32(0), 0
            for part in range(count):
                cosine = np.float32(dot(query[asked], theirs[part], DIMENSIONS)) * scales[part] / np.float32(BYTE_SCALE)
                heat[part] = max(heat[part], cosine)
                if cosine > best:
                    best, nearest = cosine, part
            weight = np.float32(shares[asked] * best**settings.power)
            result.scores[place] += weight
            for component in range(DIMENSIONS):
                view[component] += weight * scales[nearest] * np.float32(theirs[nearest, component])
        labels = blob[len(blob) - rows * columns :].reshape(rows, columns)
        _hottest_box(labels, heat - np.float32(settings.edge) * heat.max(), result.boxes[place])


@bare_kernel
def _unpack(packed: np.ndarray, parts: np.ndarray, scales: np.ndarray) -> None:
    for part in range(len(parts)):
        source, target = packed[part * PART_BYTES :], parts[part]
        for byte in range(PART_BYTES):
            target[byte], target[byte + PART_BYTES] = 2 * (source[byte] & 15) - 15, 2 * (source[byte] >> 4) - 15
        scales[part] = 1 / np.sqrt(np.float32(dot(target, target, DIMENSIONS)))


@kernel
def _hottest_box(labels: np.ndarray, heat: np.ndarray, box: np.ndarray) -> None:
    """The rectangle of patches with the largest sum, by Kadane's method from each top row at once."""
    rows, columns = labels.shape
    above = np.zeros((columns, rows + 1), np.float32)
    for row in range(rows):
        for column in range(columns):
            above[column, row + 1] = above[column, row] + heat[labels[row, column]]
    most, box[:] = np.float32(0), np.array((0.0, 0.0, 1.0, 1.0))
    for top in range(rows):
        for bottom in range(top + 1, rows + 1):
            total, left = np.float32(0), 0
            for column in range(columns):
                left = column if total <= 0 else left
                total = max(total, np.float32(0)) + above[column, bottom] - above[column, top]
                if total > most:
                    most, box[0], box[1] = total, left / columns, top / rows
                    box[2], box[3] = (column + 1 - left) / columns, (bottom - top) / rows
