"""What Resight asks of a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Protocol, cast

import numpy as np

PATCHES = 300  # a network sees a whole frame as about this many patches, whatever the frame's aspect


@dataclass(frozen=True)
class Embedding:
    """What a network makes of one image."""

    whole: np.ndarray  # (d,) float32: the image as one vector
    patches: np.ndarray  # (rows, columns, d) float32: a vector for each cell of a grid over the image


class Adapter(Protocol):
    """What stands between a published model and the rest of Resight. Any number of threads may call it."""

    def fit(self, pixels: np.ndarray, patches: int) -> np.ndarray:
        """The image at the size at which the network should see it. A network of a fixed size ignores `patches`."""

    def run(self, images: Sequence[np.ndarray], threads: int) -> list[Embedding]:
        """The embeddings of RGB images that are already fitted."""


class TextAdapter(Adapter, Protocol):
    """The adapter of a network that puts words in the same space as images."""

    def run_text(self, texts: Sequence[str], threads: int) -> np.ndarray:
        """(n, d) float32: a vector for each text."""


@dataclass(frozen=True)
class Network:
    """A line in the table of networks."""

    name: str  # in the names of feature families
    width: int  # of its vectors
    location: str  # of its adapter, as MODULE:NAME in this package. It is imported on first use, since that is slow
    frame_location: str = ""  # of the adapter for frames that are indexed, if that is another

    @property
    def for_frames(self) -> "Network":
        """As it describes a frame that is indexed. Its vectors can be compared with those of an example."""
        return replace(self, location=self.frame_location or self.location)

    @property
    def adapter(self) -> Adapter:
        """The object that runs it."""
        return cast(Adapter, resolve_name(f"{__package__}.{self.location}"))

    def embed(self, images: Sequence[np.ndarray], patches: int = PATCHES, threads: int = 1) -> list[Embedding]:
        """The embeddings of RGB images of any size."""
        return self.adapter.run([self.adapter.fit(pixels, patches) for pixels in images], threads)

    def embed_text(self, texts: Sequence[str], threads: int = 1) -> np.ndarray:
        """(n, d) float32, to be compared by cosine with `Embedding.whole`. Only for a network with a text tower."""
        return cast(TextAdapter, self.adapter).run_text(texts, threads)
