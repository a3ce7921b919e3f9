"""How near `resight index` comes to the rate of decoding, SIFT and the networks alone, and in how much memory.

    python -m benchmarks.extraction DATA [--sets landmarks videos] [--count 150]

"Alone" is those three steps on all cores, with nothing stored. For video it decodes every frame, as finding cuts needs,
and extracts the frames that Resight keeps. Both sides start with the networks loaded. Memory is the peak that cannot be
paged out, of a whole `resight index` and its decoders, building the index included. Linux only.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import COMMAND, options, print_markdown, source, timed, watched
from indexer.features import sift
from indexer.features.networks import PATCH_NETWORK, SEMANTIC_NETWORK
from indexer.media.files import frames_at
from indexer.parallel import each
from indexer.pipeline.extract import Extraction, PendingFile
from indexer.pipeline.walk import looks_like_media
from indexer.progress import SILENT
from indexer.store.collection import Collection
from indexer.store.records import File


def with_resight(paths: list[Path]) -> list[File]:
    with tempfile.TemporaryDirectory() as folder:
        jobs = [PendingFile(File("", str(path), path.stat().st_size, 0), path, 1.0) for path in paths]
        return list(Extraction(Collection.create(Path(folder)), jobs, {}, SILENT))


def extract(pixels: np.ndarray) -> None:
    sift.detect(pixels)
    PATCH_NETWORK.embed([pixels])
    SEMANTIC_NETWORK.embed([pixels])


def alone(files: list[File]) -> None:
    def decode(file: File) -> list[np.ndarray]:
        assert file.content
        return [pixels for _, pixels in frames_at(Path(file.path), file.content.times if file.content.fps else None)]

    each(extract, [pixels for frames in each(decode, files) for pixels in frames])


def whole_command(paths: list[Path]) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        (links := Path(folder, "source")).mkdir()
        for number, path in enumerate(paths):
            (links / f"{number}{path.suffix}").symlink_to(path.resolve())
        return watched([*COMMAND, "index", links, "-c", Path(folder, "c")])


def main() -> None:
    parser = options(__doc__, ("landmarks", "videos"))
    parser.add_argument("--count", type=int, default=150, help="files of each set")
    given, rows = parser.parse_args(), []
    extract(np.zeros((576, 768, 3), np.uint8))
    for name in given.sets:
        paths = [path for path in sorted(source(given, name).iterdir()) if looks_like_media(path.name)][: given.count]
        started = time.perf_counter()
        files = [file for file in with_resight(paths) if file.content]
        ours, bare = time.perf_counter() - started, timed(alone, files)
        frames, (whole, peak) = sum(len(file.content.times) for file in files if file.content), whole_command(paths)
        rows.append([name, frames, frames / bare, frames / ours, f"{bare / ours:.0%}", whole, f"{peak / 1e9:.2f} GB"])
    print_markdown(
        ["set", "frames", "alone, frames/s", "Resight, frames/s", "share", "whole command, s", "memory"], rows
    )


if __name__ == "__main__":
    main()
