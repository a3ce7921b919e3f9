"""A frame's parts as the index holds them: whitened, and at four bits a component.

The blob is the number of parts, rows and columns as uint16, then each part's bytes, then each patch's part. Byte i has
component i in its low half and component i + 128 in its high half. A half h stands for 2h − 15 steps.
"""

import numpy as np

from indexer.encoding.whitening import DIMENSIONS, Whitening
from indexer.features.nibbles import paired
from indexer.features.parts import Parts

HEADER, PART_BYTES = 6, DIMENSIONS // 2
WIDTH = 0.335 / DIMENSIONS**0.5  # of a level: the best for 16 levels of a normal distribution, in a unit vector


def pack(parts: Parts, whitening: Whitening) -> bytes:
    """A frame's blob."""
    levels = paired(whitening(parts.vectors) / WIDTH + 8)
    header = np.array([len(levels), *parts.labels.shape], "<u2")
    return header.tobytes() + levels.tobytes() + parts.labels.tobytes()
