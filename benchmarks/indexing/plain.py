"""The loop that anyone would write with OpenCV and transformers: SIFT and both networks for each picture.

    python -m benchmarks.indexing.plain FOLDER-OR-VIDEO

It uses a thread for each core, and the fastest precision and attention that torch offers here. It looks for keypoints
at 768 pixels, finds no cuts, stores nothing and builds no index. It prints the seconds of the loop itself.
"""

import math
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from timeit import repeat

import cv2
import numpy as np
import torch
import transformers

from indexer.features.networks import dinov2, siglip2
from indexer.features.networks.hub import Model
from indexer.parallel import cores

SIDE, KEYPOINTS, PATCHES = 768, 2000, 300
PRECISION = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def frames(path: Path) -> Iterator[np.ndarray]:
    """One a second. The others are decoded, as they must be, but not converted."""
    film, number = cv2.VideoCapture(str(path)), 0
    rate = round(film.get(cv2.CAP_PROP_FPS))
    while film.grab():
        if not number % rate:
            yield film.retrieve()[1]
        number += 1


@torch.inference_mode()
def quickest(kind: type[transformers.PreTrainedModel], model: Model) -> torch.nn.Module:
    """In some builds of torch, the default attention makes a network in bfloat16 six times as slow as the plain one."""
    loaded, seconds = kind.from_pretrained(model.name, revision=model.revision, dtype=PRECISION), {}
    blank = torch.zeros(1, 3, 224, 224, dtype=PRECISION)
    for attention in "sdpa", "eager":
        loaded.set_attn_implementation(attention)
        seconds[attention] = min(repeat(lambda: loaded(blank), number=1, repeat=2))
    loaded.set_attn_implementation(min(seconds, key=seconds.get))
    return loaded


def main() -> None:
    transformers.logging.set_verbosity_error()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    patch_model = quickest(transformers.Dinov2Model, dinov2.SMALL.graph.model)
    semantic_model = quickest(transformers.SiglipVisionModel, siglip2.MODEL)

    def describe(picture: Path | np.ndarray) -> None:
        torch.set_num_threads(1)
        pixels = cv2.imread(str(picture)) if isinstance(picture, Path) else picture
        if (scale := SIDE / max(pixels.shape)) < 1:
            pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        cv2.SIFT.create(KEYPOINTS, contrastThreshold=0.03).detectAndCompute(
            cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), None
        )
        aspect = pixels.shape[1] / pixels.shape[0]
        grid = tuple(14 * max(1, round(math.sqrt(PATCHES * own))) for own in (aspect, 1 / aspect))
        for model, size in (patch_model, grid), (semantic_model, (224, 224)):
            batch = torch.tensor(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)).permute(2, 0, 1)[None]
            with torch.inference_mode():
                model((batch / 127.5 - 1).to(PRECISION))

    source, waiting, started = Path(sys.argv[1]), deque(), time.perf_counter()
    with ThreadPoolExecutor(cores()) as threads:
        for picture in sorted(source.iterdir()) if source.is_dir() else frames(source):
            waiting.append(threads.submit(describe, picture))
            if len(waiting) > 4 * cores():
                waiting.popleft().result()
        for task in waiting:
            task.result()
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main()
