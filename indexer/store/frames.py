"""The stored features of a frame."""

from pathlib import Path
from typing import NamedTuple

from indexer.features import parts, sift, vectors
from indexer.features.parts import Parts
from indexer.features.sift import Keypoints
from indexer.features.vectors import Vectors
from indexer.store.collection import Collection
from indexer.store.files import read_arrays, write_arrays, write_atomic


class Features(NamedTuple):
    keypoints: Keypoints
    vectors: Vectors
    parts: Parts


def paths(collection: Collection, frame: str) -> tuple[Path, Path, Path]:
    """What a frame cannot do without. Parts are not among them: a frame stored in format 1 may have none."""
    return (
        collection.features(sift.FAMILY, frame),
        collection.features(vectors.FAMILY, frame),
        collection.thumbnail(frame),
    )


def is_stored(collection: Collection, frame: str) -> bool:
    return all(path.exists() for path in paths(collection, frame))


def store(collection: Collection, frame: str, features: Features, thumbnail: bytes) -> None:
    local, whole, small = paths(collection, frame)
    write_arrays(collection.features(parts.FAMILY, frame), features.parts.to_arrays())
    write_arrays(local, features.keypoints.to_arrays(), compressed=True)
    write_arrays(whole, features.vectors.to_arrays())
    write_atomic(small, thumbnail)


def load(collection: Collection, frame: str) -> Features:
    network = Vectors.from_arrays(read_arrays(collection.features(vectors.FAMILY, frame)))
    path = collection.features(parts.FAMILY, frame)
    own = Parts.from_arrays(read_arrays(path)) if path.exists() else Parts.of_regions(network)
    return Features(load_keypoints(collection, frame), network, own)


def load_keypoints(collection: Collection, frame: str) -> Keypoints:
    return Keypoints.from_arrays(read_arrays(collection.features(sift.FAMILY, frame)))
