"""From the store to the search index. Nothing here decodes a file, and any step can be killed and run again."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from indexer.encoding.fields import Fields
from indexer.encoding.generation import Generation, fit
from indexer.engines import open_engine
from indexer.engines.base import Document, Index, IndexLost
from indexer.errors import Unavailable
from indexer.features.vectors import family
from indexer.parallel import each, slices
from indexer.progress import SILENT, Progress
from indexer.store import frames
from indexer.store.catalog import Catalog
from indexer.store.collection import EMBEDDED, FORMAT, Collection, Published, new_id
from indexer.store.home import claim, is_at_home
from indexer.store.table import FrameTable

SAMPLE = 2000  # frames that a generation is fitted to: enough for the largest vocabulary, in 0.5 GB at most
OUTGROWN = 0.5  # the next generation is fitted once this many new frames have come for each that the last one saw
NETWORK_SAMPLE = 32  # frames that tell which networks' vectors the collection has
CHUNK = 128  # frames encoded at a time


def publish(
    collection: Collection,
    engine: str | None = None,
    progress: Progress = SILENT,
    refit: bool = False,
    catalog: Catalog | None = None,
    compare_keys: bool = False,
) -> None:
    """Make the search index hold exactly the catalog's frames. `engine` moves it there.

    An index that is said to hold this catalog is only counted, unless `compare_keys` is set."""
    with collection.lock():
        catalog, old = catalog or collection.catalog(), collection.published()
        catalog.refresh()
        if old.index and old.engine != EMBEDDED and not is_at_home(collection):
            progress.stage(f"Leaving the indexes resight-{collection.id}-* alone, as this may be a copy", 0)
        claim(collection)
        new = replace(old, engine=engine or old.engine, catalog=catalog.version, format=FORMAT, owner=collection.id)
        saved = None if refit else FrameTable.saved(collection, new)
        table = saved or FrameTable.of(catalog)
        if not len(table):
            new = Published(new.engine, catalog=catalog.version, owner=new.owner)
        else:
            networks = _networks(collection, table, old)
            if refit or _outgrown(old, catalog.arrivals, len(table)) or networks != old.networks:
                new = replace(new, generation=_fit(collection, table, networks, progress), index="")
                new = replace(new, fitted_frames=len(table), fitted_arrivals=catalog.arrivals, networks=networks)
            new = _fill(collection, table, new, old, progress, compare_keys)
            if not saved or new.generation != old.generation:
                table.save(collection.table(new))
        if new != old:
            collection.publish(new)
        _sweep(collection, new, old)


def purge(collection: Collection) -> None:
    """Erase from the engine's files what is left of deleted frames. Modes build their own indexes again when asked."""
    with collection.lock():
        published = collection.published()
        if not published.index:
            return
        engine = open_engine(collection, published.engine)
        for name in set(engine.names()) - {published.index}:
            engine.drop(name)
        generation = Generation.load(collection.generation(published.generation))
        engine.open(published.index, generation.schema).expunge()


def _outgrown(published: Published, arrivals: int, count: int) -> bool:
    fresh = max(arrivals - published.fitted_arrivals, count - 2 * published.fitted_frames)
    return not published.generation or fresh > OUTGROWN * published.fitted_frames


def _networks(collection: Collection, table: FrameTable, old: Published) -> str:
    """By commas, the preset's global networks that the index holds already, or whose vectors most frames have."""
    sample = table.sample_frames(NETWORK_SAMPLE)
    return ",".join(
        network.name
        for network in frames.global_networks(collection)
        if network.name in old.networks.split(",")
        or 2 * sum(collection.features(family(network), frame).exists() for frame in sample) >= len(sample)
    )


def _fit(collection: Collection, table: FrameTable, networks: str, progress: Progress) -> str:
    progress.stage("Preparing", 0)
    name = new_id()
    fit(table.sample_frames(SAMPLE), partial(frames.load, collection), networks.split(",")).save(
        collection.generation(name)
    )
    return name


def _fill(
    collection: Collection, table: FrameTable, new: Published, old: Published, progress: Progress, compare_keys: bool
) -> Published:
    generation, engine = Generation.load(collection.generation(new.generation)), open_engine(collection, new.engine)
    index = None
    if new.index and new.engine == old.engine:
        with suppress(IndexLost):
            index = engine.open(new.index, generation.schema)
    if not index:
        new = replace(new, index=new_id())
        index = engine.create(new.index, generation.schema)
    if compare_keys or new != old or index.count() != len(table):
        synchronise(index, table, lambda frame: generation.fields(frames.load(collection, frame)), progress)
    return new


def synchronise(index: Index, table: FrameTable, fields: Callable[[str], Fields], progress: Progress) -> None:
    """Put the frames that `index` lacks, with the `fields` of each frame id, and delete those it should not have."""
    held, lacking = index.keys(), np.ones(len(table), bool)
    rows = table.rows(held)
    lacking[rows] = False
    missing = np.flatnonzero(lacking)

    def document(row: int) -> Document:
        return Document(int(table.keys[row]), table.facts(row), fields(table.frame(row)))

    def documents() -> Iterator[Document]:
        progress.stage("Building the index", len(missing))
        for part in slices(len(missing), CHUNK, CHUNK):
            yield from each(document, missing[part])
            progress.advance(len(missing[part]), frames=len(missing[part]))

    if len(missing):
        index.put(documents())
    if len(rows) < len(held):
        index.delete(np.setdiff1d(held, table.keys, assume_unique=True))


def _sweep(collection: Collection, new: Published, old: Published) -> None:
    """Delete generations, tables and indexes that are replaced, or were left half-made."""
    for folder in collection.generation("").glob("*"):
        if folder.name != new.generation:
            shutil.rmtree(folder, ignore_errors=True)
    for path in set(collection.generation(new.generation).glob("*.table")) - {collection.table(new)}:
        path.unlink()
    for name in {new.engine, old.engine}:
        with suppress(Unavailable):  # an engine that was left behind may well be gone
            engine = open_engine(collection, name)
            for index in engine.names():
                if name != new.engine or not new.index or not index.startswith(new.index):
                    engine.drop(index)
