"""Whole commands, and the server's jobs, as a collection grows: seconds, and the peak of unpageable memory.

    python -m benchmarks.scale.commands DATA [--sizes 10000 100000 650000]

The first column is `landmarks` alone. `ebow` and `sift` read the whole store, and are timed on that only. Linux only.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.common import COMMAND, indexed, options, print_markdown, resight, timed, watched
from benchmarks.scale.archive import STORED, archive, set_root
from indexer.media.photos import read_photo
from indexer.media.picture import jpeg
from indexer.store.collection import Collection
from indexer.store.status import Watcher
from scripts.resight_server import Server, serving

LOAD_MODEL = "import torch, transformers; transformers.Dinov2Model.from_pretrained('facebook/dinov2-small')"
LOAD_WEIGHTS = (
    "import numpy, indexer.features.networks as n; n.PATCH_NETWORK.embed([numpy.zeros((14, 14, 3), 'uint8')])"
)
COMPARED = 3  # topics


def finish(server: Server, answer: tuple[int, dict]) -> None:
    assert answer[0] == 202, answer
    while (job := server.request("GET", f"/api/jobs/{answer[1]['job']['id']}")[1])["state"] in ("queued", "running"):
        time.sleep(0.02)
    assert job["state"] == "done", job


def index_files(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_size for path in folder.glob("index/*/*.segment")}


def measure(given: argparse.Namespace, folder: Path, scratch: Path) -> dict[str, str]:
    state, data = Watcher(Collection(folder)).status(), given.data.resolve() / "landmarks"
    names = {source.root: source.name for source in state.sources}
    table = pd.read_csv(data / "topics.csv").iloc[::5]
    images = [data / image for image in table["image"]]
    table.assign(image=images)[:COMPARED].to_csv(scratch / "topics.csv", index=False)
    prefix = f"{names[set_root(given, 'landmarks')]}/" * (len(names) > 1)
    judgements = (data / "qrels.txt").read_text().replace(" 0 ", f" 0 {prefix}")
    (scratch / "qrels.txt").write_text(judgements)
    largest = max(state.sources, key=lambda source: source.photos)
    cells = {"frames": f"{state.frames:,}"}

    def run(label: str, *words: object, tries: int = 1) -> None:
        seconds, peak = min(watched([*COMMAND, *words, "-c", folder]) for _ in range(tries))
        cells[label] = f"{seconds:.1f} s, {peak / 1e9:.1f} GB"

    run("`status`", "status")
    for mode in ("hybrid", "bow", "cnn"):
        run(f"`search`, `{mode}`", "search", images[0], "--mode", mode, tries=2 if mode == "hybrid" else 1)
        run(f"`search`, `{mode}`, nine examples", "search", *images, "--mode", mode)
    for label, code in (("importing torch and loading the model", LOAD_MODEL), ("or only its weights", LOAD_WEIGHTS)):
        cells[label] = f"{watched([sys.executable, '-c', code])[0]:.1f} s"
    run("`search` with a filter", "search", images[0], "--kind", "photo", "--since", "1990-01-01")
    run(
        f"`compare`, {COMPARED} topics", "compare", scratch / "topics.csv", scratch / "qrels.txt", "-o", scratch / "out"
    )
    run("`index`, nothing changed", "index", largest.root)
    cells["files looked at"] = f"{largest.photos:,}"
    with serving(folder) as server:
        uploads = [server.upload(image.read_bytes()) for image in images]
        body = {"topics": table.assign(image=uploads)[:COMPARED].to_csv(index=False), "judgements": judgements}
        cells["`/api/comparisons`"] = f"{timed(lambda: finish(server, server.post('/api/comparisons', body))):.1f} s"
        before, new = index_files(folder), [jpeg(read_photo(image).pixels[:, ::-1]) for image in images[:2]]
        (scratch / "new.jpg").write_bytes(new[0])
        run("`index`, one new file", "index", scratch / "new.jpg")
        written = sum(size for path, size in index_files(folder).items() if path not in before)
        cells["of the index, written for it"] = f"{written / 1e3:,.0f} KB of {sum(before.values()) / 1e6:,.0f} MB"
        (scratch / "new.jpg").write_bytes(new[1])
        for label, name in (("one changed file", "new.jpg"), ("nothing changed", largest.name)):
            seconds = timed(lambda name: finish(server, server.post("/api/index", {"source": name})), name)
            cells[f"`/api/index`, {label}"] = f"{seconds:.1f} s"
    resight("remove", scratch / "new.jpg", "-c", folder)
    if state.frames < STORED:
        for mode, label in (("ebow", ", building its index"), ("ebow", ""), ("sift", "")):
            run(f"`search`, `{mode}`{label}", "search", images[0], "--mode", mode)
    print(json.dumps(cells), file=sys.stderr)
    return cells


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sizes", nargs="*", type=int, default=[10_000, 100_000, 650_000])
    given, columns = parser.parse_args(), []
    for folder in (indexed(given, "landmarks"), *(archive(given, size) for size in given.sizes)):
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(measure(given, folder, Path(scratch)))
    header, *rows = ([label, *(column.get(label, "") for column in columns)] for label in columns[0])
    print_markdown(header, rows)


if __name__ == "__main__":
    main()
