"""What each preset gains and costs: the mAP of `hybrid`, and the processor's time to extract a photograph.

python -m benchmarks.presets DATA [--count 30]
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import indexed, options, print_markdown, resight, source
from benchmarks.queries import hybrid_queries, precisions, searched
from indexer.features.networks import NETWORKS
from indexer.media.files import frames_at
from indexer.parallel import each
from indexer.pipeline.describe import describe
from indexer.store.collection import Collection
from indexer.store.presets import DEFAULT, PRESETS
from search_api.service.core import Service


def with_preset(given: argparse.Namespace, name: str, preset: str) -> Path:
    """The set's collection, or a copy that shares its features."""
    if preset == DEFAULT:
        return indexed(given, name)
    if not (folder := given.work / f"{name}-{preset}").exists():
        shutil.copytree(indexed(given, name), folder, copy_function=os.link, ignore=shutil.ignore_patterns(".*"))
        resight("rebuild", "-c", folder, "--preset", preset)
    return folder


def accuracy(given: argparse.Namespace, name: str, preset: str) -> float:
    snapshot = Service(with_preset(given, name, preset)).snapshot()
    topics, queries = hybrid_queries(snapshot, given.data / name)
    return float(np.mean(precisions(given, name, snapshot, topics, each(lambda own: searched(snapshot, own), queries))))


def extraction_seconds(paths: list[Path]) -> dict[str, float]:
    """By preset, for one photograph that is already decoded. The presets take turns, and the first only warms up."""
    seconds: dict[str, list[float]] = {preset: [] for preset in PRESETS}
    with tempfile.TemporaryDirectory() as folder:
        collection = Collection.create(Path(folder))
        for number, (_, pixels) in enumerate(frame for path in paths for frame in frames_at(path, None)):
            for preset, keys in PRESETS.items():
                started = time.process_time()
                describe(collection, f"{number:024}-{len(keys)}", pixels, [NETWORKS[key] for key in keys])
                seconds[preset].append(time.process_time() - started)
    return {preset: float(np.mean(own[1:])) for preset, own in seconds.items()}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--count", type=int, default=30, help="photographs that are timed")
    given = parser.parse_args()
    scores = {preset: [accuracy(given, name, preset) for name in given.sets] for preset in PRESETS}
    seconds = extraction_seconds(sorted(source(given, given.sets[0]).rglob("*.jpg"))[: given.count + 1])
    rows = [
        [f"`{preset}`", *scores[preset], f"{1000 * own:.0f} ms", f"{own / seconds[DEFAULT]:.2f}×"]
        for preset, own in seconds.items()
    ]
    print_markdown(["preset", *given.sets, "extraction", "against the default"], rows)


if __name__ == "__main__":
    main()
