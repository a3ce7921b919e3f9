"""Synthetic distractors with the statistics of real frames. The donors are never from a set under test."""

from collections.abc import Sequence

import numpy as np

from indexer.encoding import packed_parts, payload, tree
from indexer.encoding.fields import Fields, Tokens
from indexer.encoding.generation import PARTS, PAYLOAD, TOKENS, Generation
from indexer.features.parts import Parts
from indexer.features.sift import Keypoints, root_sift
from indexer.features.vectors import Vectors, unit
from indexer.store.frames import Features

KEYPOINTS, WIDTH, HEIGHT = 1200, 768, 576
CELLS = 256  # of descriptor space, within which residuals are swapped
KEPT = 0.7  # of a donor's departure from the mean. The rest is another's, in quadrature, so that the spread stays
SWAPPED = (1 - KEPT**2) ** 0.5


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


class Variations:
    """An index's fields, made without descriptors and forty times sooner, by disguising those of mosaics.

    A token becomes another child of its prototype, drawn by their frequencies. A signature loses a quarter of its bits,
    the same within a prototype. Vectors are blended with another frame's.
    """

    def __init__(self, generation: Generation, frames: Sequence[Fields]) -> None:
        self.frames, self.children = frames, generation.lexicon.vocabulary.children.shape[1]
        self.tokens = np.sort(np.concatenate([own[TOKENS].ids for own in frames]))
        prototypes = len(generation.lexicon.vocabulary.prototypes)
        self.edges = np.searchsorted(self.tokens, np.arange(prototypes + 1) * self.children)
        random = np.random.default_rng(0)
        self.flips = np.bitwise_and(*random.integers(0, 2**64, (2, 1 << 18, 2), np.uint64))
        self.draws = random.random(1 << 18)
        self.means = {
            name: np.mean([own[name] for own in frames], axis=0, dtype="f4") for name in generation.schema.vectors
        }

    def fields(self, seed: int) -> Fields:
        first, second, start = np.random.default_rng(seed).integers(0, (len(self.frames),) * 2 + (1 << 17,)).tolist()
        own, other = self.frames[first], self.frames[second]
        prototypes = own[TOKENS].ids // self.children
        low, high = self.edges[prototypes], self.edges[prototypes + 1]
        drawn = np.sort(self.tokens[low + (self.draws[start : start + len(low)] * (high - low)).astype(int)])
        records = np.frombuffer(own[PAYLOAD], payload.RECORD).copy()
        records["signature"][1:] ^= self.flips[start:][records["packed"][1:] % (1 << payload.PROTOTYPE_BITS)]
        vectors = {
            name: _blend(own[name].astype("f4"), other[name] - mean, mean).clip(-127, 127).astype(np.int8)
            for name, mean in self.means.items()
        }
        half = packed_parts.HEADER + 32 * packed_parts.PART_BYTES
        return own | {
            TOKENS: Tokens(drawn[np.append(True, drawn[1:] > drawn[:-1])], own[TOKENS].scale),
            PAYLOAD: records.tobytes(),
            PARTS: other[PARTS][:half] + own[PARTS][half:] if len(other[PARTS]) == len(own[PARTS]) else own[PARTS],
            **vectors,
        }
