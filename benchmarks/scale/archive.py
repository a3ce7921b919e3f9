"""Collections that hide all the retrieval sets among distractors. Each is built once, from the one before.

| name | holds |
| --- | --- |
| `real` | the sets, `coco`, `berkeley` and the videos |
| 10,000 | those, and synthetic photographs with stored features |
| up to 100,000 | and synthetic photographs that are only in the index |
| more | and synthetic programmes of 1,000 keyframes, likewise |

A synthetic file is one byte long, so an `index` that read it would report it.
"""

import argparse
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.common import SETS, indexed, resight, source
from benchmarks.scale.synthetic import HEIGHT, WIDTH, Mosaics, Variations
from indexer.encoding.fields import Fields
from indexer.encoding.generation import Generation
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
from indexer.store.records import File
from indexer.store.table import FrameTable
from search_api.commands.console import ConsoleProgress

OTHERS = ("coco/images", "berkeley/images", "videos")
STORED, PHOTOGRAPHS = 10_000, 100_000
PROGRAMME, SHOT = 1000, 4  # keyframes
BORROWED = 2000  # mosaics that variations are made of


def real(given: argparse.Namespace) -> Path:
    if not (folder := given.work / "real").exists():
        others = given.work / "others"
        resight("index", *(given.data / name for name in OTHERS), "-c", others, allowed=(0, 3))
        with _drafted(folder) as collection:
            for part in (*(indexed(given, name) for name in SETS), others):
                _link(part, collection.folder, "manifests", "features", "thumbnails")
            publish(collection, progress=ConsoleProgress())
    return folder


def archive(given: argparse.Namespace, size: int) -> Path:
    if not (folder := given.work / str(size)).exists():
        before = real(given) if size <= STORED else archive(given, STORED if size <= PHOTOGRAPHS else PHOTOGRAPHS)
        with _drafted(folder) as collection:
            _link(before, collection.folder, "manifests", "features", "thumbnails")
            added = _add_files(collection, given.work / f"synthetic-{size}", size)
            if size <= STORED:
                mosaics, small = Mosaics(_donors(given)), collection.thumbnail(_donor_frames(given)[0]).read_bytes()
                each(lambda name: _store(collection, name, mosaics.frame(_seed(name)), small), added)
                publish(collection, progress=ConsoleProgress())
            else:
                _link(before, collection.folder, "generations", "index")
                _fill(given, collection, Collection(before), EMBEDDED)
    return folder


def on_engine(given: argparse.Namespace, embedded: Path, engine: str) -> Path:
    """A twin of a collection, with the same generation."""
    folder = embedded.with_name(f"{embedded.name}-{content_id(engine.encode())[:8]}")
    if engine != EMBEDDED and not folder.exists():
        with _drafted(folder) as collection:
            _link(embedded, collection.folder, "manifests", "features", "thumbnails", "generations")
            _fill(given, collection, Collection(embedded), engine)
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


def _fill(given: argparse.Namespace, collection: Collection, before: Collection, engine: str) -> None:
    """Under the generation that there is, since a new one would need stored features."""
    catalog, published = collection.catalog(), before.published()
    table, generation = FrameTable.of(catalog), Generation.load(collection.generation(published.generation))
    mosaics = Mosaics(_donors(given))
    variations = Variations(generation, each(lambda seed: generation.fields(mosaics.frame(seed)), range(BORROWED)))
    stored = {path.stem for path in collection.folder.glob("thumbnails/*/*")}

    def fields(name: str) -> Fields:
        return generation.fields(frames.load(collection, name)) if name in stored else variations.fields(_seed(name))

    opened = open_engine(collection, engine)
    index = (opened.open if engine == EMBEDDED else opened.create)(published.index, generation.schema)
    synchronise(index, table, fields, ConsoleProgress())
    collection.publish(
        replace(
            published, engine=engine, owner=collection.id, fitted_frames=len(table), fitted_arrivals=catalog.arrivals
        )
    )
    publish(collection)


def set_root(given: argparse.Namespace, name: str) -> str:
    return str(source(given, name).resolve())
