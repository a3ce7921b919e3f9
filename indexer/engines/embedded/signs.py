"""A quick estimate of inner products, from one bit for each component of a vector.

A vector is the mean of its segment plus a residual, and so is a query. Of their product only the part between the two
residuals is unknown. As in RaBitQ, it is estimated from the stored one's length and signs, and from the query's rounded
to a few levels. The estimates are on the scale of the true products, so they compare between any segments.
"""

import math
from typing import NamedTuple

import numpy as np

from indexer.kernels import kernel, popcount

RUN = 64  # frames whose values lie side by side, so that one instruction takes several
LEVEL = 0.586  # standard deviations: the best step for rounding a normal distribution to ±1, ±3, ±5 and ±7 half steps
SIGN_COSINE = math.sqrt(2 / math.pi)  # between a random vector and its signs


class Signs(NamedTuple):
    """The vectors of one field of a segment."""

    words: np.ndarray  # (runs, vectors a frame, words a vector, RUN) uint64: the signs of the residuals
    lengths: np.ndarray  # (runs, vectors a frame, RUN) float32: of the residuals
    leanings: np.ndarray  # the same shape: their products with the centre
    centre: np.ndarray  # (d,) float32

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Signs":
        """From (frames, vectors a frame, d) int8."""
        centre = vectors.mean(axis=(0, 1), dtype=np.float32)
        words, lengths, leanings = [], [], []
        for start in range(0, len(vectors), RUN):
            residuals = np.resize(vectors[start : start + RUN], (RUN, *vectors.shape[1:])) - centre
            words.append(_signs(residuals).transpose(1, 2, 0))
            lengths.append(np.linalg.norm(residuals, axis=2).T)
            leanings.append((residuals @ centre).T)
        return cls(np.ascontiguousarray(words), np.ascontiguousarray(lengths), np.ascontiguousarray(leanings), centre)

    def products(self, vector: np.ndarray) -> np.ndarray:
        """For each frame, and some beyond the last: the largest estimated product of `vector` with any of its own."""
        return _estimates(self, vector)


def _signs(residuals: np.ndarray) -> np.ndarray:
    width = residuals.shape[-1]
    bits = np.zeros((*residuals.shape[:-1], -(-width // 64) * 64), bool)
    np.greater(residuals, 0, out=bits[..., :width])
    return np.packbits(bits, axis=-1).view("<u8")


@kernel
def _rounded(residual: np.ndarray, words: int) -> tuple[np.ndarray, np.float32, np.float32]:
    """A query's residual in three planes of bits: its signs, and the two bits b that give a component the size 2b + 1.

    Also the sum of those sizes, and what a unit of them adds to the product with a residual of length 1.
    """
    planes, squares = np.zeros((3, words), np.uint64), (residual * residual).sum()
    step, sizes, along = max(LEVEL * math.sqrt(squares / len(residual)), 1e-6), 0, 1e-6
    for component, value in enumerate(residual):
        level = min(3, int(abs(value) / step))
        word, bit = component // 64, np.uint64(component % 64 ^ 7)  # `packbits` fills a byte from its high end
        planes[0, word] |= np.uint64(value > 0) << bit
        planes[1, word] |= np.uint64(level & 1) << bit
        planes[2, word] |= np.uint64(level >> 1) << bit
        sizes, along = sizes + 2 * level + 1, along + (2 * level + 1) * abs(value)
    return planes, np.float32(sizes), np.float32(squares / along / math.sqrt(len(residual)) / SIGN_COSINE)


@kernel
def _estimates(signs: Signs, query: np.ndarray) -> np.ndarray:
    words, with_centre = signs.words, (query * signs.centre).sum()
    planes, sizes, unit = _rounded(query - signs.centre, words.shape[2])
    estimates, opposed = np.full((len(words), RUN), -np.inf, np.float32), np.empty(RUN, np.int64)
    for run in range(len(words)):
        best = estimates[run]
        for vector in range(words.shape[1]):
            opposed[:] = 0  # the summed sizes of the components whose signs differ
            for word in range(words.shape[2]):
                asked, twos, fours = planes[0, word], planes[1, word], planes[2, word]
                for frame in range(RUN):
                    differing = words[run, vector, word, frame] ^ asked
                    larger = popcount(differing & twos) + 2 * popcount(differing & fours)
                    opposed[frame] += popcount(differing) + 2 * larger
            lengths, leanings = signs.lengths[run, vector], signs.leanings[run, vector]
            for frame in range(RUN):
                agreement = sizes - np.float32(2) * np.float32(np.int32(opposed[frame]))
                estimate = with_centre + leanings[frame] + unit * lengths[frame] * agreement
                best[frame] = estimate if estimate > best[frame] else best[frame]
    return estimates.ravel()
