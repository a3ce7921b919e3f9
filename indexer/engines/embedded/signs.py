"""A quick guess at the nearest vectors, from the side of their mean on which each component lies."""

from typing import NamedTuple

import numpy as np

from indexer.kernels import kernel, popcount

RUN = 64  # frames whose words lie side by side, so that one instruction takes several


class Signs(NamedTuple):
    words: np.ndarray  # (runs, vectors a frame, words a vector, RUN) uint64
    centre: np.ndarray  # (d,) float32

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Signs":
        """From (frames, vectors a frame, d) int8."""
        centre, runs = vectors.mean(axis=(0, 1), dtype=np.float32), []
        for start in range(0, len(vectors), RUN):
            words = _packed(vectors[start : start + RUN], centre)
            runs.append(np.resize(words, (RUN, *words.shape[1:])).transpose(1, 2, 0))
        return cls(np.ascontiguousarray(runs), centre)

    def distances(self, vector: np.ndarray) -> np.ndarray:
        """For each frame, and some beyond the last: the fewest signs in which one of its vectors differs."""
        return _least_hamming(self.words, _packed(vector, self.centre))


def _packed(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    bits = np.zeros((*vectors.shape[:-1], -(-len(centre) // 64) * 64), bool)
    np.greater(vectors, centre, out=bits[..., : len(centre)])
    return np.packbits(bits, axis=-1).view("<u8")


@kernel
def _least_hamming(words: np.ndarray, query: np.ndarray) -> np.ndarray:
    distances, least, own = np.empty((len(words), RUN), np.int16), np.empty(RUN, np.int64), np.empty(RUN, np.int64)
    for run in range(len(words)):
        least[:] = 1 << 14
        for vector in range(words.shape[1]):
            own[:] = 0
            for word in range(words.shape[2]):
                asked = query[word]
                for frame in range(RUN):
                    own[frame] += popcount(words[run, vector, word, frame] ^ asked)
            for frame in range(RUN):
                least[frame] = min(least[frame], own[frame])
        for frame in range(RUN):
            distances[run, frame] = least[frame]
    return distances.ravel()
