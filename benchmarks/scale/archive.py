"""Collections that hide all the retrieval sets among distractors. Each is built once, from the one before.

| name | holds |
| --- | --- |
| `real` | the sets, `coco`, `berkeley` and the videos |
| 10,000 | those, and synthetic photographs with stored features |
| up to 100,000 | and synthetic photographs that are only in the index |
| more | and synthetic programmes of 1,000 keyframes, likewise |

A synthetic file is one byte long, so an `index` that read it would report it. Beyond 10,000 frames each file has
random own metadata: `channel`, `rights`, `year`, `aired` and `rating`.
"""

import argparse
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks.common import SETS, indexed, resight, source
from benchmarks.scale.synthetic import HEIGHT, WIDTH, Mosaics, Values, Variations, tokens_of
from indexer.encoding.fields import Fields
from indexer.encoding.generation import PAYLOAD, TOKENS
from indexer.engines import open_engine
from indexer.features import parts, vectors
from indexer.ids import content_id
from indexer.media.content import READER, Content
from indexer.parallel import each
from indexer.pipeline.publish import publish, synchronise
from indexer.store import frames
from indexer.store.collection import EMBEDDED, FORMAT, SETTINGS, Collection
from indexer.store.files import write_arrays, write_atomic, write_json
from indexer.store.home import claim
from indexer.store.originals import Signature
from indexer.store.records import File, OwnFields
from indexer.store.table import FrameTable
from search_api.commands.console import ConsoleProgress
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

OTHERS = ("coco/images", "berkeley/images", "videos")
STORED, PHOTOGRAPHS = 10_000, 100_000
PROGRAMME, SHOT = 1000, 4  # keyframes
CHANNELS = 20


def real(given: argparse.Namespace) -> Path:
    """The collection without synthetic frames."""
    if not (folder := given.work / "real").exists():
        others = given.work / "others"
        resight("index", *(given.data / name for name in OTHERS), "-c", others, allowed=(0, 3))
        with _drafted(folder) as collection:
            for part in (*(indexed(given, name) for name in SETS), others):
                _link(part, collection.folder, "manifests", "features", "thumbnails")
            publish(collection, progress=ConsoleProgress())
    return folder


def archive(given: argparse.Namespace, size: int, base: Path | None = None) -> Path:
    """The collection of this many frames. `base` is an embedded one to grow it from, in place of the one before."""
    if not (folder := given.work / str(size)).exists():
        before = base or _smaller(given, size)
        with _drafted(folder) as collection:
            _link(before, collection.folder, "manifests", "features", "thumbnails")
            added = _add_files(collection, given.work / f"synthetic-{size}", size)
            if size <= STORED:
                mosaics, small = Mosaics(_donors(given)), collection.thumbnail(_donor_frames(given)[0]).read_bytes()
                each(lambda name: _store(collection, name, mosaics.frame(_seed(name)), small), added)
                publish(collection, progress=ConsoleProgress())
            else:
                _link(before, collection.folder, "generations", "index")
                _describe(collection)
                _fill(given, collection, before, EMBEDDED)
    return folder


def _smaller(given: argparse.Namespace, size: int) -> Path:
    if size <= STORED:
        return real(given)
    return archive(given, STORED if size <= PHOTOGRAPHS else PHOTOGRAPHS)


def on_engine(given: argparse.Namespace, embedded: Path, engine: str) -> Path:
    """A twin of a collection, with the same generation."""
    folder = embedded.with_name(f"{embedded.name}-{content_id(engine.encode())[:8]}")
    if engine != EMBEDDED and not folder.exists():
        with _drafted(folder) as collection:
            _link(embedded, collection.folder, "manifests", "features", "thumbnails", "generations")
            _fill(given, collection, embedded, engine)
    return embedded if engine == EMBEDDED else folder


@contextmanager
def _drafted(folder: Path) -> Iterator[Collection]:
    """So that a build that was stopped is not taken for a finished one."""
    shutil.rmtree(draft := folder.with_name(f"{folder.name}-draft"), ignore_errors=True)
    write_json(draft / SETTINGS, {"format": FORMAT, "id": uuid.uuid4().hex[:12]})
    claim(collection := Collection(draft))
    yield collection
    draft.rename(folder)


def _link(old: Path, new: Path, *names: str) -> None:
    """No file of a collection is ever changed in place, so two can share it."""

    def link(path: str, copy: str) -> None:
        Path(copy).exists() or os.link(path, copy)

    for name in names:
        shutil.copytree(old / name, new / name, copy_function=link, dirs_exist_ok=True)


def _store(collection: Collection, frame: str, features: frames.Features, thumbnail: bytes) -> None:
    write_arrays(collection.features(parts.FAMILY, frame), features.parts.to_arrays())
    write_arrays(collection.features(vectors.FAMILY, frame), features.vectors.to_arrays())
    frames.store_keypoints(collection, frame, features.keypoints)
    for network in frames.global_networks(collection):
        frames.store_global_vectors(collection, frame, network, features.global_vectors[network.name])
    write_atomic(collection.thumbnail(frame), thumbnail)


def _seed(frame: str) -> int:
    return int(content_id(frame.encode()), 16)


def _donor_frames(given: argparse.Namespace) -> list[str]:
    table = FrameTable.of(Collection(given.work / "others").catalog())
    return table.sample_frames(len(table))


def _donors(given: argparse.Namespace) -> list[frames.Features]:
    return [frames.load(Collection(given.work / "others"), name) for name in _donor_frames(given)]


def _add_files(collection: Collection, root: Path, size: int) -> list[str]:
    """Up to `size` frames. Returns the new ones."""
    catalog = collection.catalog()
    lacking = size - len(FrameTable.of(catalog))
    filmed = {}
    if size > PHOTOGRAPHS:
        times = [float(second) for second in range(PROGRAMME)]
        filmed = {"fps": 1.0, "times": times, "cuts": times[::SHOT], "end": float(PROGRAMME)}
    root.mkdir(exist_ok=True)
    (own,), files = catalog.sources_at([root.resolve()]), []
    for number in range(lacking // PROGRAMME if filmed else lacking):
        name = f"{number // 1000:03}/{number:06}.{'mp4' if filmed else 'jpg'}"
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(b"\0")
        content = Content(content_id(f"{size} {name}".encode()), WIDTH, HEIGHT, None, reader=READER, **filmed)
        files.append(replace(File.seen(own.id, name, Signature.of((root / name).stat())), content=content))
    for start in range(0, len(files), 100):  # as many manifests as indexing would leave
        catalog.record(files[start : start + 100])
    return [frame for file in files for frame in file.content.frames]


def _describe(collection: Collection) -> None:
    """Give own metadata to the files that have none."""
    catalog, random = collection.catalog(), np.random.default_rng(0)

    def fields() -> OwnFields:
        aired = date(1990, 1, 1) + timedelta(days=int(random.integers(36 * 365)))
        return {
            "channel": f"channel {random.integers(CHANNELS)}",
            "rights": "open" if random.random() < 0.5 else "restricted",
            "year": aired.year,
            "aired": aired.isoformat(),
            "rating": round(random.uniform(0, 10), 3),
        }

    catalog.describe({file.place: fields() for file, _ in catalog.indexed() if not file.metadata})


def _held(snapshot: Snapshot) -> list[Values]:
    """What an embedded index holds for each row of its table. The bytes stay in its files."""
    schema, held = snapshot.generation.schema, [Values() for _ in range(len(snapshot.table))]
    for field, found in snapshot.index.fetch_together((*schema.vectors, *schema.blobs), snapshot.table.keys).items():
        for blobs in found:
            for row, value in blobs.items():
                held[row][field] = value
    return held


def _fill(given: argparse.Namespace, collection: Collection, before: Path, engine: str) -> None:
    """With what the index `before` holds, and variations of that. Its generation stays, so nothing is encoded."""
    old, catalog = Service(before).snapshot(), collection.catalog()
    table, generation, held = FrameTable.of(catalog), old.generation, _held(old)
    by_frame = {old.table.frame(row): values for row, values in enumerate(held)}
    tested = {set_root(given, name) for name in SETS}
    others = {source.id for source in catalog.sources.values() if str(source.root) not in tested}
    variations = Variations(generation, [own for row, own in enumerate(held) if old.table.file(row).source in others])

    def fields(frame: str) -> Fields:
        values = by_frame.get(frame) or variations.values(_seed(frame))
        made: Fields = {TOKENS: tokens_of(generation.lexicon, values[PAYLOAD])}
        made |= {name: values[name].view(np.int8).reshape(shape) for name, shape in generation.schema.vectors.items()}
        return made | {name: values[name].tobytes() for name in generation.schema.blobs}

    opened = open_engine(collection, engine)
    index = (opened.open if engine == EMBEDDED else opened.create)(old.published.index, generation.schema)
    synchronise(index, table, fields, ConsoleProgress())
    published = replace(old.published, engine=engine, owner=collection.id, checkpoint="")
    collection.publish(replace(published, fitted_frames=len(table), fitted_arrivals=catalog.arrivals))
    publish(collection)


def set_root(given: argparse.Namespace, name: str) -> str:
    """The folder of a set's gallery, as a collection knows it."""
    return str(source(given, name).resolve())
