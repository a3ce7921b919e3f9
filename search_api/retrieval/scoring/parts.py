"""A query by parts: each of the object's finds its like among a frame's, wherever they lie and whatever is around."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexer.encoding.packed_parts import HEADER, PART_BYTES
from indexer.encoding.panels import as_panels, multiply
from indexer.encoding.whitening import BYTE_SCALE, DIMENSIONS, Whitening, as_bytes
from indexer.engines.base import Blobs, in_shares
from indexer.features.parts import MAX_PARTS, Parts
from indexer.kernels import CACHE_LINE, bare_kernel, dot, kernel, prefetch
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
        panels = as_panels(self.vectors)
        in_shares(lambda blobs: _compare(panels, self.shares, self.settings, blobs, own), found, 128)
        return own


@kernel
def _compare(query: np.ndarray, shares: np.ndarray, settings: PartSettings, blobs: Blobs, result: Likeness) -> None:
    theirs, scales = np.zeros((MAX_PARTS, DIMENSIONS), np.int16), np.empty(MAX_PARTS, np.float32)
    products = np.empty((MAX_PARTS, query.shape[0] * query.shape[2]), np.int32)
    best, nearest = np.empty(products.shape[1], np.float32), np.empty(products.shape[1], np.int32)
    heat = np.empty(256, np.float32)  # each part's best cosine; any label, even a damaged one, has a place
    for frame, place in enumerate(blobs.places):
        blob = blobs.data[blobs.starts[frame] : blobs.ends[frame]]
        header = blob[:HEADER].view(np.uint16)
        count, rows, columns = np.int64(header[0]), np.int64(header[1]), np.int64(header[2])
        if not 0 < count <= MAX_PARTS or len(blob) != HEADER + count * PART_BYTES + rows * columns:
            continue
        following = blobs.starts[min(frame + 1, len(blobs.places) - 1)] - blobs.starts[frame]
        _unpack(blob[HEADER:], theirs[:count], scales, following)
        multiply(theirs, count, query, products)
        hottest = _best_matches(products[:count], scales, best, nearest, heat)
        view = result.views[place]
        for asked in range(len(shares)):
            weight = np.float32(shares[asked] * best[asked] ** settings.power)
            result.scores[place] += weight
            _add_multiple(view, weight * scales[nearest[asked]], theirs[nearest[asked]])
        _normalise(view)
        heat -= np.float32(settings.edge) * hottest
        _hottest_box(blob[len(blob) - rows * columns :].reshape(rows, columns), heat, result.boxes[place])


@bare_kernel
def _unpack(packed: np.ndarray, parts: np.ndarray, scales: np.ndarray, ahead: int) -> None:
    """The parts, and what makes each a unit vector. Meanwhile those that lie `ahead` bytes on are fetched."""
    for part in range(len(parts)):
        source, target = packed[part * PART_BYTES :], parts[part]
        prefetch(source, ahead)
        prefetch(source, ahead + CACHE_LINE)
        for byte in range(PART_BYTES):
            target[byte], target[byte + PART_BYTES] = 2 * (source[byte] & 15) - 15, 2 * (source[byte] >> 4) - 15
        scales[part] = np.float32(dot(target, target, DIMENSIONS))
    for part in range(len(parts)):
        scales[part] = np.float32(1) / np.sqrt(scales[part])


@bare_kernel
def _best_matches(
    products: np.ndarray, scales: np.ndarray, best: np.ndarray, nearest: np.ndarray, heat: np.ndarray
) -> np.float32:
    """For each of the object's parts its `best` cosine and the `nearest` of the frame's parts, and for each of those
    its own best cosine as `heat`. None is below 0. Returns the highest of all."""
    best[:], nearest[:], heat[:], hottest = 0, 0, 0, np.float32(0)
    for part in range(len(products)):
        own, scale, largest = products[part], scales[part] / np.float32(BYTE_SCALE), np.int32(0)
        for asked in range(len(own)):
            cosine = np.float32(own[asked]) * scale
            is_better = cosine > best[asked]
            best[asked], nearest[asked] = cosine if is_better else best[asked], part if is_better else nearest[asked]
            largest = max(largest, own[asked])
        heat[part] = np.float32(largest) * scale
        hottest = max(hottest, heat[part])
    return hottest


@bare_kernel
def _add_multiple(total: np.ndarray, factor: np.float32, vector: np.ndarray) -> None:
    for component in range(DIMENSIONS):
        total[component] += factor * np.float32(vector[component])


@bare_kernel
def _normalise(vector: np.ndarray) -> None:
    squares = np.float32(0)
    for component in range(DIMENSIONS):
        squares += vector[component] * vector[component]
    scale = np.float32(1) / max(np.sqrt(squares), np.float32(1e-12))
    for component in range(DIMENSIONS):
        vector[component] *= scale


@kernel
def _hottest_box(labels: np.ndarray, heat: np.ndarray, box: np.ndarray) -> None:
    """The rectangle of patches with the largest sum, by Kadane's method in each band of rows.

    A band is passed over if even its hot patches alone could not beat the best rectangle so far.
    """
    rows, columns = labels.shape
    above, hot_above = np.zeros((rows + 1, columns), np.float32), np.zeros(rows + 1, np.float32)
    for row in range(rows):
        hot = np.float32(0)
        for column in range(columns):
            own = heat[labels[row, column]]
            above[row + 1, column], hot = above[row, column] + own, hot + max(own, np.float32(0))
        hot_above[row + 1] = hot_above[row] + hot
    most, box[0], box[1], box[2], box[3] = np.float32(0), 0, 0, 1, 1
    for height in range(rows, 0, -1):
        for top in range(rows - height + 1):
            if hot_above[top + height] - hot_above[top] < most:
                continue
            total, left = np.float32(0), 0
            for column in range(columns):
                left = column if total <= 0 else left
                total = max(total, np.float32(0)) + (above[top + height, column] - above[top, column])
                if total > most:
                    most, box[0], box[1] = total, left / columns, top / rows
                    box[2], box[3] = (column + 1 - left) / columns, height / rows
