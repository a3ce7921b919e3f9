"""ResNet-50, pooled by generalised mean (GeM)."""

import math
from collections.abc import Sequence

import numpy as np

from indexer.features.networks.graph import Graph, Input
from indexer.features.networks.hub import Model
from indexer.features.networks.network import Embedding
from indexer.features.networks.runtime import infer
from indexer.media.picture import resized

MODEL = Model("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")
GEM_POWER = 3
PIXELS = 320**2  # of a whole image, whatever its aspect
STRIDE = 32  # pixels along the side of a cell of the last feature map


class ResNet:
    """The adapter of ResNet-50."""

    graph = Graph("resnet50", MODEL, f"{__package__}.stock:ResNetTrunk", (Input((256, 320, 3), np.uint8, (0, 1)),))

    def fit(self, pixels: np.ndarray, patches: int) -> np.ndarray:
        """`pixels` scaled to about PIXELS, keeping the aspect."""
        scale = math.sqrt(PIXELS / (pixels.shape[0] * pixels.shape[1]))
        width, height = (int(np.clip(round(side * scale), STRIDE, PIXELS // STRIDE)) for side in pixels.shape[1::-1])
        return resized(pixels, (width, height))

    def run(self, images: Sequence[np.ndarray], threads: int) -> list[Embedding]:
        """The last feature map of each image, and its generalised mean."""
        maps = [infer(self.graph, [image], threads)[0] for image in images]
        return [Embedding((cells**GEM_POWER).mean(axis=(0, 1)) ** (1 / GEM_POWER), cells) for cells in maps]


RESNET50 = ResNet()
