"""What most of a collection looks like, and so what any one object does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.features.vectors import unit
from indexer.media.photos import read_photo
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.table import FrameTable
from search_api.appearances.detector import Detector, described
from search_api.appearances.shown import STAGE, STAGED_SIDES
from search_api.appearances.views import COLOURS, patch_colours

BACKGROUND_FRAMES = 96
FEWEST_PARTS = 2000  # a smaller sample counts for less, or the one picture of a new collection would be learnt by heart
RESEMBLES = 0.7  # a part of the background with this cosine to the object may be the object, so it is left out
LEAVES, LEAF_RADII = 1500, (3, 120)  # of a made-up backdrop; the radii are in pixels

Backdrops = Sequence[np.ndarray]  # RGB pictures, one for each of STAGED_SIDES


@dataclass(frozen=True)
class Background:
    """A sample of the collection, which shows what the object is not."""

    parts: np.ndarray  # (n, d) unit vectors
    colours: np.ndarray  # (n, COLOURS)
    taught: Detector  # by all the parts, with their colours

    @classmethod
    def of(cls, collection: Collection, table: FrameTable) -> "Background":
        """From what is stored of some keyframes. There must be one."""
        vectors, histograms = [], []
        for frame in table.sample_frames(BACKGROUND_FRAMES):
            own, thumbnail = frames.load_parts(collection, frame), read_photo(collection.thumbnail(frame)).pixels
            members = own.labels.ravel() == np.arange(len(own.vectors))[:, None]
            vectors.append(own.vectors)
            histograms.append(unit(members @ patch_colours(thumbnail, *own.labels.shape).reshape(-1, COLOURS)))
        parts, colours = np.vstack(vectors), np.vstack(histograms)
        return cls(parts, colours, _taught_by(parts, colours))

    def without(self, own: np.ndarray) -> Detector:
        """What the parts teach that resemble none of these patches. All the parts count as much as one patch."""
        resembling = (self.parts @ own.T).max(axis=1) >= RESEMBLES
        unlearnt = _taught_by(self.parts[resembling], self.colours[resembling]) * -1
        return (self.taught + unlearnt) * (1 / max(len(self.parts), FEWEST_PARTS))


def backdrops_of(collection: Collection, table: FrameTable) -> Backdrops:
    """Those on which a cut-out is staged: thumbnails, and made-up ones where the collection has too few."""
    chosen = table.sample_frames(BACKGROUND_FRAMES)[: len(STAGED_SIDES)] if len(table) else []
    thumbnails = [read_photo(collection.thumbnail(frame)).pixels for frame in chosen]
    return thumbnails + [_dead_leaves(seed) for seed in range(len(thumbnails), len(STAGED_SIDES))]


def _taught_by(parts: np.ndarray, colours: np.ndarray) -> Detector:
    return Detector.fit(described(parts, colours), np.zeros(len(parts)), np.ones(len(parts)))


def _dead_leaves(seed: int) -> np.ndarray:
    """Discs of all sizes that cover one another. That has the statistics of a photograph, and shows nothing."""
    random, pixels = np.random.default_rng(seed), np.full((STAGE[1], STAGE[0], 3), 128, np.uint8)
    smallest, largest = LEAF_RADII
    radii = random.uniform(1 / largest, 1 / smallest, LEAVES) ** -1
    for radius in np.sort(radii)[::-1]:
        middle = random.integers(0, STAGE).tolist()
        colour = (random.uniform(20, 235) + random.normal(0, 25, 3)).clip(0, 255).tolist()
        cv2.circle(pixels, middle, round(radius), colour, cv2.FILLED, cv2.LINE_AA)
    return pixels
