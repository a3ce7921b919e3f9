"""`bow` against the asmk package and against FLANN, given the same descriptors and threads, in one run.

    python -m benchmarks.peers DATA [--sets landmarks]

asmk is set as its authors advise for SIFT-like features: binary residuals, five assignments a query descriptor, and
selectivity 3. Its vocabulary has 8,192 words, trained on the collection.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from asmk import ASMKMethod
from threadpoolctl import ThreadpoolController

from benchmarks.common import in_turns, indexed, milliseconds, options, print_markdown
from indexer.features.sift import Keypoints, root_sift
from indexer.parallel import cores, each, slices
from indexer.store.frames import load_keypoints
from search_api.evaluation.runs import RUN_DEPTH, Run, falling, token
from search_api.evaluation.topics import read_topics
from search_api.ranking import Ranking
from search_api.retrieval.examples import crop
from search_api.retrieval.hits import document
from search_api.retrieval.local import LocalQuery
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.modes.sift import Sift, shards
from search_api.retrieval.question import Question
from search_api.retrieval.snapshot import Snapshot
from search_api.service import Service

WORDS = 8192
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


def asmk_search(snapshot: Snapshot) -> Callable[[Keypoints], list[tuple[int, float]]]:
    """Rows and scores. asmk's index is kept beside the collection, and it gets all the cores for its libraries."""
    libraries, folder = ThreadpoolController(), snapshot.collection.folder
    cache = folder.with_name(f"{folder.name}-asmk-{snapshot.table.version}")
    cache.mkdir(exist_ok=True)
    frames = [load_keypoints(snapshot.collection, snapshot.table.frame(row)) for row in range(len(snapshot.table))]
    roots = root_sift(np.concatenate([frame.descriptors for frame in frames]))
    rows = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    with libraries.limit(limits=cores()):
        sample = roots[np.random.default_rng(0).permutation(len(roots))[: 32 * WORDS]]
        method = ASMKMethod.initialize_untrained(SETTINGS).train_codebook(sample, cache_path=cache / "codebook")
        method = method.build_ivf(roots, rows, cache_path=cache / "index")

    def search(keypoints: Keypoints) -> list[tuple[int, float]]:
        if not len(keypoints):
            return []
        with libraries.limit(limits=cores()):
            _, _, (ranks,), (scores,) = method.query_ivf(
                root_sift(keypoints.descriptors), np.zeros(len(keypoints), int)
            )
        return list(zip(ranks.tolist(), scores.tolist(), strict=True))

    return search


def asmk_run(collection: Path, topics: Path) -> Run:
    snapshot = Service(collection).snapshot()
    assert snapshot
    search, listed = asmk_search(snapshot), read_topics(topics)
    found = map(search, each(lambda topic: crop(topic.examples()[0]).keypoints(), listed))
    ranked = (falling((document(snapshot.table, row), score) for row, score in own) for own in found)
    return Run("asmk", {token(topic.id): own for topic, own in zip(listed, ranked, strict=True)})


def race(snapshot: Snapshot, topics: Path) -> dict[str, list[float]]:
    """From keypoints to the top 1,000. FLANN's time is only that of finding neighbours."""
    examples, mode = [topic.examples()[0] for topic in read_topics(topics)][:60], parse_mode("bow")
    question, asmk = Question(examples[:1], top=RUN_DEPTH), asmk_search(snapshot)
    (forest,) = shards(snapshot, Sift(memory=20_000).capacity, np.zeros(len(snapshot.table), int))

    def flann(keypoints: Keypoints) -> None:
        each(
            lambda part: forest.nearest(root_sift(keypoints.descriptors[part]), Sift().checks),
            slices(len(keypoints), 16),
        )

    def bow(keypoints: Keypoints) -> None:
        Ranking(snapshot, mode, [LocalQuery.of(snapshot, keypoints)], question).page()

    return in_turns({"bow": bow, "asmk": asmk, "FLANN": flann}, [crop(example).keypoints() for example in examples])


def main() -> None:
    given, rows = options(__doc__).parse_args(), []
    for name in given.sets:
        snapshot = Service(indexed(given, name)).snapshot()
        assert snapshot
        seconds = race(snapshot, given.data / name / "topics.csv")
        ratios = [f"{sum(seconds[peer]) / sum(seconds['bow']):.1f}×" for peer in ("asmk", "FLANN")]
        rows.append([name, len(snapshot.table), *map(milliseconds, seconds.values()), *ratios])
    print_markdown(["set", "frames", "`bow`", "asmk", "FLANN", "asmk / `bow`", "FLANN / `bow`"], rows)


if __name__ == "__main__":
    main()
