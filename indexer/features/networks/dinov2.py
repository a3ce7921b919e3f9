"""DINOv2, which sees an image of any shape as a grid of patches."""

import math
from collections.abc import Sequence

import numpy as np

from indexer.features.networks.graph import Graph, Input
from indexer.features.networks.hub import Model
from indexer.features.networks.network import Embedding
from indexer.features.networks.runtime import infer
from indexer.media.picture import resized

PATCH = 14  # pixels along a patch's side
PIXELS = Input((15 * PATCH, 20 * PATCH, 3), np.uint8, free=(0, 1))


class Dinov2:
    """The adapter of DINOv2 in one of its sizes."""

    def __init__(self, model: Model, module: str = "Dinov2", int8: bool = True) -> None:
        name, builder = model.name.removeprefix("facebook/"), f"{__package__}.stock:{module}"
        self.graph = Graph(name, model, builder, (PIXELS,), int8=int8, takes_batches=True, version=3)

    def fit(self, pixels: np.ndarray, patches: int) -> np.ndarray:
        """`pixels` scaled to about `patches` whole patches, keeping the aspect."""
        height, width = pixels.shape[:2]
        rows = min(patches, max(1, round(math.sqrt(patches * height / width))))
        columns = min(patches, max(1, round(math.sqrt(patches * width / height))))
        return resized(pixels, (columns * PATCH, rows * PATCH))

    def run(self, images: Sequence[np.ndarray], threads: int) -> list[Embedding]:
        """The class token and the patch tokens of each image."""
        embeddings = []
        for image in images:
            whole, tokens = infer(self.graph, [image], threads)
            rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
            embeddings.append(Embedding(whole, tokens[1:].reshape(rows, columns, -1)))
        return embeddings


SMALL = Dinov2(Model("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"))
SMALL_FOR_FRAMES = Dinov2(SMALL.graph.model, "Dinov2ForFrames")
SMALL_FOR_VIEWS = Dinov2(SMALL.graph.model, int8=False)  # int8 errs thrice as much on an enlarged, blurred window
BASE = Dinov2(Model("facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415"))
