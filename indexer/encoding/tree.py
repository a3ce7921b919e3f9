"""The vocabulary: two levels of k-means on RootSIFT. The upper centres are prototypes, their children tokens."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from indexer.encoding.panels import PANEL, TILE_ROWS, as_panels, multiply
from indexer.features.sift import root_sift
from indexer.kernels import bare_kernel, dot, kernel, prefetch
from indexer.parallel import each, slices

PROTOTYPES, CHILDREN = 1024, 256  # at most
PER_PROTOTYPE, PER_CHILD = 64, 8  # a small collection gets fewer of each, so that a centre has this many descriptors
TRAINING = 128  # descriptors a prototype that k-means looks at
ROUNDS = 6
BYTE_SCALE = 255  # children are compared as bytes, a quarter of the memory to scan
WORD_SCALE = 1 << 14  # centres are compared as 16-bit integers, whose products for unit vectors fit 32 bits
FOLD, LOWEST = 32, np.int32(-(1 << 31))  # scores are ranked as int32, in rows of FOLD
BATCH = 4 * TILE_ROWS  # vectors whose products with all centres are held at once, which fit the processor's cache


class Centres(NamedTuple):
    """Vectors of at most unit length, laid out for finding the nearest of them."""

    panels: np.ndarray
    offsets: np.ndarray  # int32: half of each one's squared length

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Centres":
        """From (n, d) float32."""
        words = (vectors * WORD_SCALE + 0.5).astype(np.int32)
        return cls(as_panels(words), np.einsum("ij,ij->i", words, words) // 2)

    def nearest(self, roots: np.ndarray, count: int) -> np.ndarray:
        """(n, count) int32: the nearest to each RootSIFT vector, nearest first. Fewer if there are fewer."""
        return _nearest_centres(roots, self.panels, self.offsets, min(count, len(self.offsets)))


@dataclass(frozen=True)
class Vocabulary:
    """Gives a descriptor its prototypes, its token and its signature."""

    prototypes: np.ndarray  # (p, 128) float32
    children: np.ndarray  # (p, c, 128) uint8; child j of prototype i is token i·c + j
    rotation: np.ndarray  # (128, 128) float32, random and orthogonal

    @property
    def size(self) -> int:
        """The number of tokens."""
        return self.children.shape[0] * self.children.shape[1]

    @cached_property
    def _child_norms(self) -> np.ndarray:
        return _squared_norms(self.children.reshape(-1, 128)).reshape(self.children.shape[:2])

    @cached_property
    def _centres(self) -> Centres:
        return Centres.of(self.prototypes)

    @cached_property
    def _rotated(self) -> np.ndarray:
        return self.prototypes @ self.rotation

    def nearest(self, roots: np.ndarray, count: int) -> np.ndarray:
        """(n, count) int32: the nearest prototypes of RootSIFT vectors, nearest first. Fewer if there are fewer."""
        return self._centres.nearest(roots, count)

    def tokens(self, roots: np.ndarray, prototypes: np.ndarray, count: int) -> np.ndarray:
        """(n, count) int32: each vector's nearest tokens among the children of its (n, m) `prototypes`."""
        count = min(count, prototypes.shape[1] * self.children.shape[1])
        order = np.argsort(prototypes[:, 0], kind="stable")  # neighbours in this order find their children in cache
        return _nearest_children(_as_bytes(roots), prototypes, order, self.children, self._child_norms, count)

    def signatures(self, roots: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
        """(n, m, 2) uint64: the 128 signs of each vector's rotated residual to each of its (n, m) `prototypes`."""
        return _signs(roots @ self.rotation, prototypes, self._rotated)


def nearest_centres(vectors: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """`Centres.nearest`, for centres that are asked only once."""
    return Centres.of(centres).nearest(vectors, count)


def train(descriptors: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    """From (n, 128) uint8 SIFT descriptors, with the (n,) token of each. The same input gives the same vocabulary."""
    random = np.random.default_rng(0)
    if not len(descriptors):
        return train(np.zeros((1, 128), np.uint8))[0], np.zeros(0, np.int32)
    count = int(np.clip(len(descriptors) // PER_PROTOTYPE, 1, PROTOTYPES))
    sample = root_sift(descriptors[random.permutation(len(descriptors))[: TRAINING * count]])
    prototypes = kmeans(sample, count)
    centres, shares = Centres.of(prototypes), slices(len(descriptors), 1, 4096)
    owners = np.concatenate(each(lambda part: centres.nearest(root_sift(descriptors[part]), 1)[:, 0], shares))
    members = np.split(np.argsort(owners, kind="stable"), np.bincount(owners, minlength=count).cumsum()[:-1])
    children = int(np.clip(len(descriptors) // count // PER_CHILD, 1, CHILDREN))

    def split(prototype: int) -> np.ndarray:
        own = np.random.default_rng(prototype).permutation(members[prototype])[: 2 * PER_CHILD * children]
        found = kmeans(root_sift(descriptors[own]), children) if len(own) else prototypes[prototype]
        return _as_bytes(np.resize(found, (children, 128)))

    rotation = np.linalg.qr(random.standard_normal((128, 128)))[0].astype(np.float32)
    vocabulary = Vocabulary(prototypes, np.stack(each(split, range(count))), rotation)
    tokens = np.empty(len(descriptors), np.int32)
    tokens[np.concatenate(members)] = np.concatenate(
        each(lambda own: vocabulary.tokens(root_sift(descriptors[own]), owners[own, None], 1)[:, 0], members)
    )
    return vocabulary, tokens


def kmeans(vectors: np.ndarray, count: int) -> np.ndarray:
    """Lloyd's rounds from the first `count` of the shuffled `vectors`. A centre that loses all members stays put."""
    centres, shares = vectors[:count].copy(), [vectors[part] for part in slices(len(vectors), 4096, 4096)]
    for _ in range(ROUNDS):
        owners = each(partial(Centres.of(centres).nearest, count=1), shares)
        _recentre(centres, vectors, np.concatenate(owners)[:, 0])
    return centres


def _as_bytes(roots: np.ndarray) -> np.ndarray:
    return (roots * BYTE_SCALE + 0.5).astype(np.uint8)


@kernel
def _recentre(centres: np.ndarray, vectors: np.ndarray, owners: np.ndarray) -> None:
    sums, counts = np.zeros_like(centres), np.zeros(len(centres), np.float32)
    for row in range(len(vectors)):
        counts[owners[row]] += 1
        for column in range(vectors.shape[1]):
            sums[owners[row], column] += vectors[row, column]
    for centre in np.flatnonzero(counts):
        centres[centre] = sums[centre] / counts[centre]


@kernel
def _squared_norms(vectors: np.ndarray) -> np.ndarray:
    return np.array([dot(vector, vector, 128) for vector in vectors], np.int32)


@kernel
def _signs(rotated: np.ndarray, prototypes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    words = np.empty((*prototypes.shape, 2), np.uint64)
    for row, choice, half in np.ndindex(words.shape):
        own, centre, word = rotated[row, 64 * half :], centres[prototypes[row, choice], 64 * half :], np.uint64(0)
        for bit in range(64):
            word |= np.uint64(own[bit] > centre[bit]) << np.uint64(bit)
        words[row, choice, half] = word
    return words


@bare_kernel
def _take_largest(scores: np.ndarray, peaks: np.ndarray, places: np.ndarray) -> None:
    """The `places` of the largest `scores`, which are used up. They are taken as rows of FOLD, whose columns' `peaks`
    a few vector instructions find; a scan for the largest would guess wrong at each new record."""
    rows = len(scores) // FOLD
    for column in range(FOLD):
        peaks[column] = scores[column]
    for row in range(1, rows):
        own = scores[row * FOLD :]
        for column in range(FOLD):
            peaks[column] = max(peaks[column], own[column])
    for place in range(len(places)):
        column, row, best, second = _first_largest(peaks), 0, LOWEST, LOWEST
        for other in range(rows):
            score = scores[np.uint64(other * FOLD + column)]
            row, best, second = other if score > best else row, max(best, score), max(second, min(best, score))
        places[place] = found = row * FOLD + column
        scores[found], peaks[column] = LOWEST, second


@bare_kernel
def _first_largest(peaks: np.ndarray) -> int:
    best = LOWEST * np.int64(FOLD)
    for column in range(FOLD):
        best = max(best, peaks[column] * np.int64(FOLD) + (FOLD - 1 - column))
    return FOLD - 1 - best % FOLD


@kernel
def _nearest_centres(vectors: np.ndarray, panels: np.ndarray, offsets: np.ndarray, count: int) -> np.ndarray:
    labels, peaks = np.empty((len(vectors), count), np.int32), np.empty(FOLD, np.int32)
    words, products = np.zeros((BATCH, vectors.shape[1]), np.int16), np.empty((BATCH, len(panels) * PANEL), np.int32)
    scores = np.full(-(-len(offsets) // FOLD) * FOLD, LOWEST)
    for first in range(0, len(vectors), BATCH):
        batch = vectors[first : first + BATCH]
        for row in range(len(batch)):
            for column in range(batch.shape[1]):
                words[row, column] = np.int16(batch[row, column] * np.float32(WORD_SCALE) + np.float32(0.5))
        multiply(words, len(batch), panels, products)
        for row in range(len(batch)):
            for centre in range(len(offsets)):
                scores[centre] = products[row, centre] - offsets[centre]
            _take_largest(scores, peaks, labels[first + row])
    return labels


@kernel
def _nearest_children(
    vectors: np.ndarray, prototypes: np.ndarray, order: np.ndarray, children: np.ndarray, norms: np.ndarray, count: int
) -> np.ndarray:
    tokens, peaks, size = np.empty((len(vectors), count), np.int32), np.empty(FOLD, np.int32), children.shape[1]
    scores = np.full(-(-prototypes.shape[1] * size // FOLD) * FOLD, LOWEST)
    for row in order:
        vector, best = vectors[row], tokens[row]
        for choice, prototype in enumerate(prototypes[row]):
            own, own_norms, own_scores = children[prototype], norms[prototype], scores[choice * size :]
            for child in range(size):
                prefetch(own, 128 * child + 2048)
                own_scores[child] = 2 * dot(vector, own[child], 128) - own_norms[child]
        _take_largest(scores, peaks, best)
        for place in range(count):
            best[place] = prototypes[row, best[place] // size] * size + best[place] % size
    return tokens
