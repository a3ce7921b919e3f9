"""From a frame's pixels to its stored features."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

import numpy as np

from indexer.features import parts, sift, vectors
from indexer.features.networks import PATCH_NETWORK
from indexer.features.networks.network import Network
from indexer.features.parts import Parts
from indexer.features.vectors import Vectors, pool_regions, unit
from indexer.media.picture import jpeg
from indexer.media.tiles import tile_grid
from indexer.pipeline.carrying import GlobalVectors, Link
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.files import write_arrays, write_atomic

THUMBNAIL_SIZE, THUMBNAIL_QUALITY = 288, 70


class FramePixels:
    """A frame at its working size, and the forms in which the extractors take it."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.columns, self.rows = tile_grid(pixels.shape[1], pixels.shape[0])

    @cached_property
    def tiles(self) -> list[np.ndarray]:
        """Row by row, and all of one size. An ordinary frame is one tile."""
        height, width = self.pixels.shape[0] // self.rows, self.pixels.shape[1] // self.columns
        corners = [(row * height, column * width) for row in range(self.rows) for column in range(self.columns)]
        return [np.ascontiguousarray(self.pixels[top : top + height, left : left + width]) for top, left in corners]

    def keypoints(self) -> sift.Keypoints:
        """Of the whole frame."""
        return sift.detect(self.pixels, tiles=self.columns * self.rows)

    def regions_and_parts(self) -> tuple[Vectors, Parts]:
        """The patches of the tiles are laid side by side, as if the network had seen them at once."""
        seen = PATCH_NETWORK.for_frames.embed(self.tiles)
        grid = [
            [tile.patches for tile in seen[start : start + self.columns]] for start in range(0, len(seen), self.columns)
        ]
        patches = np.vstack([np.hstack(row) for row in grid])
        return Vectors(np.mean([tile.whole for tile in seen], axis=0), pool_regions(patches)), Parts.of_tiles(grid)

    def global_vectors(self, network: Network) -> np.ndarray:
        """(n, d) unit vectors: of the whole frame, and then of its tiles if it has several."""
        views = [self.pixels, *self.tiles] if len(self.tiles) > 1 else [self.pixels]
        return unit(np.stack([seen.whole for seen in network.for_frames.embed(views)]))


def thumbnail(pixels: np.ndarray) -> bytes:
    """A frame's thumbnail, as a JPEG file."""
    return jpeg(pixels, THUMBNAIL_SIZE, THUMBNAIL_QUALITY)


def lacks_features(collection: Collection, frame: str, networks: Sequence[Network]) -> bool:
    """Whether `describe` has anything to add to a frame."""
    families = (sift.FAMILY, vectors.FAMILY, parts.FAMILY, *map(vectors.family, networks))
    return not all(collection.features(family, frame).exists() for family in families)


def extract_frame(collection: Collection, frame: str, pixels: np.ndarray, link: Link) -> None:
    """Extract and store all of a new frame's features, over any that are there."""
    with closing(link):
        describe(collection, frame, pixels, frames.global_networks(collection), link)


def describe(
    collection: Collection, frame: str, pixels: np.ndarray, networks: Sequence[Network], link: Link | None = None
) -> None:
    """Store what a frame lacks, or given its `link` all. The thumbnail comes last, and so marks a finished frame."""
    picture = FramePixels(pixels)

    def lacks(family: str) -> bool:
        return link is not None or not collection.features(family, frame).exists()

    def global_vectors() -> GlobalVectors:
        return {own.name: picture.global_vectors(own) for own in networks if lacks(vectors.family(own))}

    carried = None
    is_newly_tiled = lacks(sift.FAMILY) and len(picture.tiles) > 1  # parts of the frame as a whole are too coarse
    if lacks(vectors.FAMILY) or lacks(parts.FAMILY) or is_newly_tiled:
        regions, own_parts = picture.regions_and_parts()
        write_arrays(collection.features(parts.FAMILY, frame), own_parts.to_arrays())
        write_arrays(collection.features(vectors.FAMILY, frame), regions.to_arrays())
        carried = link.vectors(own_parts, global_vectors) if link else None
    if lacks(sift.FAMILY):
        frames.store_keypoints(collection, frame, picture.keypoints())
    found = carried.result() if carried else global_vectors()
    for network in networks:
        if network.name in found:  # the preset may change in mid-shot
            frames.store_global_vectors(collection, frame, network, found[network.name])
    if link or not collection.thumbnail(frame).exists():
        write_atomic(collection.thumbnail(frame), thumbnail(pixels))
