"""What Resight asks of a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

import numpy as np

PATCHES = 300  # a network sees a whole frame as about this many patches, whatever the frame's aspect


@dataclass(frozen=True)
class Embedding:
    """What a network makes of one image."""

    whole: np.ndarray  # (d,) float32: the image as one vector
    patches: np.ndarray  # (rows, columns, d) float32: a vector for each cell of a grid over the image


class Adapter(Protocol):
    """The two functions of a network's module."""

    def fit(self, pixels: np.ndarray, patches: int) -> np.ndarray:
        """The image at the size at which the network should see it. A network of a fixed size ignores `patches`."""

    def run(self, images: Sequence[np.ndarray], threads: int) -> list[Embedding]:
        """The embeddings of RGB images that are already fitted."""


@dataclass(frozen=True)
class Network:
    """A line in the table of networks."""

    name: str  # in the names of feature families
    width: int  # of its vectors
    module: str  # its adapter, which is imported on first use, since that is slow

    @property
    def adapter(self) -> Adapter:
        """The module that runs it."""
        return cast(Adapter, import_module(f"{__package__}.{self.module}"))

    def embed(self, images: Sequence[np.ndarray], patches: int = PATCHES, threads: int = 1) -> list[Embedding]:
        """The embeddings of RGB images of any size."""
        return self.adapter.run([self.adapter.fit(pixels, patches) for pixels in images], threads)
