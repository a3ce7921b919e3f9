"""The inverted file of a token field in one segment."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from indexer.encoding.fields import Tokens
from indexer.kernels import kernel, prefetch

MAX_ROWS = 1 << 16


class Postings(NamedTuple):
    """For each token, the rows that hold it."""

    terms: np.ndarray  # int64, ascending
    starts: np.ndarray  # (terms + 1,) int32
    rows: np.ndarray  # uint16: those that hold term i are `rows[starts[i]:starts[i + 1]]`
    scales: np.ndarray  # float32, one a row

    @classmethod
    def of(cls, lists: Sequence[Tokens]) -> "Postings":
        """From the tokens of each row."""
        from scipy import sparse

        ids, starts = np.concatenate([own.ids for own in lists]), np.cumsum([0, *(len(own.ids) for own in lists)])
        terms = None
        if len(ids) and ids.max() > len(ids):  # too sparse to give every id a place
            terms, ids = np.unique(ids, return_inverse=True)
        shape = len(lists), int(ids.max(initial=0)) + 1
        inverted = sparse.csr_array((np.ones(len(ids), bool), ids, starts.astype(np.int32)), shape).tocsc()
        return cls(
            (np.arange(shape[1]) if terms is None else terms).astype(np.int64),
            inverted.indptr.astype(np.int32),
            inverted.indices.astype(np.uint16),
            np.array([own.scale for own in lists], np.float32),
        )

    def lists(self) -> list[Tokens]:
        """The tokens of each row again."""
        ids = np.repeat(self.terms, np.diff(self.starts))[np.argsort(self.rows, kind="stable")]
        ends = np.bincount(self.rows, minlength=len(self.scales)).cumsum()
        return [Tokens(own, scale) for own, scale in zip(np.split(ids, ends[:-1]), self.scales.tolist(), strict=True)]


@kernel
def token_scores(postings: Postings, ids: np.ndarray, weights: np.ndarray) -> Any:
    """Each row's summed `weights` of the `ids` that it holds, times its scale."""
    terms, starts, rows, scales = postings
    holes = terms[-1] + 1 - len(terms)  # an id lies at most this many places before its own number
    spans = np.zeros((len(ids), 2), np.int32)
    for place, token in enumerate(ids):
        first = max(0, token - holes)
        found = first + np.searchsorted(terms[first : token + 1], token) if holes else token
        if 0 <= found < len(terms) and (not holes or terms[found] == token):
            spans[place, 0], spans[place, 1] = starts[found], starts[found + 1]
    scores = np.zeros(MAX_ROWS, np.float32)  # so that no damage on disk can write outside it
    for place in range(len(ids)):
        prefetch(rows, 2 * spans[min(place + 8, len(ids) - 1), 0])
        for row in rows[spans[place, 0] : spans[place, 1]]:
            scores[row] += weights[place]
    return scores[: len(scales)] * scales
