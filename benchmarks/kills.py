"""Kills `index` and `rebuild` at random moments, and checks that nothing is lost.

    python -m benchmarks.kills DATA [--count 50] [--engine URL]

After each SIGKILL or SIGINT the collection must open and, if it was searchable, still answer. Then the same command
must end with the files and frames of an undisturbed run, without extracting any stored frame again. Victims are forked
with the libraries already imported, so that the kills land in the work and not in start-up. Not for Windows.
"""

import multiprocessing
import os
import random
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.common import options, print_markdown, source, timed
from indexer.engines import open_engine
from indexer.media.photos import read_photo
from indexer.media.picture import jpeg
from indexer.pipeline.repair import rebuild, verify
from indexer.pipeline.run import Options
from indexer.pipeline.update import update
from indexer.store.collection import SETTINGS, Collection
from search_api.retrieval.examples import Example
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import Question
from search_api.service.core import Service
from search_api.values.originals import from_file

LIBRARIES = [
    "indexer.features.networks.cpu",
    "indexer.engines.elastic",
    "indexer.pipeline.repair",
    "benchmarks.common",
]


def work(job: str, folder: Path, media: Path, engine: str) -> None:
    update(folder, [media], Options(engine)) if job == "index" else rebuild(Collection(folder))


def victim(*arguments: object) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    work(*arguments)


def holdings(folder: Path, query: Path) -> list[tuple[str, str]]:
    service = Service(folder)
    assert service.search(parse_mode("bow"), Question([Example(from_file(query))]))[0].path == query.name
    table, snapshot = service.table(), service.snapshot()
    assert snapshot and sorted(snapshot.index.keys().tolist()) == table.keys.tolist()
    return sorted((table.file(row).path, table.frame(row)) for row in range(len(table)))


def main() -> None:
    parser = options(__doc__, ("scenes",))
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--engine", default="embedded")
    given, chance, outcomes = parser.parse_args(), random.Random(0), Counter()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    with tempfile.TemporaryDirectory() as scratch:
        (media := Path(scratch, "media")).mkdir()
        for path in sorted(source(given, given.sets[0]).iterdir())[:40:10]:
            (query := media / path.name).write_bytes(jpeg(read_photo(path, 320).pixels))
        shutil.copy(min((given.data / "videos").glob("*.3gp")), media)
        folder, span = Path(scratch, "collection"), {}

        def run(job: str, seconds: float | None = None, stop: int = signal.SIGKILL) -> bool:
            (process := context.Process(target=victim, args=(job, folder, media, given.engine))).start()
            process.join(seconds)
            if hit := process.is_alive():
                os.kill(process.pid, stop)
                process.join()
            return hit

        def clear() -> None:
            engine = open_engine(Collection(folder), given.engine)
            for name in engine.names():
                engine.drop(name)
            shutil.rmtree(folder)

        run("index")
        expected = holdings(folder, query)
        clear()
        span = {job: timed(run, job) for job in ("index", "rebuild")}
        while outcomes.total() < given.count:
            job, stop = (
                chance.choice(["index", "index", "rebuild"]),
                chance.choice([signal.SIGKILL] * 3 + [signal.SIGINT]),
            )
            if job == "index":
                clear()
            hit = run(job, chance.uniform(0, span[job]), stop)
            stored = {path: path.stat().st_mtime_ns for path in folder.glob("thumbnails/*/*.jpg")}
            if (folder / SETTINGS).exists() and Service(folder).snapshot():
                assert holdings(folder, query) == expected
            work(job, folder, media, given.engine)
            assert holdings(folder, query) == expected and stored == {path: path.stat().st_mtime_ns for path in stored}
            findings = verify(Collection(folder))
            assert not findings.repaired + findings.unrepaired, findings
            outcomes[job, stop.name] += hit
        clear()
    print_markdown(
        ["command", "signal", "kills that lost nothing"], [[*key, count] for key, count in sorted(outcomes.items())]
    )


if __name__ == "__main__":
    main()
