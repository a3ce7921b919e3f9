"""Synthetic distractors with the statistics of real frames. The donors are never from a set under test."""

from collections.abc import Sequence

import numpy as np

from indexer.encoding import packed_parts, payload, tree
from indexer.encoding.fields import Tokens
from indexer.encoding.generation import PARTS, PAYLOAD, Generation, Lexicon
from indexer.encoding.global_vectors import views_field
from indexer.encoding.whitening import as_bytes
from indexer.features.parts import TILE_PARTS, Parts
from indexer.features.sift import Keypoints, root_sift
from indexer.features.vectors import Vectors, unit
from indexer.store.frames import Features

KEYPOINTS, WIDTH, HEIGHT = 1200, 768, 576
CELLS = 256  # of descriptor space, within which residuals are swapped
KEPT = 0.7  # of a donor's departure from the mean. The rest is another's, in quadrature, so that the spread stays
SWAPPED = (1 - KEPT**2) ** 0.5
COUNTED = 2000  # donors that tell how common each token is, and the mean of each vector
DISGUISES = 1 << 17
TOKEN_MASK = (1 << payload.TOKEN_BITS) - 1

Values = dict[str, np.ndarray]  # the bytes of each blob and vector field of a frame


class Mosaics:
    """Stored features. A frame has a few donors' keypoints, bursts included, at new places and in new disguises."""

    def __init__(self, donors: Sequence[Features]) -> None:
        self.donors = [donor for donor in donors if len(donor.keypoints) >= 100]
        roots = root_sift(np.concatenate([donor.keypoints.descriptors for donor in self.donors]))
        self.centres = roots[np.random.default_rng(0).choice(len(roots), CELLS, replace=False)]
        for _ in range(3):
            cells = tree.nearest_centres(roots, self.centres, 1)[:, 0]
            self.centres = np.stack([roots[cells == cell].mean(axis=0) for cell in range(CELLS)])
        self.residuals, self.sizes = (roots - self.centres[cells])[np.argsort(cells)], np.bincount(cells)
        self.mean = np.mean([donor.vectors.whole for donor in self.donors], axis=0)
        self.mean_patch = np.mean([donor.vectors.regions[0] for donor in self.donors], axis=0)
        self.mean_part = np.mean([donor.parts.vectors.mean(axis=0) for donor in self.donors], axis=0)

    def frame(self, seed: int) -> Features:
        """Those of one synthetic frame."""
        random = np.random.default_rng(seed)
        first, second, *others = (self.donors[number] for number in random.permutation(len(self.donors))[:12])
        found = [donor.keypoints for donor in (first, second, *others)]
        geometry = np.concatenate([own.geometry for own in found])[:KEYPOINTS].copy()
        geometry[:, [0, 1, 3]] = random.random((KEYPOINTS, 3)) * (WIDTH, HEIGHT, 2 * np.pi)
        roots = root_sift(np.concatenate([own.descriptors for own in found])[:KEYPOINTS])
        cells = tree.nearest_centres(roots, self.centres, 1)[:, 0]
        partners = self.sizes.cumsum() - 1 - random.integers(0, self.sizes)  # one a cell, so a burst stays one
        squares = (_blend(roots, self.residuals[partners[cells]], self.centres[cells]).clip(0) + 1e-6) ** 2
        keypoints = Keypoints(geometry, (512 * unit(squares)).clip(0, 255).round().astype(np.uint8), WIDTH, HEIGHT)
        whole = _blend(first.vectors.whole, second.vectors.whole - self.mean, self.mean)
        regions = _blend(first.vectors.regions, second.vectors.regions - self.mean_patch, self.mean_patch)
        other = np.resize(second.parts.vectors, first.parts.vectors.shape) - self.mean_part
        parts = Parts(unit(_blend(first.parts.vectors, other, self.mean_part)), first.parts.labels)
        blended = {name: unit(own[:1] + second.global_vectors[name][:1]) for name, own in first.global_vectors.items()}
        return Features(keypoints, Vectors(whole, regions), parts, blended)


def _blend(own: np.ndarray, departure: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return mean + KEPT * (own - mean) + SWAPPED * departure


def tokens_of(lexicon: Lexicon, packed: np.ndarray) -> Tokens:
    """The tokens that go with a uint8 payload."""
    distinct = np.unique(_token_ids(lexicon, packed.view(payload.RECORD)[1:]))
    return Tokens(distinct, 1 / max(lexicon.least_norm, float(np.linalg.norm(lexicon.idf[distinct]))))


def _token_ids(lexicon: Lexicon, records: np.ndarray) -> np.ndarray:
    children, prototypes = np.divmod(records["packed"] & TOKEN_MASK, 1 << payload.PROTOTYPE_BITS)
    return prototypes.astype(np.int64) * lexicon.vocabulary.children.shape[1] + children


class Variations:
    """What an index holds of a frame, made without descriptors and forty times sooner, by disguising a donor's.

    A token becomes another child of its prototype, drawn by their frequencies. A signature loses a quarter of its bits,
    the same within a prototype. Vectors are blended with another frame's, and half of the parts are that frame's.
    """

    def __init__(self, generation: Generation, donors: Sequence[Values]) -> None:
        self.generation, self.lexicon, self.donors = generation, generation.lexicon, donors
        self.children = self.lexicon.vocabulary.children.shape[1]
        counted = donors[:COUNTED]
        self.tokens = np.sort(np.concatenate([tokens_of(self.lexicon, own[PAYLOAD]).ids for own in counted]))
        prototypes = len(self.lexicon.vocabulary.prototypes)
        self.edges = np.searchsorted(self.tokens, np.arange(prototypes + 1) * self.children)
        random = np.random.default_rng(0)
        self.flips = np.bitwise_and(*random.integers(0, 2**64, (2, DISGUISES + prototypes, 2), np.uint64))
        self.draws = random.random(DISGUISES + self.lexicon.vocabulary.size)
        self.means = {
            name: np.mean([own[name].view(np.int8) for own in counted], axis=0, dtype=np.float32)
            for name in generation.schema.vectors
        }

    def values(self, seed: int) -> Values:
        """Those of one synthetic frame."""
        random = np.random.default_rng(seed)
        own, other = (self.donors[number] for number in random.integers(0, len(self.donors), 2))
        values = own | {PAYLOAD: self._disguised(own[PAYLOAD], random.integers(DISGUISES))}
        for name, mean in self.means.items():
            blended = _blend(own[name].view(np.int8), other[name].view(np.int8) - mean, mean)
            values[name] = as_bytes(unit(blended.reshape(self.generation.schema.vectors[name])))
        for network, space in self.generation.spaces.items():
            field = views_field(network)
            first, second = (donor[field].view("<f2")[: len(space.mean)].astype(np.float32) for donor in (own, other))
            values[field] = unit(_blend(first, second - space.mean, space.mean)).astype("<f2")
        if own[PARTS][0] == other[PARTS][0] == TILE_PARTS:
            half = packed_parts.HEADER + TILE_PARTS // 2 * packed_parts.PART_BYTES
            values[PARTS] = own[PARTS].copy()
            values[PARTS][packed_parts.HEADER : half] = other[PARTS][packed_parts.HEADER : half]
        return values

    def _disguised(self, packed: np.ndarray, disguise: int) -> np.ndarray:
        packed = packed.copy()
        records = packed.view(payload.RECORD)[1:]
        tokens = _token_ids(self.lexicon, records)
        prototypes = tokens // self.children
        low, high = self.edges[prototypes], self.edges[prototypes + 1]
        places = low + (self.draws[disguise + tokens] * (high - low)).astype(np.int64)
        children = np.where(high > low, self.tokens.take(places, mode="clip"), tokens) % self.children
        radii = records["packed"] >> payload.TOKEN_BITS << payload.TOKEN_BITS
        records["packed"] = radii | children << payload.PROTOTYPE_BITS | prototypes
        records["signature"] ^= self.flips[disguise + prototypes]
        return packed
