"""Indexing from an S3 server on this machine, against indexing the same files from disk.

python -m benchmarks.s3 DATA

Each run fills a new collection, in the order disk, S3, S3, disk. The clock covers listing, starting the decoders,
reading and extraction. Loading the networks and building the search index are left out, as they would flatter S3.
"""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.common import options
from indexer.media.locations import Location, located
from indexer.pipeline.run import Options
from indexer.pipeline.update import update
from indexer.progress import Progress
from scripts import s3_server

BUCKET = "benchmark"


class Extracted(Exception):
    """Ends a run once its features are stored."""


class UntilExtracted(Progress):
    """Counts the frames, and stops the run when it turns to the search index."""

    def __init__(self) -> None:
        self.counts: list[int] = []

    def stage(self, name: str, total: float) -> None:
        if self.counts:
            raise Extracted

    def advance(self, work: float, frames: int = 0) -> None:
        self.counts.append(frames)

    def problem(self, path: str, cause: str) -> None:
        raise SystemExit(f"{path}: {cause}")


def run(source: Location, work: Path) -> tuple[int, float]:
    """The frames, and the seconds until they are stored."""
    with tempfile.TemporaryDirectory(dir=work) as folder:
        progress, started = UntilExtracted(), time.perf_counter()
        with suppress(Extracted):
            update(Path(folder) / "collection", [source], Options(), progress)
        return sum(progress.counts), time.perf_counter() - started


def compare(kind: str, files: list[Path], server: s3_server.Server, work: Path) -> None:
    """Print both rates and their ratio."""
    folder = work / kind
    folder.mkdir()
    for file in files:
        shutil.copyfile(file, folder / file.name)
        server.client.upload_file(file, BUCKET, f"{kind}/{file.name}")
    prefix = located(f"s3://{BUCKET}/{kind}")
    counts, seconds = zip(*(run(source, work) for source in (folder, prefix, prefix, folder)), strict=True)
    (frames,) = set(counts)
    from_disk, from_s3 = 2 * frames / (seconds[0] + seconds[3]), 2 * frames / (seconds[1] + seconds[2])
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(
        f"{len(files)} {kind}, {megabytes:.1f} MB, {frames} frames: {from_disk:.2f} frames a second from disk, "
        f"{from_s3:.2f} from S3, which is {from_s3 / from_disk:.0%}"
    )


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--photos", type=int, default=32, help="how many, of landmarks/gallery")
    parser.add_argument("--videos", type=int, default=4, help="how many, of tracks/gallery")
    given = parser.parse_args()
    photos = sorted((given.data / "landmarks" / "gallery").iterdir())[: given.photos]
    videos = sorted((given.data / "tracks" / "gallery").iterdir())[: given.videos]
    given.work.mkdir(parents=True, exist_ok=True)
    with s3_server.running() as started_server, tempfile.TemporaryDirectory(dir=given.work) as scratch:
        environment = started_server.environment()
        os.environ.clear()
        os.environ.update(environment)
        started_server.client.create_bucket(Bucket=BUCKET)
        run(photos[0], Path(scratch))  # loads the networks
        compare("photographs", photos, started_server, Path(scratch))
        compare("videos", videos, started_server, Path(scratch))
