"""What the benchmarks share: where the data lies, collections that are kept between runs, and a stopwatch.

A retrieval set is a folder with `gallery/`, `topics.csv` and `qrels.txt`. DATA holds such folders, and `videos/`.
"""

import argparse
import http.client
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from search_api.evaluation.judgements import Judgements, parse_judgements
from search_api.evaluation.metrics import measure
from search_api.evaluation.runs import Run
from search_api.evaluation.tables import read_text

SETS = ("landmarks", "logos", "scenes")


def options(description: str | None, sets: Sequence[str] = SETS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--work", type=Path, default=Path(".cache/benchmarks"), help="keeps the collections")
    parser.add_argument("--sets", nargs="+", default=sets)
    return parser


def resight(*arguments: object, allowed: Sequence[int] = (0,)) -> str:
    done = subprocess.run([sys.executable, "-m", "cli", *map(str, arguments)], capture_output=True, text=True)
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


class Server:
    def __init__(self, port: int, pid: int) -> None:
        self.port, self.pid = port, pid

    def request(self, method: str, path: str, body: bytes | None = None, kind: str = "") -> tuple[int, Any]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        connection.request(method, path, body, {"Content-Type": kind} if kind else {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())

    def post(self, path: str, body: dict) -> tuple[int, Any]:
        return self.request("POST", path, json.dumps(body).encode(), "application/json")

    def search(self, body: dict) -> list[dict]:
        while (answer := self.post("/api/search", body))[0] == 202:
            time.sleep(0.5)
        assert answer[0] == 200, answer
        return answer[1]["hits"]

    def upload(self, data: bytes) -> str:
        head = b'--edge-of-part\r\nContent-Disposition: form-data; name="image"; filename="q"\r\n\r\n'
        body, kind = head + data + b"\r\n--edge-of-part--\r\n", "multipart/form-data; boundary=edge-of-part"
        return self.request("POST", "/api/images", body, kind)[1]["id"]


@contextmanager
def serving(collection: Path) -> Iterator[Server]:
    command = [sys.executable, "-m", "cli", "serve", "-c", str(collection), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stderr
            said = process.stderr.readline()
            ready = re.search(r"ready at .*:(\d+)", said) or sys.exit(said)
            yield Server(int(ready[1]), process.pid)
        finally:
            process.kill()
