"""What a server pays for decoding in a worker process, against decoding in its own.

python -m benchmarks.decoding
"""

import time
from statistics import median

import numpy as np
import skimage.data

from indexer.media.picture import jpeg, resized
from search_api.retrieval.examples import SIDE
from search_api.values.budget import DEFAULT_MB, MB
from search_api.values.decoding import isolated
from search_api.values.originals import from_bytes

SIZES = ((320, 240), (1024, 768), (4000, 3000))
REPEATS = 30


def milliseconds(data: bytes) -> float:
    """The median time from a file's bytes to its pixels at working size."""
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        from_bytes(data).read(SIDE)
        seconds.append(time.perf_counter() - started)
    return 1000 * median(seconds)


if __name__ == "__main__":
    for size in SIZES:
        data = jpeg(resized(np.asarray(skimage.data.coffee()), size))
        direct = milliseconds(data)
        with isolated(2, DEFAULT_MB * MB):
            print(f"{size[0]}×{size[1]} JPEG: {direct:.1f} ms in the process, {milliseconds(data):.1f} ms in a worker")
