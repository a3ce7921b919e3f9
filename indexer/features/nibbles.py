"""Numbers of four bits, two to a byte."""

import numpy as np


def paired(levels: np.ndarray) -> np.ndarray:
    """(n, d) numbers from 0 to 15 as (n, d / 2) bytes: the first half in the low four bits, the second in the high."""
    first, second = np.hsplit(levels.clip(0, 15).astype(np.uint8), 2)
    return first | second << 4


def unpaired(pairs: np.ndarray) -> np.ndarray:
    """The reverse of `paired`, as uint8."""
    return np.hstack([pairs & 15, pairs >> 4])
