"""This checkout against an earlier release, in turns: the time to index, the time of a search, and the disk.

    git worktree add /tmp/earlier 18ed630
    python -m benchmarks.release DATA /tmp/earlier [--count 100] [--only searching]

Both run in this environment, with all cores. Indexing is a whole `resight index` of `--count` photographs, or of a film
in 1080p. A search goes through HTTP to a warm server that holds the whole set, with a box or a whole picture as it has.
It has one example, or nine that follow one another in the set's topics. Neither release keeps a question's features.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import av
import numpy as np

from benchmarks.common import COMMAND, in_turns, milliseconds, options, print_markdown, source, timed
from scripts.resight_server import Server, serving
from search_api.values.tables import read_rows, read_text

FILM = "mdn_tears-of-steel-battle-clip-medium.webm"
SEARCHES = {1: 20, 9: 5}  # that are timed, by their number of examples


def write_hd_film(clip: Path, path: Path) -> None:
    """Forty seconds of real footage, enlarged."""
    with av.open(str(clip)) as film, av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, options={"preset": "ultrafast"}, width=1920, height=1080)
        for frame in itertools.islice(film.decode(video=0), 1000):
            enlarged = frame.to_ndarray(width=1920, height=1080, format="yuv420p")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(enlarged, "yuv420p")))
        container.mux(stream.encode())


def index(checkout: Path, media: Path, collection: Path) -> None:
    """With that checkout's code."""
    subprocess.run([*COMMAND, "index", media, "-c", collection], cwd=checkout, check=True, capture_output=True)


def indexing(sides: dict[str, Path], media: Path, scratch: Path) -> list[object]:
    """The seconds and the kilobytes a frame of both sides, with their ratios."""
    seconds, sizes = [], []
    for name, checkout in sides.items():
        seconds.append(timed(index, checkout, media, folder := scratch / f"{media.name}-{name}"))
        stored = [path for part in ("features", "thumbnails", "index") for path in (folder / part).rglob("*.*")]
        sizes.append(sum(path.stat().st_blocks for path in stored) / 2 / len(list(folder.glob("thumbnails/*/*"))))
    return [media.name, *seconds, f"{seconds[0] / seconds[1]:.2f}×", *map(round, sizes), f"{sizes[0] / sizes[1]:.2f}×"]


def uploaded_examples(server: Server, folder: Path) -> list[dict]:
    """Those of all the set's topics, as a request names them."""
    examples = []
    for row in read_rows(read_text(folder / "topics.csv"), "topics.csv", {"topic", "image"}, {}) or []:
        box = [row.number(column) for column in ("x", "y", "width", "height")] if row.get("x") else None
        examples.append({"image": server.upload((folder / row.get("image")).read_bytes()), "box": box})
    return examples


def processor_seconds(pid: int) -> float:
    """Of all the threads of a process so far. Linux only."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def searching(servers: dict[str, Server], examples: dict[str, list[dict]], size: int) -> list[object]:
    """For searches with `size` examples: both sides' median time, and the ratios of their totals."""
    firsts = np.linspace(0, len(examples["now"]) - size, SEARCHES[size]).astype(int).tolist()

    def search(side: str, first: int) -> None:
        servers[side].search({"examples": examples[side][first : first + size]})

    for side in servers:
        search(side, 1)  # so that both have loaded all that such a search needs
    started = [processor_seconds(server.pid) for server in servers.values()]
    now, before = in_turns({side: partial(search, side) for side in servers}, firsts).values()
    ours, theirs = np.array([processor_seconds(server.pid) for server in servers.values()]) - started
    return [size, milliseconds(now), milliseconds(before), f"{sum(before) / sum(now):.2f}×", f"{theirs / ours:.2f}×"]


def race_searches(given: argparse.Namespace, sides: dict[str, Path]) -> None:
    """Print the table of searches."""
    rows = []
    for name in given.sets:
        collections = {"now": (given.work / name).resolve(), "earlier": (given.work / f"{name}-earlier").resolve()}
        for side, checkout in sides.items():
            index(checkout, source(given, name).resolve(), collections[side])
        with ExitStack() as stack:
            servers = {side: stack.enter_context(serving(collections[side], cwd=sides[side])) for side in sides}
            examples = {side: uploaded_examples(server, given.data / name) for side, server in servers.items()}
            rows += [[f"`{name}`", *searching(servers, examples, size)] for size in SEARCHES]
    print_markdown(["a search of", "examples", "now", "earlier", "times as fast", "by processor time"], rows)


def race_indexing(given: argparse.Namespace, sides: dict[str, Path]) -> None:
    """Print the table of indexing."""
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for name in given.sets:
            (scratch / name).mkdir()
            photographs = sorted(source(given, name).rglob("*.jpg"))
            for path in photographs[:: len(photographs) // given.count][: given.count]:
                shutil.copy(path, scratch / name)
        write_hd_film(given.data / "videos" / FILM, scratch / "1080p.mp4")
        rows = [indexing(sides, scratch / name, scratch) for name in (*given.sets, "1080p.mp4")]
    print_markdown(["indexing", "now, s", "earlier, s", "ratio", "now, KB a frame", "earlier", "ratio"], rows)


RACES = {"searching": race_searches, "indexing": race_indexing}


def main() -> None:
    parser = options(__doc__, ("landmarks", "logos"))
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--only", choices=RACES)
    given = parser.parse_args()
    for race in [given.only] if given.only else RACES:
        RACES[race](given, {"now": Path.cwd(), "earlier": given.earlier})


if __name__ == "__main__":
    main()
