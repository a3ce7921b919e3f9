"""The embedded engine's vector search and the vocabulary's k-means against faiss, on real vectors and the same threads.

    python -m benchmarks.scale.vectors DATA HAYSTACK

HAYSTACK is a large collection on the embedded engine. The queries are those that `hybrid` makes of some topics. Each
index of faiss's proposes vectors, and if those are too many they are scored exactly, as the engine's are. It is
timed at its quickest setting that finds as many of the true nearest frames as the engine does.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import options, print_markdown
from indexer.encoding import tree
from indexer.encoding.generation import REGION
from indexer.encoding.whitening import BYTE_SCALE, as_bytes
from indexer.engines.base import best
from indexer.engines.products import best_products
from indexer.features.networks import SEMANTIC_NETWORK
from indexer.features.sift import root_sift
from indexer.parallel import cores, each
from indexer.store.filters import EVERYTHING
from indexer.store.frames import load_keypoints
from search_api.evaluation.topics import read_topics
from search_api.retrieval.modes.hybrid import Hybrid
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.vectors import stored_vectors
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

TOPICS, NEAREST = 5, 400  # of each set; and the frames that a search asks for
TRAINING = 10_000  # vectors that faiss's indexes are trained on
PROPOSED = np.geomspace(NEAREST, 40 * NEAREST, 28).astype(int).tolist()  # vectors, in steps of a seventh
EFFORTS = {
    "IVF": ("nprobe", (16, 24, 32, 48, 64, 96, 128, 256)),
    "HNSW": ("efSearch", (50, 100, 150, 200, 300, 400, 800)),
}
TOLERANCE = 0.002  # within which two recalls count as equal
GRAPH_VECTORS = 100_000  # a graph of more takes many minutes to build

Finder = Callable[[np.ndarray], np.ndarray]  # from an int8 query to the keys of the nearest frames


def asked_vectors(given: argparse.Namespace, snapshot: Snapshot) -> dict[str, np.ndarray]:
    """By field, the int8 queries."""
    examples = []
    for name in given.sets:
        topics = read_topics(given.data / name / "topics.csv")
        examples += [topic.examples()[0] for topic in topics[:: len(topics) // TOPICS][:TOPICS]]
    queries, space = Hybrid().queries(snapshot, examples), snapshot.generation.spaces[SEMANTIC_NETWORK.name]
    whitened = [space.whitened(query.global_queries[0].direction, snapshot.ridge) for query in queries]
    regions = [query.patches.region for query in queries]
    return {SEMANTIC_NETWORK.name: as_bytes(np.array(whitened)), REGION: as_bytes(np.array(regions))}


def exactly(snapshot: Snapshot, field: str, keys: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The nearest of these frames."""
    products, _ = best_products(snapshot.index.fetch(field, keys), len(keys), query[None])
    return best(keys, products[:, 0], NEAREST).keys


def measured(find: Finder, queries: np.ndarray, truths: list[np.ndarray], clock: Callable) -> tuple[float, float]:
    """The recall, and the milliseconds of a query."""
    recall = np.mean([np.isin(truth, find(query)).mean() for query, truth in zip(queries, truths, strict=True)])
    started = clock()
    for query in queries:
        find(query)
    return float(recall), 1000 * (clock() - started) / len(queries)


def race_searches(given: argparse.Namespace, snapshot: Snapshot, field: str, queries: np.ndarray) -> list[list[object]]:
    """The engine's row, and one for each of faiss's indexes."""
    keys = snapshot.table.keys
    frames = stored_vectors(Pool(snapshot, np.arange(len(keys)), with_background=False), field)
    _, per_frame, width = frames.shape
    vectors, truths = frames.reshape(-1, width), [exactly(snapshot, field, keys, query) for query in queries]
    measure = partial(measured, queries=queries, truths=truths, clock=given.clock)
    wanted, ours = measure(lambda query: snapshot.index.top_by_vector(field, query, NEAREST, EVERYTHING).keys)
    rows = [[f"{len(vectors):,} of `{field}`", "Resight", f"{wanted:.3f}", ours, "", ""]]

    def through(index: faiss.Index, proposed: int, query: np.ndarray) -> np.ndarray:
        _, (found,) = index.search(query[None] / np.float32(BYTE_SCALE), proposed)
        own = keys[np.unique(found[found >= 0] // per_frame)]
        return own if len(own) <= NEAREST else exactly(snapshot, field, own, query)

    recipes = [f"PQ{width // 4}x4fs", f"IVF256,PQ{width // 4}x4fs", "RaBitQfs", "IVF256,RaBitQfs"]
    for recipe in recipes + ["HNSW16,SQ8"] * (len(vectors) <= GRAPH_VECTORS):
        index, started = faiss.index_factory(width, recipe, faiss.METRIC_INNER_PRODUCT), given.clock()
        index.train(vectors[np.random.default_rng(0).permutation(len(vectors))[:TRAINING]])
        index.add(vectors)
        building, tried = given.clock() - started, []
        parameter, efforts = next((own for kind, own in EFFORTS.items() if recipe.startswith(kind)), ("", [0]))
        for effort in efforts:
            if parameter:
                faiss.ParameterSpace().set_index_parameter(index, parameter, effort)
            for proposed in PROPOSED:
                tried.append(measure(partial(through, index, proposed)))
                if tried[-1][0] >= wanted - TOLERANCE:
                    break
        good = [result for result in tried if result[0] >= wanted - TOLERANCE] or [max(tried)]
        recall, theirs = min(good, key=lambda result: result[1])
        rows.append(["", recipe, f"{recall:.3f}", theirs, f"{theirs / ours:.1f}×", building])
    return rows


def race_kmeans(given: argparse.Namespace, snapshot: Snapshot) -> list[list[object]]:
    """The prototypes of a vocabulary, in as many rounds."""
    frames = each(partial(load_keypoints, snapshot.collection), snapshot.table.sample_frames(300))
    descriptors = np.random.default_rng(0).permutation(np.concatenate([frame.descriptors for frame in frames]))
    roots = root_sift(descriptors[: tree.TRAINING * tree.PROTOTYPES])

    def by_faiss(vectors: np.ndarray, count: int) -> np.ndarray:
        means = faiss.Kmeans(vectors.shape[1], count, niter=tree.ROUNDS)
        with threadpool_limits(cores()):
            means.train(vectors)
        return means.centroids

    rows = []
    tree.kmeans(roots[:100], 10)  # which loads the kernels
    for name, train in {"Resight": tree.kmeans, "faiss": by_faiss}.items():
        started = given.clock()
        centres = train(roots, tree.PROTOTYPES)
        seconds, residuals = given.clock() - started, roots - centres[tree.nearest_centres(roots, centres, 1)[:, 0]]
        rows.append([name, f"{seconds:.2f}", f"{(residuals**2).sum(axis=1).mean():.4f}"])
    return rows


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("haystack", type=Path, metavar="HAYSTACK")
    parser.add_argument("--processor-time", dest="clock", action="store_const", const=time.process_time)
    parser.set_defaults(clock=time.perf_counter)
    given = parser.parse_args()
    snapshot = Service(given.haystack).snapshot()
    assert snapshot
    faiss.omp_set_num_threads(cores())
    asked = asked_vectors(given, snapshot)
    rows = [row for field, queries in asked.items() for row in race_searches(given, snapshot, field, queries)]
    print_markdown(["vectors", "index", "recall", "ms", "against Resight", "building, s"], rows)
    print_markdown(["k-means", "seconds", "mean squared error"], race_kmeans(given, snapshot))


if __name__ == "__main__":
    main()
