"""Does `sift` keep to its memory budget when the descriptors take ten times as much, and does the ranking hold?

    python -m benchmarks.sift_memory DATA [--sets landmarks]

The budget is a tenth of the stored descriptors' bytes. Memory is how far the process's peak resident size rises during
one pass for five topics. Linux only.
"""

import ctypes
from pathlib import Path

from benchmarks.common import indexed, judgements, mean_ap, options, print_markdown
from indexer.store.filters import EVERYTHING
from indexer.store.frames import load_keypoints
from search_api.evaluation.runs import Run, falling, run_topics
from search_api.evaluation.topics import read_topics
from search_api.retrieval.examples import crop
from search_api.retrieval.hits import document
from search_api.retrieval.modes.sift import Sift
from search_api.service.core import Service


def resident(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    given, rows = options(__doc__, ("landmarks",)).parse_args(), []
    for name in given.sets:
        service, topics = Service(indexed(given, name)), read_topics(given.data / name / "topics.csv")[::9][:5]
        snapshot = service.snapshot()
        assert snapshot
        stored = (
            sum(
                len(load_keypoints(service.collection, snapshot.table.frame(row))) for row in range(len(snapshot.table))
            )
            * 128
            / 1e6
        )
        small, grades = Sift(memory=int(stored / 10)), {topic.id: judgements(given, name)[topic.id] for topic in topics}
        descriptors = [crop(topic.examples()[0]).keypoints().descriptors for topic in topics]
        ctypes.CDLL(None).malloc_trim(0)  # else the pass would reuse what SIFT has freed, and seem to need nothing
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = resident("VmRSS")
        votes = small.vote(snapshot, descriptors)
        grown = resident("VmHWM") - before
        keys = {t.id: v.candidates(1000, EVERYTHING) for t, v in zip(topics, votes, strict=True)}
        sharded = Run(
            "",
            {
                t: falling((document(snapshot.table, row), 0.0) for row in snapshot.table.rows(k))
                for t, k in keys.items()
            },
        )
        rows.append(
            [
                name,
                stored,
                small.memory,
                grown,
                mean_ap(sharded, grades),
                mean_ap(run_topics(service, "", Sift(), topics), grades),
            ]
        )
    print_markdown(["set", "descriptors, MB", "budget, MB", "used, MB", "mAP", "mAP in one shard"], rows)


if __name__ == "__main__":
    main()
