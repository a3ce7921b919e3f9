"""This checkout against an earlier release, in turns: the time to index, the time of a search, and the disk.

    git worktree add /tmp/earlier 18ed630
    python -m benchmarks.release DATA /tmp/earlier [--count 100]

Both run in this environment, with all cores. Indexing is a whole `resight index` of `--count` photographs, or of a film
in 1080p. A search goes through HTTP to a warm server that holds the whole set, with a box or a whole picture as it has.
"""

import itertools
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import av

from benchmarks.common import COMMAND, in_turns, milliseconds, options, print_markdown, source, timed
from scripts.resight_server import serving
from search_api.values.tables import read_rows, read_text

TOPICS, FILM = 20, "mdn_tears-of-steel-battle-clip-medium.webm"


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


def searching(sides: dict[str, Path], collections: dict[str, Path], folder: Path) -> list[object]:
    """The median time of both sides, and the ratio of their totals."""
    rows = read_rows(read_text(folder / "topics.csv"), "topics.csv", {"topic", "image"}, {}) or []
    with ExitStack() as servers:
        jobs = {}
        for name, checkout in sides.items():
            server, bodies = servers.enter_context(serving(collections[name], cwd=checkout)), []
            for row in rows[:: len(rows) // TOPICS][:TOPICS]:
                box = [row.number(column) for column in ("x", "y", "width", "height")] if row.get("x") else None
                bodies.append(
                    {"examples": [{"image": server.upload((folder / row.get("image")).read_bytes()), "box": box}]}
                )
            jobs[name] = lambda number, server=server, bodies=bodies: server.search(bodies[number])
        now, before = in_turns(jobs, range(TOPICS)).values()
    return [folder.name, milliseconds(now), milliseconds(before), f"{sum(now) / sum(before):.2f}×"]


def main() -> None:
    parser = options(__doc__, ("landmarks", "logos"))
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--count", type=int, default=100)
    given = parser.parse_args()
    sides, searches = {"now": Path.cwd(), "earlier": given.earlier}, []
    for name in given.sets:
        collections = {"now": (given.work / name).resolve(), "earlier": (given.work / f"{name}-earlier").resolve()}
        for side, checkout in sides.items():
            index(checkout, source(given, name).resolve(), collections[side])
        searches.append(searching(sides, collections, given.data / name))
    print_markdown(["a search of", "now", "earlier", "ratio"], searches)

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


if __name__ == "__main__":
    main()
