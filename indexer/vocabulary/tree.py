"""The vocabulary: two levels of k-means on RootSIFT. The upper centres are prototypes, their children tokens."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexer.features.sift import root_sift
from indexer.kernels import dot, kernel
from indexer.parallel import each, slices

PROTOTYPES, CHILDREN = 1024, 256  # at most
PER_PROTOTYPE, PER_CHILD = 64, 8  # a small collection gets fewer of each, so that a centre has this many descriptors
TRAINING = 128  # descriptors a prototype that k-means looks at
ROUNDS = 6
BYTE_SCALE = 255  # children are compared as bytes, a quarter of the memory to scan


@dataclass(frozen=True)
class Vocabulary:
    prototypes: np.ndarray  # (p, 128) float32
    children: np.ndarray  # (p, c, 128) uint8; child j of prototype i is token i·c + j
    rotation: np.ndarray  # (128, 128) float32, random and orthogonal

    @property
    def size(self) -> int:
        return self.children.shape[0] * self.children.shape[1]

    @cached_property
    def _child_norms(self) -> np.ndarray:
        return _half_norms(self.children.reshape(-1, 128)).reshape(self.children.shape[:2])

    @cached_property
    def _rotated(self) -> np.ndarray:
        return self.prototypes @ self.rotation

    def nearest(self, roots: np.ndarray, count: int) -> np.ndarray:
        """(n, count) int32: the nearest prototypes of RootSIFT vectors, nearest first. Fewer if there are fewer."""
        return nearest_centres(roots, self.prototypes, count)

    def tokens(self, roots: np.ndarray, prototypes: np.ndarray, count: int) -> np.ndarray:
        """(n, count) int32: each vector's nearest tokens among the children of its (n, m) `prototypes`."""
        count = min(count, prototypes.shape[1] * self.children.shape[1])
        order = np.argsort(prototypes[:, 0], kind="stable")  # neighbours in this order find their children in cache
        return _nearest_children(_as_bytes(roots), prototypes, order, self.children, self._child_norms, count)

    def signatures(self, roots: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
        """(n, m, 2) uint64: the 128 signs of each vector's rotated residual to each of its (n, m) `prototypes`."""
        signs = (roots @ self.rotation)[:, None, :] > self._rotated[prototypes]
        return np.packbits(signs, axis=2).view("<u8")


def nearest_centres(vectors: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    offsets = 0.5 * np.einsum("ij,ij->i", centres, centres)
    return _largest(vectors @ centres.T, offsets, min(count, len(centres)))


def train(descriptors: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    """From (n, 128) uint8 SIFT descriptors, with the (n,) token of each. The same input gives the same vocabulary."""
    random = np.random.default_rng(0)
    if not len(descriptors):
        return train(np.zeros((1, 128), np.uint8))[0], np.zeros(0, np.int32)
    count = int(np.clip(len(descriptors) // PER_PROTOTYPE, 1, PROTOTYPES))
    sample = root_sift(descriptors[random.permutation(len(descriptors))[: TRAINING * count]])
    prototypes = _kmeans(sample, count)
    owners = np.concatenate(
        each(
            lambda part: nearest_centres(root_sift(descriptors[part]), prototypes, 1)[:, 0],
            slices(len(descriptors), 1, 4096),
        )
    )
    members = np.split(np.argsort(owners, kind="stable"), np.bincount(owners, minlength=count).cumsum()[:-1])
    children = int(np.clip(len(descriptors) // count // PER_CHILD, 1, CHILDREN))

    def split(prototype: int) -> np.ndarray:
        own = np.random.default_rng(prototype).permutation(members[prototype])[: 2 * PER_CHILD * children]
        centres = _kmeans(root_sift(descriptors[own]), children) if len(own) else prototypes[prototype]
        return _as_bytes(np.resize(centres, (children, 128)))

    rotation = np.linalg.qr(random.standard_normal((128, 128)))[0].astype(np.float32)
    vocabulary = Vocabulary(prototypes, np.stack(each(split, range(count))), rotation)
    tokens = np.empty(len(descriptors), np.int32)
    tokens[np.concatenate(members)] = np.concatenate(
        each(lambda own: vocabulary.tokens(root_sift(descriptors[own]), owners[own, None], 1)[:, 0], members)
    )
    return vocabulary, tokens


def _kmeans(vectors: np.ndarray, count: int) -> np.ndarray:
    """Lloyd's rounds from the first `count` of the shuffled `vectors`. A centre that loses all members stays put."""
    centres = vectors[:count].copy()
    for _ in range(ROUNDS):
        owners = each(lambda part: nearest_centres(vectors[part], centres, 1), slices(len(vectors), 4096, 4096))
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
def _half_norms(vectors: np.ndarray) -> np.ndarray:
    return np.array([dot(vector, vector) / 2 for vector in vectors], np.float32)


@kernel
def _insert(scores: np.ndarray, labels: np.ndarray, score: float, label: int) -> None:
    """Into a list that is sorted best first, whose last entry `score` beats."""
    place = len(scores) - 1
    while place and scores[place - 1] < score:
        scores[place], labels[place] = scores[place - 1], labels[place - 1]
        place -= 1
    scores[place], labels[place] = score, label


@kernel
def _largest(products: np.ndarray, offsets: np.ndarray, count: int) -> np.ndarray:
    labels, best = np.zeros((len(products), count), np.int32), np.empty(count, np.float32)
    for row in range(len(products)):
        best[:] = worst = np.float32(-np.inf)
        for column in range(len(offsets)):
            score = products[row, column] - offsets[column]
            if score > worst:
                _insert(best, labels[row], score, column)
                worst = best[-1]
    return labels


@kernel
def _nearest_children(
    vectors: np.ndarray, prototypes: np.ndarray, order: np.ndarray, children: np.ndarray, norms: np.ndarray, count: int
) -> np.ndarray:
    tokens, best = np.zeros((len(vectors), count), np.int32), np.empty(count, np.float32)
    for row in order:
        best[:] = worst = np.float32(-np.inf)
        vector = vectors[row]
        for prototype in prototypes[row]:
            for child in range(children.shape[1]):
                score = np.float32(dot(vector, children[prototype, child])) - norms[prototype, child]
                if score > worst:
                    _insert(best, tokens[row], score, prototype * children.shape[1] + child)
                    worst = best[-1]
    return tokens
