"""What int8 costs each network in accuracy, with no other part of Resight to hide it.

    python -m benchmarks.precision DATA [--sets logos landmarks] [--networks siglip2 dinov2]

Each picture is one vector, `Embedding.whole`, made as for a frame that is indexed. Vectors are centred, and the query
is whitened and then expanded with its ten best pictures. "Float" is bfloat16 on a processor that has it, and else
float32. "Mixed" asks an int8 query of a float gallery, as when an older release stored the features.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import judgements, options, print_markdown
from indexer.features.networks import NETWORKS
from indexer.features.networks.network import PATCHES
from indexer.features.vectors import unit
from indexer.parallel import each

RIDGE = 30  # mean eigenvalues that are added to the scatter matrix
EXPANDERS, EXPANDER_POWER = 10, 3


def embeddings(network: str, int8: bool, pictures: list[tuple[Path, np.ndarray | None]], kept: Path) -> np.ndarray:
    """(n, d) unit vectors of pictures, each given by a path and a box. They are kept in a file between runs."""
    adapter = copy.copy(NETWORKS[network].for_frames.adapter)
    adapter.graph = replace(adapter.graph, int8=int8)

    def embed(picture: tuple[Path, np.ndarray | None]) -> np.ndarray:
        path, box = picture
        image = Image.open(path).convert("RGB")
        if box is not None:
            image = image.crop((*box[:2], *(box[:2] + box[2:])))
        return adapter.run([adapter.fit(np.asarray(image), PATCHES)], 1)[0].whole

    if not kept.exists():
        np.save(kept, unit(np.stack(each(embed, pictures))))
    return np.load(kept)


def scores(queries: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(queries, gallery) standard scores, before and after query expansion."""
    mean = gallery.mean(axis=0)
    gallery = unit(gallery - mean)
    scatter = gallery.T @ gallery
    scatter += RIDGE * scatter.diagonal().mean() * np.eye(len(scatter))

    def whitened(vectors: np.ndarray) -> np.ndarray:
        products = np.linalg.solve(scatter, vectors.T).T @ gallery.T
        return (products - products.mean(axis=1, keepdims=True)) / products.std(axis=1, keepdims=True)

    first = whitened(unit(queries - mean))
    among_best = first >= np.sort(first, axis=1)[:, -EXPANDERS, None]
    return first, first + whitened((among_best * first**EXPANDER_POWER) @ gallery)


def mean_average_precision(ranked_by: np.ndarray, grades: np.ndarray) -> float:
    """In percent. `grades` are 1 for relevant, 0 for not, and -1 for a picture that is left out."""
    precisions = []
    for own, graded in zip(ranked_by, grades, strict=True):
        ranked = graded[np.argsort(-own)]
        ranks = 1 + np.flatnonzero(ranked[ranked >= 0])
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return 100 * float(np.mean(precisions))


def rows_of(given: argparse.Namespace, name: str, network: str) -> list[list[object]]:
    """One set's figures for one network."""
    folder = given.data / name
    topics, gallery = pd.read_csv(folder / "topics.csv", dtype={"topic": str}), sorted((folder / "gallery").iterdir())
    judged = judgements(given, name)
    grades = np.array([[judged[topic].get(path.name, 0) for path in gallery] for topic in topics.topic])
    boxes = [None if np.isnan(box).any() else box for box in topics[["x", "y", "width", "height"]].to_numpy(float)]
    pictures = [(folder / image, box) for image, box in zip(topics.image, boxes, strict=True)]
    pictures += [(path, None) for path in gallery]
    exact = embeddings(network, False, pictures, given.work / f"{name}-{network}-float.npy")
    rounded = embeddings(network, True, pictures, given.work / f"{name}-{network}-int8.npy")
    rows = []
    for label, asked, stored in ("float", exact, exact), ("int8", rounded, rounded), ("mixed", rounded, exact):
        figures = [mean_average_precision(own, grades) for own in scores(asked[: len(topics)], stored[len(topics) :])]
        cosines = (asked * exact).sum(axis=1)
        rows.append([name, network, label, *figures, f"{cosines.mean():.4f}", f"{cosines.min():.4f}"])
    return rows


def main() -> None:
    parser = options(__doc__, ("logos", "landmarks"))
    parser.add_argument("--networks", nargs="+", default=("siglip2", "dinov2"))
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    rows = [row for name in given.sets for network in given.networks for row in rows_of(given, name, network)]
    print_markdown(["set", "network", "precision", "mAP", "with expansion", "mean cosine to float", "least"], rows)


if __name__ == "__main__":
    main()
