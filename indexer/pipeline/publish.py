"""From the store to the search index. Nothing here decodes a file, and any step can be killed and run again."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from indexer.encoding.fields import Fields
from indexer.encoding.generation import Generation, fit
from indexer.engines import open_engine
from indexer.engines.base import IndexLost
from indexer.errors import Unavailable
from indexer.features.networks.network import Network
from indexer.features.vectors import family
from indexer.pipeline.documents import apply_changes, changed_files, synchronise
from indexer.progress import SILENT, Progress
from indexer.store import checkpoint, frames, manifests
from indexer.store.catalog import Catalog
from indexer.store.collection import EMBEDDED, FORMAT, Collection, Published, new_id
from indexer.store.files import write_atomic
from indexer.store.home import claim, is_at_home
from indexer.store.layers import Layer
from indexer.store.table import FrameTable

SAMPLE = 2000  # frames that a generation is fitted to: enough for the largest vocabulary, in 0.5 GB at most
OUTGROWN = 0.5  # the next generation is fitted once this many new frames have come for each that the last one saw
NETWORK_SAMPLE = 32  # frames that tell which networks' vectors the collection has
LOOSE_MANIFESTS = 32  # that may pile up before they are packed; every command lists them


def publish(
    collection: Collection,
    engine: str | None = None,
    progress: Progress = SILENT,
    refit: bool = False,
    catalog: Catalog | None = None,
    compare_keys: bool = False,
) -> None:
    """Make the search index hold exactly the catalog's frames. `engine` moves it there.

    Only what has changed since the checkpoint is looked at, and the index is counted. If the count is wrong, if a
    writer was killed while it changed the index, or if `compare_keys` is set, all keys are compared."""
    with collection.lock():
        catalog, old = catalog or collection.catalog(), collection.published()
        catalog.refresh()
        if old.index and old.engine != EMBEDDED and not is_at_home(collection):
            progress.stage(f"Leaving the indexes resight-{collection.id}-* alone, as this may be a copy", 0)
        claim(collection)
        draft, count = _Draft(collection, catalog), catalog.frame_count
        new = replace(old, engine=engine or old.engine, catalog=catalog.version, format=FORMAT, owner=collection.id)
        if not count:
            new = Published(new.engine, catalog=catalog.version, owner=new.owner)
        else:
            networks = _networks(draft, old)
            if refit or _outgrown(old, catalog.arrivals, count) or networks != old.networks:
                new = replace(new, generation=_fit(collection, draft.table, networks, progress), index="")
                new = replace(new, fitted_frames=count, fitted_arrivals=catalog.arrivals, networks=networks)
            new = _fill(draft, new, old, progress, compare_keys)
        new = replace(new, checkpoint=checkpoint.save(collection.checkpoint, draft.layers))
        if new != old:
            collection.publish(new)
        _unfinished_mark(collection, new).unlink(missing_ok=True)
        if len(loose := catalog.state.position.loose) > LOOSE_MANIFESTS:
            manifests.pack(catalog.folder, loose)
        _sweep(collection, new, old)


@dataclass
class _Draft:
    """The catalog as it is about to be published. A small change never needs the table."""

    collection: Collection
    catalog: Catalog

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return checkpoint.layers_of(self.catalog.state)

    @cached_property
    def table(self) -> FrameTable:
        return FrameTable(self.collection.folder, self.layers)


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


def _networks(draft: _Draft, old: Published) -> str:
    """By commas, the preset's global networks that the index holds already, or whose vectors most frames have."""

    def is_common(network: Network) -> bool:
        sample = draft.table.sample_frames(NETWORK_SAMPLE)
        return 2 * sum(draft.collection.features(family(network), frame).exists() for frame in sample) >= len(sample)

    held, wanted = old.networks.split(","), frames.global_networks(draft.collection)
    return ",".join(network.name for network in wanted if network.name in held or is_common(network))


def _fit(collection: Collection, table: FrameTable, networks: str, progress: Progress) -> str:
    progress.stage("Preparing", 0)
    name = new_id()
    fit(table.sample_frames(SAMPLE), partial(frames.load, collection), networks.split(",")).save(
        collection.generation(name)
    )
    return name


def _fill(draft: _Draft, new: Published, old: Published, progress: Progress, compare_keys: bool) -> Published:
    collection, state = draft.collection, draft.catalog.state
    generation, engine = Generation.load(collection.generation(new.generation)), open_engine(collection, new.engine)

    def fields(frame: str) -> Fields:
        return generation.fields(frames.load(collection, frame))

    index = None
    if new.index and new.engine == old.engine:
        with suppress(IndexLost):
            index = engine.open(new.index, generation.schema)
    if not index:
        new = replace(new, index=new_id())
        synchronise(engine.create(new.index, generation.schema), draft.table, fields, progress)
        return new

    mark = _unfinished_mark(collection, new)
    holds_checkpoint = bool(state.layers) and not compare_keys and not mark.exists()
    if holds_checkpoint and (changes := changed_files(state)):
        write_atomic(mark, b"")
        apply_changes(index, changes, fields, progress)
    if not holds_checkpoint or index.count() != draft.catalog.frame_count:
        write_atomic(mark, b"")
        synchronise(index, draft.table, fields, progress)
    return new


def _unfinished_mark(collection: Collection, published: Published) -> Path:
    """This file exists while the index may hold other frames than the published checkpoint lists."""
    return collection.generation(published.generation) / "unfinished"


def _sweep(collection: Collection, new: Published, old: Published) -> None:
    """Delete generations, layers and indexes that are replaced, or were left half-made."""
    for folder in collection.generation("").glob("*"):
        if folder.name != new.generation:
            shutil.rmtree(folder, ignore_errors=True)
    checkpoint.sweep(collection.checkpoint, new.checkpoint)
    for name in {new.engine, old.engine}:
        with suppress(Unavailable):  # an engine that was left behind may well be gone
            engine = open_engine(collection, name)
            for index in engine.names():
                if name != new.engine or not new.index or not index.startswith(new.index):
                    engine.drop(index)
