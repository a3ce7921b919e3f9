"""The catalog's frames as columns. They lie in the checkpoint, so that a search need not read the manifests."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from indexer.ids import FRAME_ID, ID_LENGTH, frame_id
from indexer.media.content import Content
from indexer.media.locations import Location
from indexer.store.catalog import Catalog
from indexer.store.checkpoint import Columns, layers_of
from indexer.store.collection import Collection, Published
from indexer.store.fact_columns import FactColumns
from indexer.store.field_counts import FieldCounts
from indexer.store.filters import EVERYTHING, Facts, Filter
from indexer.store.layers import DamagedLayer, Layer, open_layers
from indexer.store.metadata import FieldSummary
from indexer.store.originals import find_original
from indexer.store.records import File, readable
from indexer.store.stacks import Section, decoded
from indexer.store.state import FILES, State

DECODED = 2048  # files whose records are kept as objects
SEARCHED = ("keys", "replaced", "entries", "counts", "shots", "contents")  # columns that are checked on opening
RANK = np.dtype(">u8")  # the first digits of a content's id, as a number that sorts as they do


class FrameTable:
    """A row for each frame of each indexed file, in the order of the engine's keys, which within a file is time's.

    Files are numbered in that order too. A column is put together from the layers when it is first used, and a record
    is decoded when it is asked for. So a table costs next to nothing to open."""

    def __init__(self, top: Path, layers: Sequence[Layer]) -> None:
        self._layers, self._columns = layers, [Columns(layer) for layer in layers]
        state = State(top, layers)
        self.sources, self.version, self._length = state.sources, state.position.version, state.frame_count
        self.several_sources = len(self.sources) > 1

    @classmethod
    def of(cls, catalog: Catalog) -> "FrameTable":
        """The table of all that a catalog has indexed."""
        return cls(catalog.folder.parent, layers_of(catalog.state, may_merge=False))

    @classmethod
    def saved(cls, collection: Collection, published: Published) -> "FrameTable | None":
        """None if its checkpoint is missing or damaged. That is only a cache, and the next writer saves it again."""
        if not (layers := open_layers(collection.checkpoint, published.checkpoint)):
            return None
        try:
            for layer, name in product(layers, SEARCHED):
                layer.part(name)
        except DamagedLayer:
            return None
        table = cls(collection.folder, layers)
        return table if table.version == published.catalog else None

    def __len__(self) -> int:
        return self._length

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each file's first row."""
        return self._counts.cumsum() - self._counts

    @cached_property
    def owners(self) -> np.ndarray:
        """Each row's file."""
        return np.repeat(np.arange(len(self._counts)), self._counts)

    @cached_property
    def ordinals(self) -> np.ndarray:
        """Each row's number within its file."""
        return np.arange(len(self)) - self.firsts[self.owners]

    @cached_property
    def keys(self) -> np.ndarray:
        """Each row's key in the engine."""
        return self._column("keys")[self.owners] + self.ordinals

    @cached_property
    def entry(self) -> Callable[[int], tuple[File, Content]]:
        """Gives the file with a number, and its content."""
        return lru_cache(DECODED)(self._records)

    @cached_property
    def shots(self) -> np.ndarray:
        """(rows, 2): when each row's shot starts and ends; NaN for a photograph."""
        counts = np.concatenate([columns["counts"] for columns in self._columns], dtype=np.int64)
        stored_firsts = (counts.cumsum() - counts)[self._picks]
        stored = np.concatenate([columns["shots"] for columns in self._columns])
        return stored.take(stored_firsts[self.owners] + self.ordinals, axis=0)

    def entries(self) -> Iterator[tuple[File, Content]]:
        """Each file with its content, in the order of the rows."""
        return map(self._records, range(len(self.firsts)))

    def copies(self, content: str) -> list[int]:
        """The numbers of the files with this content."""
        ids, order = self._contents, self._by_content
        start = content.encode()[: RANK.itemsize]
        first, last = ids.searchsorted(np.array([start, start + b"\xff"], ids.dtype), sorter=order)
        alike = order[first:last]
        return sorted(alike[ids[alike] == content.encode()].tolist())

    def content_ids(self, rows: np.ndarray) -> np.ndarray:
        """Those of the files of these rows, as bytes."""
        return self._contents[self.owners[rows]]

    def rows(self, keys: np.ndarray) -> np.ndarray:
        """The rows of those keys that are known. An index can be a moment ahead of the catalog, or behind it."""
        rows = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return rows[self.keys[rows] == keys]

    def rows_of(self, frames: Iterable[str]) -> np.ndarray:
        """The rows of frame ids, in their order: one for each copy of the file, and none for an unknown frame."""
        rows = []
        for parts in filter(None, map(FRAME_ID.fullmatch, frames)):
            for number in self.copies(parts[1]):
                times, time = self.entry(number)[1].times, int(parts[2]) / 1000
                if times[(ordinal := bisect_left(times, time)) : ordinal + 1] == [time]:
                    rows.append(self.firsts[number] + ordinal)
        return np.array(rows, np.int64)

    def file(self, row: int) -> File:
        """The file that a row belongs to."""
        return self.entry(self.owners.item(row))[0]

    def content(self, row: int) -> Content:
        """The content that a row belongs to."""
        return self.entry(self.owners.item(row))[1]

    def facts(self, row: int) -> Facts:
        """What filters see of a row."""
        return Facts.of(self.file(row))

    def admitted(self, where: Filter) -> np.ndarray:
        """Which rows pass a filter, for what does not go through an engine."""
        if where == EVERYTHING:
            return np.ones(len(self), bool)
        passes = np.concatenate([FactColumns(columns).admitted(where) for columns in self._columns])
        return passes[self._picks][self.owners]

    def added_since(self, seconds: float) -> np.ndarray:
        """The first rows of the files that were added at this time or later."""
        return self.firsts[self._added >= seconds]

    @cached_property
    def fields(self) -> list[FieldSummary]:
        """The fields of own metadata that files have."""
        return FieldCounts(self._layers).summaries()

    def locate(self, content: str) -> Location:
        """An original with this content. One that has changed since it was indexed is not the same file."""
        files = [self.entry(number)[0] for number in self.copies(content)]
        copies = [(self.sources[file.source].locate(file.path), file.signature) for file in files]
        return find_original(readable(files[0].path), content, copies)

    def time(self, row: int) -> float:
        """When a row's frame is on screen, in seconds."""
        return self.content(row).times[self.ordinals[row]]

    def frame(self, row: int) -> str:
        """The id of a row's frame."""
        return frame_id(self.content(row).id, self.time(row))

    def sample(self, count: int) -> np.ndarray:
        """Rows drawn at random, in an order that depends on the files' contents and not on their names or dates."""
        order = self._by_content
        ends = self._counts[order].cumsum()
        drawn = np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)
        files = np.searchsorted(ends, drawn, "right")
        return self.firsts[order[files]] + self._counts[order[files]] - (ends[files] - drawn)

    def sample_frames(self, count: int) -> list[str]:
        """The distinct frame ids of a `sample`."""
        return list(dict.fromkeys(map(self.frame, self.sample(count))))

    @cached_property
    def _picks(self) -> np.ndarray:
        """For each file, its place among those of all the layers."""
        return _current_files(self._columns)

    @cached_property
    def _records(self) -> "_Records":
        return _Records(self._layers, self._picks)

    @cached_property
    def _counts(self) -> np.ndarray:
        return self._column("counts").astype(np.int64)

    @cached_property
    def _contents(self) -> np.ndarray:
        return self._column("contents")

    @cached_property
    def _added(self) -> np.ndarray:
        return self._column("added")

    @cached_property
    def _by_content(self) -> np.ndarray:
        """The files' numbers, by the first digits of their contents' ids. Numbers sort ten times faster than text."""
        return np.argsort(self._contents.view(RANK)[:: ID_LENGTH // RANK.itemsize].astype(np.uint64))

    def _column(self, name: str) -> np.ndarray:
        """With a value for each file."""
        return np.concatenate([columns[name] for columns in self._columns]).take(self._picks)


def _current_files(layers: Sequence[Columns]) -> np.ndarray:
    """Among the files of all layers, numbered through, those that no higher layer has replaced, by their keys."""
    keys, is_current, replaced = [], [], np.zeros(0, np.int64)
    for columns in reversed(layers):
        own, kept = columns["keys"], np.ones(len(columns["keys"]), bool)
        first, after = own.searchsorted(replaced), own.searchsorted(replaced, "right")
        kept[first[first < after]] = False
        keys.append(own)
        is_current.append(kept)
        replaced = np.concatenate([replaced, columns["replaced"]])
    picks = np.flatnonzero(np.concatenate(is_current[::-1]))
    current_keys = np.concatenate(keys[::-1])[picks]
    return picks[np.argsort(current_keys, kind="stable")]  # which only has to merge each layer's sorted run


class _Records:
    """Decodes a file's record when it is wanted."""

    def __init__(self, layers: Sequence[Layer], picks: np.ndarray) -> None:
        self._picks, self._sections = picks, [Section(layer, "files") for layer in layers]
        self._entries = [Columns(layer)["entries"] for layer in layers]

    def __call__(self, number: int) -> tuple[File, Content]:
        pick, layer = self._picks.item(number), 0
        while pick >= len(self._entries[layer]):
            pick -= len(self._entries[layer])
            layer += 1
        file = decoded(self._sections[layer].entry(self._entries[layer].item(pick)), FILES)[1]
        return file, file.content
