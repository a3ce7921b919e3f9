"""What adding one photograph costs, and `status`, in a large collection against a small one.

    python -m benchmarks.scale.writes DATA [--engine URL] [--sizes 1000 650000]

The collections are synthetic, and are built the first time. Their records are of the real form, for a photograph each
or for programmes of 1,000 keyframes. They have no originals and no features, and their documents in the engine are
tiny. The photographs that are added are real, from the first set, and take the whole way under the preset `fast`. That
is the quickest preset, and so the one that hides the least.
"""

import argparse
import io
import shutil
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import in_turns, milliseconds, options, print_markdown, resight, source, timed
from indexer.encoding.fields import Fields, Schema, Tokens
from indexer.encoding.generation import Generation
from indexer.encoding.whitening import Whitening
from indexer.engines import check_engine, open_engine
from indexer.engines.base import Document
from indexer.ids import content_id
from indexer.media.content import READER, Content
from indexer.pipeline.publish import publish
from indexer.pipeline.run import Options
from indexer.pipeline.update import update
from indexer.store import checkpoint
from indexer.store.collection import EMBEDDED, Collection, Published, new_id
from indexer.store.home import claim
from indexer.store.presets import choose_preset
from indexer.store.records import File
from indexer.store.table import FrameTable
from search_api.http.access import Access
from search_api.http.app import create_app
from search_api.monitoring.running import Teller
from search_api.monitoring.watcher import Watcher, Watching
from search_api.service.core import Service

PRESET = "fast"
KINDS = {"photographs": 1, "video": 1000}  # frames a file
SHOT = 4  # keyframes
REGION_DIMENSIONS = 8
MANIFEST_FILES = 5000
COMMANDS, STATUSES, WARM_WRITES = 2, 5, 7  # how often each is timed, after once more that is not


def photograph(given: argparse.Namespace) -> bytes:
    """Always the same picture, but with new bytes, so that it is extracted again."""
    return min(source(given, given.sets[0]).glob("*.jpg")).read_bytes() + uuid.uuid4().bytes


def collection_of(given: argparse.Namespace, kind: str, size: int, engine: str) -> Path:
    """Built under another name, so that a build that was stopped is not taken for a finished one."""
    folder = given.work / "writes" / f"{kind}-{size}-{content_id(engine.encode())[:8]}"
    if not folder.exists():
        shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
        collection = Collection.create(draft)
        claim(collection)
        choose_preset(collection, PRESET)
        _fill(given, collection, _listed(given, kind, size), engine)
        draft.rename(folder)
    return folder


def _listed(given: argparse.Namespace, kind: str, size: int) -> Collection:
    """A collection with the files' records in manifests and in a checkpoint, and nothing else. Both engines use it."""
    collection = Collection.create(given.work / "writes" / f"{kind}-{size}")
    if not collection.published().checkpoint:
        catalog = collection.catalog()
        (archive,) = catalog.sources_at([given.work.resolve() / "archive"])
        for first in range(catalog.frame_count // KINDS[kind], count := size // KINDS[kind], MANIFEST_FILES):
            numbers = range(first, min(count, first + MANIFEST_FILES))
            catalog.record(_file(archive.id, number, KINDS[kind]) for number in numbers)
        saved = checkpoint.save(collection.checkpoint, checkpoint.layers_of(catalog.state))
        collection.publish(Published(catalog=catalog.version, checkpoint=saved))
    return collection


def _file(source_id: str, number: int, frames: int) -> File:
    content = Content(content_id(b"%d" % number), 1920, 1080, None, reader=READER)
    if frames > 1:
        times = [float(second) for second in range(frames)]
        content = replace(content, fps=1.0, times=times, cuts=times[::SHOT], end=float(frames))
    path = f"{number // 1000:03}/{number:06}.{'mp4' if frames > 1 else 'jpg'}"
    return File(source_id, path, 1_000_000, 10**18, content, stamp=f"{10**18:x}-{number:x}")


def _generation(given: argparse.Namespace) -> Generation:
    """Fitted to one photograph, and with short vectors for regions."""
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "one.jpg")).write_bytes(photograph(given))
        update(Path(scratch, "c"), [path], Options(preset=PRESET))
        collection = Collection(Path(scratch, "c"))
        fitted = Generation.load(collection.generation(collection.published().generation))
    short = Whitening(fitted.whitening.mean, fitted.whitening.projection[:, :REGION_DIMENSIONS])
    return replace(fitted, whitening=short)


def _fill(given: argparse.Namespace, collection: Collection, listed: Collection, engine: str) -> None:
    for name in ("manifests", "spare-manifests", "checkpoint"):
        link = lambda path, copy: Path(copy).hardlink_to(path)  # noqa: E731
        shutil.copytree(listed.folder / name, collection.folder / name, copy_function=link, dirs_exist_ok=True)
    table, generation = FrameTable.saved(listed, listed.published()), _generation(given)
    published = replace(listed.published(), engine=engine, generation=new_id(), index=new_id(), owner=collection.id)
    generation.save(collection.generation(published.generation))
    opened, schema = open_engine(collection, engine), generation.schema
    index, fields = opened.create(published.index, schema), Fields()
    if engine == EMBEDDED:
        fields |= {name: Tokens(np.zeros(1, np.int64), 1.0) for name in schema.tokens} | dict.fromkeys(
            schema.blobs, b""
        )
        fields |= {name: np.ones(shape, np.int8) for name, shape in schema.vectors.items()}
    else:  # which lets a document go without any field
        index = opened.open(published.index, Schema((), {}, ()))
    facts = table.facts(0)
    index.put(Document(key, facts, fields) for key in table.keys.tolist())
    collection.publish(replace(published, fitted_frames=len(table), fitted_arrivals=len(table)))
    publish(collection)


class Writes:
    """The ways of adding a photograph to one collection. Each takes the photograph's bytes."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch = folder, Path(tempfile.mkdtemp(dir=scratch))
        (inbox := self.scratch / "inbox").mkdir()
        self.watcher = Watcher(folder, [inbox], Options(), Watching(settle=0), Teller(lambda _: None))
        self.service = Service(folder)
        self.client = create_app(self.service, Access()).test_client()

    def command(self, data: bytes) -> None:
        (path := self.scratch / f"{new_id()}.jpg").write_bytes(data)
        assert resight("index", path, "-c", self.folder).startswith("1 files indexed")

    def status(self, _: bytes) -> None:
        assert "searchable" not in resight("status", "-c", self.folder)

    def watched(self, data: bytes) -> None:
        before = self.service.status().frames
        (self.scratch / "inbox" / f"{new_id()}.jpg").write_bytes(data)
        self.watcher.step()
        assert (after := self.service.status()).searchable and after.frames == before + 1

    def upload(self, data: bytes) -> None:
        job = self.client.post("/api/files", data={"file": (io.BytesIO(data), f"{new_id()}.jpg")}).json["job"]
        while job["state"] in ("queued", "running"):
            time.sleep(0.005)
            job = self.client.get(f"/api/jobs/{job['id']}").json
        assert job["result"]["added"] == 1, job

    def follow(self) -> None:
        """All that a server does once for each change, before it can search."""
        snapshot = self.service.snapshot()
        rows = snapshot.background
        assert len(snapshot.table.shots[rows]) and snapshot.table.file(rows[0])
        snapshot.index.fetch(snapshot.generation.schema.blobs[0], snapshot.table.keys[:0])


def measure(given: argparse.Namespace, ways: dict[str, Writes]) -> Iterator[tuple[str, dict[str, list[float]]]]:
    def turns(way: Callable[[Writes, bytes], None], count: int) -> dict[str, list[float]]:
        jobs = {name: partial(lambda own, _: way(own, photograph(given)), own) for name, own in ways.items()}
        return in_turns(jobs, range(count))

    yield "`resight index` of one file", turns(Writes.command, COMMANDS)
    yield "`resight status`", turns(Writes.status, STATUSES)
    yield "a file in a watched folder", turns(Writes.watched, WARM_WRITES)
    yield "an upload", turns(Writes.upload, WARM_WRITES)
    following: dict[str, list[float]] = {name: [] for name in ways}
    for _, (name, own) in product(range(3), ways.items()):
        own.follow()
        own.watched(photograph(given))
        following[name].append(timed(own.follow))
    yield "a server follows the change", following


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--engine", default=EMBEDDED)
    parser.add_argument("--sizes", nargs=2, type=int, default=[1000, 650_000])
    parser.add_argument("--build-only", action="store_true")
    given = parser.parse_args()
    engine, cases = check_engine(given.engine), list(product(KINDS, given.sizes))
    folders = {f"{kind}, {size:,}": collection_of(given, kind, size, engine) for kind, size in cases}
    if given.build_only:
        return
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        ways = {name: Writes(folder, Path(scratch)) for name, folder in folders.items()}
        for label, seconds in measure(given, ways):
            times = list(seconds.values())
            ratios = [statistics.median(large) / statistics.median(small) for small, large in (times[:2], times[2:])]
            rows.append([label, *map(milliseconds, times), *(f"{ratio:.2f}×" for ratio in ratios)])
    print_markdown(["median", *folders, *(f"ratio, {kind}" for kind in KINDS)], rows)


if __name__ == "__main__":
    main()
