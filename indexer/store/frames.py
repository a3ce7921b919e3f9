"""The stored features of a frame."""

from pathlib import Path

from indexer.features import sift, vectors
from indexer.features.sift import Keypoints
from indexer.features.vectors import Vectors
from indexer.store.collection import Collection
from indexer.store.files import read_arrays, write_arrays, write_atomic


def parts(collection: Collection, frame: str) -> tuple[Path, Path, Path]:
    return (
        collection.features(sift.FAMILY, frame),
        collection.features(vectors.FAMILY, frame),
        collection.thumbnail(frame),
    )


def is_stored(collection: Collection, frame: str) -> bool:
    return all(path.exists() for path in parts(collection, frame))


def store(collection: Collection, frame: str, keypoints: Keypoints, network: Vectors, thumbnail: bytes) -> None:
    local, whole, small = parts(collection, frame)
    write_arrays(local, keypoints.to_arrays())
    write_arrays(whole, network.to_arrays())
    write_atomic(small, thumbnail)


def load_keypoints(collection: Collection, frame: str) -> Keypoints:
    return Keypoints.from_arrays(read_arrays(collection.features(sift.FAMILY, frame)))


def load_vectors(collection: Collection, frame: str) -> Vectors:
    return Vectors.from_arrays(read_arrays(collection.features(vectors.FAMILY, frame)))
