"""What most of a collection looks like, and so what any one object does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from indexer.features.vectors import unit
from indexer.media.photos import read_photo
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.table import FrameTable
from search_api.appearances.detector import Detector, described
from search_api.appearances.shown import STAGED_SIDES
from search_api.appearances.views import COLOURS, patch_colours

BACKGROUND_FRAMES = 96
RESEMBLES = 0.7  # a part of the background with this cosine to the object may be the object, so it is left out


@dataclass(frozen=True)
class Background:
    """A sample of the collection, which shows what the object is not."""

    parts: np.ndarray  # (n, d) unit vectors
    colours: np.ndarray  # (n, COLOURS)
    backdrops: Sequence[np.ndarray]  # RGB pictures

    @classmethod
    def of(cls, collection: Collection, table: FrameTable) -> "Background":
        """From what is stored of some keyframes."""
        vectors, colours, backdrops = [], [], []
        for frame in table.sample_frames(BACKGROUND_FRAMES):
            parts, thumbnail = frames.load_parts(collection, frame), read_photo(collection.thumbnail(frame)).pixels
            members = parts.labels.ravel() == np.arange(len(parts.vectors))[:, None]
            vectors.append(parts.vectors)
            colours.append(unit(members @ patch_colours(thumbnail, *parts.labels.shape).reshape(-1, COLOURS)))
            backdrops.append(thumbnail)
        return cls(np.vstack(vectors), np.vstack(colours), backdrops[: len(STAGED_SIDES)])

    def without(self, own: np.ndarray) -> tuple[Detector, Detector]:
        """What the parts teach that resemble none of these patches, as much as one patch: with colours and without."""
        others = (self.parts @ own.T).max(axis=1) < RESEMBLES
        nothing, weights = np.zeros(others.sum()), np.full(others.sum(), 1 / len(others))
        coloured = Detector.fit(described(self.parts[others], self.colours[others]), nothing, weights)
        return coloured, Detector.fit(described(self.parts[others], None), nothing, weights)
