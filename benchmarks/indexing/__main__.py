"""`resight index` against a plain loop over OpenCV and transformers, in turns, each with all the cores.

    python -m benchmarks.indexing DATA [--sets landmarks logos scenes busy still] [--minutes 60]

Resight's time is that of the whole command, from its start to a finished index. The plain loop's is that of the loop
alone, without starting Python or loading the networks. Its cost grows in proportion, so it is given only
`--plain-count` photographs or `--plain-minutes`, before Resight's run and again after it. Linux only.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import COMMAND, SETS, options, print_markdown, source, watched
from benchmarks.indexing.footage import RATE, REELS, programme
from indexer.store.collection import Collection


def plain_seconds(media: Path) -> float:
    command = [sys.executable, "-m", "benchmarks.indexing.plain", str(media)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def race(ours: Path, sample: Path, share: float, collection: Path) -> list[object]:
    """Both sides' seconds, their ratio, and Resight's memory. The plain loop's `sample` is this `share` of the work."""
    before = plain_seconds(sample)
    seconds, peak = watched([*COMMAND, "index", ours, "-c", collection])
    plain = (before + plain_seconds(sample)) / 2 / share
    return [seconds, plain, f"{plain / seconds:.2f}×", f"{peak / 1e9:.1f} GB"]


def photographs(given: argparse.Namespace, name: str, scratch: Path) -> list[object]:
    """The collection is kept for the other benchmarks, if they have none yet."""
    paths, sample = sorted(source(given, name).rglob("*.jpg")), scratch / "sample"
    sample.mkdir()
    for number in np.linspace(0, len(paths) - 1, given.plain_count, dtype=int):
        (sample / paths[number].name).symlink_to(paths[number].resolve())
    collection = scratch / "c" if (given.work / name).exists() else given.work / name
    return [name, len(paths), "", *race(source(given, name), sample, given.plain_count / len(paths), collection)]


def footage(given: argparse.Namespace, kind: str, scratch: Path) -> list[object]:
    whole, sample = (
        programme(given.data / "videos", kind, minutes, given.work / "programmes")
        for minutes in (given.minutes, given.plain_minutes)
    )
    figures = race(whole.path, sample.path, sample.frames / whole.frames, scratch / "c")
    ((_, content),) = Collection(scratch / "c").catalog().indexed()
    kept = np.unique(np.searchsorted(whole.starts, np.array(content.times) * RATE + 0.5))
    return [f"{kind}, {content.end / 60:.1f} min", len(content.times), f"{len(kept)} of {len(whole.starts)}", *figures]


def main() -> None:
    parser = options(__doc__, (*SETS, *REELS))
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--plain-count", type=int, default=60)
    parser.add_argument("--plain-minutes", type=float, default=1)
    given, rows = parser.parse_args(), []
    for name in given.sets:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append((footage if name in REELS else photographs)(given, name, Path(scratch)))
    print_markdown(["set", "frames", "shots with a keyframe", "Resight, s", "plain, s", "ratio", "memory"], rows)


if __name__ == "__main__":
    main()
