"""A keyframe takes over the global vectors of an earlier one of its shot, as long as it shows nothing new.

The networks that describe a whole frame are the slowest, and say the same of a shot from one second to the next. What
is new is told from the parts, which each keyframe has of its own.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from indexer.features.parts import Parts

KNOWN_PART = 0.55  # the cosine from which a part is one that the other frame has too
LONGEST_CARRY = 3.0  # seconds. Parts do not tell one word from another, so lettering is read again this often

GlobalVectors = dict[str, np.ndarray]  # by the network's name


class _Anchor(NamedTuple):
    """The last keyframe of a shot that the networks have seen."""

    time: float
    parts: Parts
    vectors: Future[GlobalVectors]


def shows_the_same(first: Parts, second: Parts) -> bool:
    """Whether each part of either frame has its like in the other, wherever it lies."""
    cosines = first.vectors @ second.vectors.T
    return bool(min(cosines.max(axis=0).min(), cosines.max(axis=1).min()) >= KNOWN_PART)


class Link:
    """A keyframe's place in its shot. Keyframes may be described side by side, if they are started in order."""

    def __init__(self, time: float = 0.0, previous: "Link | None" = None) -> None:
        self._time, self._earlier = time, previous._anchor if previous else None
        self._anchor: Future[_Anchor | None] = Future()

    def vectors(self, parts: Parts, compute: Callable[[], GlobalVectors]) -> Future[GlobalVectors]:
        """An earlier keyframe's, which may still be on their way, or else what `compute` gives."""
        anchor = self._earlier.result() if self._earlier else None
        if anchor and self._time - anchor.time <= LONGEST_CARRY and shows_the_same(anchor.parts, parts):
            self._anchor.set_result(anchor)
            return anchor.vectors
        vectors: Future[GlobalVectors] = Future()
        self._anchor.set_result(_Anchor(self._time, parts, vectors))
        try:
            vectors.set_result(compute())
        except BaseException as error:
            vectors.set_exception(error)
        return vectors

    def close(self) -> None:
        """So that the next keyframe does not wait for one that has failed."""
        if not self._anchor.done():
            self._anchor.set_result(None)
