"""The stored features of a frame."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from indexer.features import parts, sift, vectors
from indexer.features.networks import NETWORKS
from indexer.features.networks.network import Network
from indexer.features.parts import Parts
from indexer.features.sift import Keypoints
from indexer.features.vectors import Vectors
from indexer.store.collection import Collection
from indexer.store.files import read_arrays, write_arrays
from indexer.store.presets import PRESETS, preset


class Features(NamedTuple):
    """All that the main index is made from."""

    keypoints: Keypoints
    vectors: Vectors
    parts: Parts
    global_vectors: dict[str, np.ndarray]  # by network: (n, d) unit vectors of the whole frame, and then of any tiles


def global_networks(collection: Collection) -> list[Network]:
    """Those that the collection's preset names."""
    return [NETWORKS[name] for name in PRESETS[preset(collection)]]


def paths(collection: Collection, frame: str) -> tuple[Path, Path, Path]:
    """What a frame cannot do without: keypoints, vectors and a thumbnail. It is searchable without the rest."""
    return _keypoints_path(collection, frame), collection.features(vectors.FAMILY, frame), collection.thumbnail(frame)


def is_stored(collection: Collection, frame: str) -> bool:
    """Whether the frame has all of its `paths`."""
    return all(path.exists() for path in paths(collection, frame))


def load(collection: Collection, frame: str) -> Features:
    """With the global vectors that the preset asks for and the frame has."""
    global_vectors = {
        network.name: load_global_vectors(collection, frame, network)
        for network in global_networks(collection)
        if collection.features(vectors.family(network), frame).exists()
    }
    return Features(
        load_keypoints(collection, frame),
        load_vectors(collection, frame),
        load_parts(collection, frame),
        global_vectors,
    )


def load_keypoints(collection: Collection, frame: str) -> Keypoints:
    """Those of the best family that the frame has."""
    return Keypoints.from_arrays(read_arrays(_keypoints_path(collection, frame)))


def load_vectors(collection: Collection, frame: str) -> Vectors:
    """Those of the patch network."""
    return Vectors.from_arrays(read_arrays(collection.features(vectors.FAMILY, frame)))


def load_parts(collection: Collection, frame: str) -> Parts:
    """The frame's regions stand in for them if it has none."""
    path = collection.features(parts.FAMILY, frame)
    return Parts.from_arrays(read_arrays(path)) if path.exists() else Parts.of_regions(load_vectors(collection, frame))


def load_global_vectors(collection: Collection, frame: str, network: Network) -> np.ndarray:
    """(n, d) float32."""
    return read_arrays(collection.features(vectors.family(network), frame))["vectors"].astype(np.float32)


def store_keypoints(collection: Collection, frame: str, keypoints: Keypoints) -> None:
    """They replace those of any lesser family."""
    write_arrays(collection.features(sift.FAMILY, frame), keypoints.to_arrays())
    collection.features(sift.LESSER_FAMILY, frame).unlink(missing_ok=True)


def store_global_vectors(collection: Collection, frame: str, network: Network, unit_vectors: np.ndarray) -> None:
    """In half precision."""
    write_arrays(collection.features(vectors.family(network), frame), {"vectors": unit_vectors.astype(np.float16)})


def _keypoints_path(collection: Collection, frame: str) -> Path:
    best, lesser = collection.features(sift.FAMILY, frame), collection.features(sift.LESSER_FAMILY, frame)
    return lesser if not best.exists() and lesser.exists() else best
