"""What the benchmarks share: where the data lies, collections that are kept between runs, and a stopwatch.

A retrieval set is a folder with `gallery/`, `topics.csv` and `qrels.txt`. DATA holds such folders, and `videos/`.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from search_api.evaluation.judgements import Judgements, parse_judgements
from search_api.evaluation.metrics import measure
from search_api.evaluation.runs import Run
from search_api.values.tables import read_text

SETS = ("landmarks", "logos", "scenes")
COMMAND = (sys.executable, "-m", "cli")


def options(description: str | None, sets: Sequence[str] = SETS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--work", type=Path, default=Path(".cache/benchmarks"), help="keeps the collections")
    parser.add_argument("--sets", nargs="+", default=sets)
    return parser


def resight(*arguments: object, allowed: Sequence[int] = (0,)) -> str:
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in allowed:
        sys.exit(done.stderr)
    return done.stdout


def source(given: argparse.Namespace, name: str) -> Path:
    return given.data / name / "gallery" if (given.data / name / "gallery").exists() else given.data / name


def indexed(given: argparse.Namespace, name: str, engine: str = "embedded") -> Path:
    """The set's collection, on that engine. Features are extracted only the first time."""
    resight("index", source(given, name), "-c", given.work / name, "--engine", engine, allowed=(0, 3))
    return given.work / name


def judgements(given: argparse.Namespace, name: str) -> Judgements:
    return parse_judgements(read_text(given.data / name / "qrels.txt"), "qrels.txt")


def mean_ap(run: Run, grades: Judgements) -> float:
    return float(measure(run, grades)["AP"].mean())


def timed(job: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - started


def memory(pid: int) -> int:
    """Bytes that no file backs, and so cannot be paged out, of a process and its children. Linux only."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) * 1024
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return own + sum(memory(int(child)) for child in children.split())
    return 0


def watched(command: Sequence[object]) -> tuple[float, int]:
    """A whole process's seconds, and the peak of its `memory`."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log, subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as run:
        while run.poll() is None:
            peak = max(peak, memory(run.pid))
            time.sleep(0.04)
        if run.returncode:
            sys.exit(log.seek(0) or log.read().decode())
    return time.perf_counter() - started, peak


def in_turns(jobs: dict[str, Callable[[Any], object]], inputs: Sequence[Any]) -> dict[str, list[float]]:
    """Seconds of each job on each input. They take turns, so that a machine's drift hits them alike."""
    for job in jobs.values():
        job(inputs[0])
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for given in inputs:
        for name, job in jobs.items():
            seconds[name].append(timed(job, given))
    return seconds


def milliseconds(seconds: Sequence[float]) -> str:
    return f"{1000 * statistics.median(seconds):.0f} ms"


def print_markdown(header: Sequence[object], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
