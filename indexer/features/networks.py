"""The networks that can describe an image by one vector."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from indexer.features.vectors import PATCHES, unit
from indexer.media.picture import resized

RESNET_PIXELS = 320**2  # of a whole image, whatever its aspect


@dataclass(frozen=True)
class Network:
    name: str  # in the names of feature families
    width: int
    fit: Callable[[np.ndarray], np.ndarray]  # scales a whole image
    run: Callable[[Sequence[np.ndarray], int], np.ndarray]  # images of one size and threads → (n, width)

    def whole(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        return unit(self.run([self.fit(pixels)], threads))


def _fit_dinov2(pixels: np.ndarray) -> np.ndarray:
    from indexer.features.dinov2 import on_grid

    return on_grid(pixels, PATCHES)


def _run_dinov2(images: Sequence[np.ndarray], threads: int) -> np.ndarray:
    from indexer.features.dinov2 import network

    return np.stack([tokens.whole for tokens in network()(images, threads)])


def _fit_resnet(pixels: np.ndarray) -> np.ndarray:
    scale = math.sqrt(RESNET_PIXELS / (pixels.shape[0] * pixels.shape[1]))
    width, height = (int(np.clip(round(side * scale), 32, RESNET_PIXELS // 32)) for side in pixels.shape[1::-1])
    return resized(pixels, (width, height))


def _run_resnet(images: Sequence[np.ndarray], threads: int) -> np.ndarray:
    from indexer.features.resnet import describe

    return describe(images, threads)


NETWORKS = {
    "dinov2": Network("dinov2-small", 384, _fit_dinov2, _run_dinov2),
    "resnet50": Network("resnet50", 2048, _fit_resnet, _run_resnet),
}
