"""From a frame's pixels to its stored features."""

from collections.abc import Sequence

import numpy as np

from indexer.features import sift
from indexer.features.networks import PATCH_NETWORK
from indexer.features.parts import Parts
from indexer.features.vectors import Vectors, pool_regions
from indexer.media.picture import jpeg
from indexer.store import frames
from indexer.store.collection import Collection

THUMBNAIL_SIZE, THUMBNAIL_QUALITY = 288, 70


def extract_batch(collection: Collection, batch: Sequence[tuple[str, np.ndarray]]) -> None:
    """Store the features and thumbnails of frames, given by id and pixels."""
    keypoints = [sift.detect(pixels) for _, pixels in batch]
    embeddings = PATCH_NETWORK.embed([pixels for _, pixels in batch])
    for (frame, pixels), local, seen in zip(batch, keypoints, embeddings, strict=True):
        features = frames.Features(local, Vectors(seen.whole, pool_regions(seen.patches)), Parts.of(seen.patches))
        frames.store(collection, frame, features, jpeg(pixels, THUMBNAIL_SIZE, THUMBNAIL_QUALITY))
