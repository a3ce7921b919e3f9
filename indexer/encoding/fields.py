"""The kinds of field into which a frame is encoded for an engine: tokens, vectors and blobs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class Schema:
    """The names of an index's fields."""

    tokens: tuple[str, ...]
    vectors: dict[str, tuple[int, int]]  # how many a frame has, and their dimensions
    blobs: tuple[str, ...]


class Tokens(NamedTuple):
    """A frame's value of a token field."""

    ids: np.ndarray  # distinct integers
    scale: float  # multiplies the frame's score


Fields = dict[str, Tokens | np.ndarray | bytes]  # vectors are (count, dimensions) int8
