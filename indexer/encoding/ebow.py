"""TNO's extended bag of words: a keypoint as its three nearest prototypes, with their distances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from indexer.encoding.fields import Fields, Schema, Tokens
from indexer.encoding.payload import polar
from indexer.encoding.tree import PROTOTYPES, Vocabulary
from indexer.features.sift import Keypoints, root_sift

# The paper's fields. It matched distances by wildcards; here they are indexed cut to one decimal, and to two.
FIELDS = ("best_proto", "prototypes", "weighted_1", "weighted_2")
WORDS = "words"
SCHEMA = Schema(FIELDS, {}, (WORDS,))
HUNDREDTHS = 200  # unit vectors are less than 2 apart

# A payload: records sorted by the tokens of the last field, from which those of the others follow by division.
RECORD = np.dtype([("token", "<i8"), ("radius", "<f4"), ("theta", "<f4")])
DIVISORS = np.array([PROTOTYPES**2 * HUNDREDTHS**3, HUNDREDTHS**3, 10**3, 1])


def words(vocabulary: Vocabulary, keypoints: Keypoints) -> np.ndarray:
    """Sorted records. A token's digits are the prototypes, the distances' tenths, and then their hundredths."""
    roots = root_sift(keypoints.descriptors)
    nearest = vocabulary.nearest(roots, 3)
    nearest = nearest[:, np.arange(3).clip(max=nearest.shape[1] - 1)].astype(
        np.int64
    )  # a tiny vocabulary repeats its last
    distances = (100 * np.linalg.norm(roots[:, None] - vocabulary.prototypes[nearest], axis=2)).astype(np.int64)
    digits = np.hstack([nearest, distances // 10, distances % 10])
    records = np.zeros(len(keypoints), RECORD)
    records["token"] = np.ravel_multi_index(tuple(digits.T), (PROTOTYPES,) * 3 + (HUNDREDTHS // 10,) * 3 + (10,) * 3)
    records["radius"], records["theta"] = polar(keypoints)
    return records[np.argsort(records["token"], kind="stable")]


def fields(vocabulary: Vocabulary, keypoints: Keypoints) -> Fields:
    records = words(vocabulary, keypoints)
    scale = max(1, len(records)) ** -0.5  # Lucene's length norm
    tokens = {
        name: Tokens(np.unique(records["token"] // divisor), scale)
        for name, divisor in zip(FIELDS, DIVISORS, strict=True)
    }
    return {**tokens, WORDS: records.tobytes()}


@dataclass(frozen=True)
class Frequencies:
    """In how many frames of a sample each token is. Those in at most one, as nearly all triples are, are not listed."""

    arrays: dict[str, np.ndarray]

    @classmethod
    def count(cls, frames: Sequence[np.ndarray]) -> "Frequencies":
        arrays = {"frames": np.array(len(frames))}
        for name, divisor in zip(FIELDS, DIVISORS, strict=True):
            tokens, counts = np.unique(
                np.concatenate([np.unique(own["token"] // divisor) for own in frames]), return_counts=True
            )
            arrays[name] = np.stack(
                [np.append(tokens[counts > 1], np.iinfo(np.int64).max), np.append(counts[counts > 1], 1)]
            )
        return cls(arrays)

    def idf(self, field: str, tokens: np.ndarray) -> np.ndarray:
        """Lucene's classic."""
        known, counts = self.arrays[field]
        places = np.searchsorted(known, tokens)
        return 1 + np.log(self.arrays["frames"] / (np.where(known[places] == tokens, counts[places], 1) + 1))
