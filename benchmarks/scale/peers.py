"""`bow` against the asmk package and against FLANN, given the same descriptors and threads, in one run.

    python -m benchmarks.scale.peers DATA [--size 10000]

Without a size each set is its own collection. At 10,000 frames FLANN needs 17 GB.

A search goes from keypoints to the top 1,000, but FLANN's time is only that of finding neighbours. asmk is set as its
authors advise for SIFT-like features: binary residuals, five assignments a query descriptor, and selectivity 3. Its
vocabulary has 8,192 words. Its build starts from descriptors in memory, and Resight's is all of `resight rebuild`.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from asmk import ASMKMethod
from threadpoolctl import ThreadpoolController

from benchmarks.common import COMMAND, in_turns, indexed, milliseconds, options, print_markdown, watched
from benchmarks.queries import Rows, precisions, searched
from benchmarks.scale.archive import archive
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import cores, each, slices
from indexer.store.frames import load_keypoints
from search_api.evaluation.runs import RUN_DEPTH
from search_api.evaluation.topics import read_topics
from search_api.retrieval.examples import crop
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.modes.sift import Sift
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

WORDS, TIMED = 8192, 60
FLANN = Sift(memory=30_000)
SETTINGS = {
    "index": {"gpu_id": None},
    "train_codebook": {"codebook": {"size": WORDS}},
    "build_ivf": {
        "kernel": {"binary": True},
        "ivf": {"use_idf": False},
        "quantize": {"multiple_assignment": 1},
        "aggregate": {},
    },
    "query_ivf": {
        "quantize": {"multiple_assignment": 5},
        "aggregate": {},
        "search": {"topk": RUN_DEPTH},
        "similarity": {"similarity_threshold": 0.0, "alpha": 3.0},
    },
}


@dataclass(frozen=True)
class Asmk:
    """It gets all the cores for its libraries."""

    method: ASMKMethod
    libraries: ThreadpoolController
    build_seconds: float

    @classmethod
    def build(cls, snapshot: Snapshot) -> "Asmk":
        libraries, table = ThreadpoolController(), snapshot.table
        frames = each(lambda row: load_keypoints(snapshot.collection, table.frame(row)), range(len(table)))
        roots = root_sift(np.concatenate([frame.descriptors for frame in frames]))
        rows = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
        sample, started = roots[np.random.default_rng(0).permutation(len(roots))[: 32 * WORDS]], time.perf_counter()
        with libraries.limit(limits=cores()):
            method = ASMKMethod.initialize_untrained(SETTINGS).train_codebook(sample).build_ivf(roots, rows)
        return cls(method, libraries, time.perf_counter() - started)

    def search(self, keypoints: Keypoints) -> Rows:
        if not len(keypoints):
            return []
        with self.libraries.limit(limits=cores()):
            asked = root_sift(keypoints.descriptors), np.zeros(len(keypoints), int)
            _, _, (ranks,), (scores,) = self.method.query_ivf(*asked)
        return list(zip(ranks.tolist(), scores.tolist(), strict=True))


def race(given: argparse.Namespace, name: str, snapshot: Snapshot, asmk: Asmk) -> list[object]:
    topics = read_topics(given.data / name / "topics.csv")
    keypoints = each(lambda topic: crop(topic.examples()[0]).keypoints(), topics)
    votes = FLANN.vote(snapshot, [own.descriptors for own in keypoints])
    forest = snapshot.held["sift"][0]

    def flann(own: Keypoints) -> None:
        each(lambda part: forest.nearest(root_sift(own.descriptors[part]), FLANN.checks), slices(len(own), 16))

    def bow(own: Keypoints) -> Rows:
        return searched(snapshot, KeypointQuery.of(snapshot, own))

    found = [*map(bow, keypoints)], [*map(asmk.search, keypoints)], [searched(snapshot, v) for v in votes]
    scores = " / ".join(f"{np.mean(precisions(given, name, snapshot, topics, rows)):.1f}" for rows in found)
    seconds = in_turns({"bow": bow, "asmk": asmk.search, "FLANN": flann}, keypoints[:TIMED])
    ratios = [f"{sum(seconds[peer]) / sum(seconds['bow']):.1f}×" for peer in ("asmk", "FLANN")]
    return [name, f"{len(snapshot.table):,}", *map(milliseconds, seconds.values()), *ratios, scores]


def on_collection(given: argparse.Namespace, folder: Path, names: list[str]) -> tuple[list[list[object]], list[object]]:
    ours, peak = watched([*COMMAND, "rebuild", "-c", folder])
    snapshot = Service(folder).snapshot()
    assert snapshot
    asmk = Asmk.build(snapshot)
    built = [f"{len(snapshot.table):,}", ours, asmk.build_seconds, f"{asmk.build_seconds / ours:.1f}×", peak / 1e9]
    return [race(given, name, snapshot, asmk) for name in names], built


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--size", type=int)
    given = parser.parse_args()
    if given.size:
        results = [on_collection(given, archive(given, given.size), given.sets)]
    else:
        results = [on_collection(given, indexed(given, name), [name]) for name in given.sets]
    header = ["set", "frames", "`bow`", "asmk", "FLANN", "asmk / `bow`", "FLANN / `bow`", "mAP of the three"]
    print_markdown(header, [row for rows, _ in results for row in rows])
    print_markdown(["frames", "`rebuild`, s", "asmk, s", "ratio", "`rebuild`, GB"], [built for _, built in results])


if __name__ == "__main__":
    main()
