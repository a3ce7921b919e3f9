"""A quick estimate of inner products, from one bit for each component of a vector.

A vector is the mean of its segment plus a residual, and so is a query. Of their product only the part between the two
residuals is unknown. It is estimated from their lengths, and from the share of components whose signs differ. The
estimates are therefore on the scale of the true products, and compare between segments of any size and content.
"""

from typing import NamedTuple

import numpy as np

from indexer.kernels import kernel, popcount

RUN = 64  # frames whose values lie side by side, so that one instruction takes several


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
        residual = vector - self.centre
        return _estimates(self, _signs(residual), np.linalg.norm(residual)) + vector @ self.centre


def _signs(residuals: np.ndarray) -> np.ndarray:
    width = residuals.shape[-1]
    bits = np.zeros((*residuals.shape[:-1], -(-width // 64) * 64), bool)
    np.greater(residuals, 0, out=bits[..., :width])
    return np.packbits(bits, axis=-1).view("<u8")


@kernel
def _estimates(signs: Signs, query: np.ndarray, length: np.float32) -> np.ndarray:
    words, step = signs.words, np.float32(2 / len(signs.centre))
    estimates, differing = np.full((len(words), RUN), -np.inf, np.float32), np.empty(RUN, np.int64)
    for run in range(len(words)):
        best = estimates[run]
        for vector in range(words.shape[1]):
            differing[:] = 0
            for word in range(words.shape[2]):
                asked = query[word]
                for frame in range(RUN):
                    differing[frame] += popcount(words[run, vector, word, frame] ^ asked)
            lengths, leanings = signs.lengths[run, vector], signs.leanings[run, vector]
            for frame in range(RUN):
                agreement = np.float32(1) - step * np.float32(np.int32(differing[frame]))
                cosine = agreement * (np.float32(1.5) - np.float32(0.5) * agreement * agreement)  # about sin(πa / 2)
                estimate = leanings[frame] + length * lengths[frame] * cosine
                best[frame] = estimate if estimate > best[frame] else best[frame]
    return estimates.ravel()
