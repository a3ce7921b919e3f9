"""The catalog's frames as columns. They are saved beside the index, so that a search need not read the manifests."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from indexer.errors import ResightError
from indexer.ids import FRAME_ID, ID_LENGTH, frame_id
from indexer.media.content import Content
from indexer.media.locations import Location
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection, Published
from indexer.store.fact_columns import FactColumns, fact_arrays
from indexer.store.files import read_arrays, write_arrays
from indexer.store.filters import EVERYTHING, Facts, Filter
from indexer.store.metadata import FieldSummary, summarise
from indexer.store.originals import find_original
from indexer.store.records import File, readable
from indexer.store.sources import Source, restored_root, stored_root

DECODED = 2048  # files whose records are kept as objects


class FrameTable:
    """A row for each frame of each indexed file, in the order of the engine's keys, which within a file is time's."""

    def __init__(self, top: Path, columns: dict[str, np.ndarray]) -> None:
        self._columns = columns
        _, sources = json.loads(columns["heading"].tobytes())
        self.sources = {
            id: Source(id, name, str(restored_root(top, root)), is_file) for id, name, root, is_file in sources
        }
        self.several_sources = len(self.sources) > 1
        counts = columns["counts"]
        self.firsts = counts.cumsum() - counts  # each file's first row
        self.owners = np.repeat(np.arange(len(counts)), counts)  # each row's file
        self.ordinals = np.arange(len(self.owners)) - self.firsts[self.owners]
        self.keys = columns["keys"][self.owners] + self.ordinals
        self.shots = columns["shots"]  # (rows, 2): when each row's shot starts and ends; NaN for a photograph
        self.entry = lru_cache(DECODED)(_Records(columns["records"], columns["offsets"]))  # by the file's number

    @classmethod
    def of(cls, catalog: Catalog) -> "FrameTable":
        """The table of all that a catalog has indexed."""
        entries = list(catalog.indexed())
        keys = np.array([file.key for file, _ in entries], np.int64)
        entries, top = [entries[number] for number in np.argsort(keys).tolist()], catalog.folder.parent
        records = [_Records.encode(*entry) for entry in entries]
        counts = np.array([len(content.times) for _, content in entries], np.int64)
        shots = np.full((counts.sum(), 2), np.nan)
        for (_, content), end in zip(entries, counts.cumsum().tolist(), strict=True):
            if content.fps is not None:
                shots[end - len(content.times) : end] = content.shots()
        contents = np.array([content.id for _, content in entries], f"S{ID_LENGTH}")
        sources = [source._replace(root=stored_root(top, source.root)) for source in catalog.sources.values()]
        columns: dict[str, np.ndarray] = {
            "heading": np.frombuffer(json.dumps([catalog.version, sources]).encode(), np.uint8),
            "keys": np.sort(keys),
            "counts": counts,
            "shots": shots,
            "records": np.frombuffer(b"".join(records), np.uint8),
            "offsets": np.cumsum([0, *map(len, records)]),
            "contents": contents,
            "added": np.array([file.added for file, _ in entries], np.float64),
            **fact_arrays([Facts.of(file) for file, _ in entries]),
            "by_content": np.argsort(contents, kind="stable"),
        }
        return cls(top, columns)

    @classmethod
    def saved(cls, collection: Collection, published: Published) -> "FrameTable | None":
        """None if it is missing or damaged. It is only a cache, and the next writer saves it again."""
        with suppress(ResightError):
            return cls(collection.folder, read_arrays(collection.table(published)))
        return None

    def save(self, path: Path) -> None:
        """Write the table, for `saved` to read."""
        write_arrays(path, self._columns)

    def __len__(self) -> int:
        return len(self.keys)

    def entries(self) -> Iterator[tuple[File, Content]]:
        """Each file with its content, in the order of the rows."""
        return map(self.entry.__wrapped__, range(len(self.firsts)))

    def copies(self, content: str) -> list[int]:
        """The numbers of the files with this content."""
        ids, order = self._columns["contents"], self._columns["by_content"]
        first, last = (ids.searchsorted(content.encode(), side, order) for side in ("left", "right"))
        return order[first:last].tolist()

    def content_ids(self, rows: np.ndarray) -> np.ndarray:
        """Those of the files of these rows, as bytes."""
        return self._columns["contents"][self.owners[rows]]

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
        return FactColumns(self._columns).admitted(where)[self.owners]

    def added_since(self, seconds: float) -> np.ndarray:
        """The first rows of the files that were added at this time or later."""
        return self.firsts[self._columns["added"] >= seconds]

    @cached_property
    def fields(self) -> list[FieldSummary]:
        """The fields of own metadata that files have."""
        return summarise(file.metadata for file, _ in self.entries())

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
        order = self._columns["by_content"]
        ends = self._columns["counts"][order].cumsum()
        drawn = np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)
        files = np.searchsorted(ends, drawn, "right")
        return self.firsts[order[files]] + self._columns["counts"][order[files]] - (ends[files] - drawn)

    def sample_frames(self, count: int) -> list[str]:
        """The distinct frame ids of a `sample`."""
        return list(dict.fromkeys(map(self.frame, self.sample(count))))


class _Records:
    """Each file as JSON, which is decoded only when it is wanted."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray) -> None:
        self.data, self.offsets = data.data, offsets

    @staticmethod
    def encode(file: File, content: Content) -> bytes:
        described = [getattr(content, name) for name in Content.__match_args__]
        return json.dumps(
            [*file.place, file.size, file.modified, described, file.problem, file.stamp, file.metadata, file.added]
        ).encode()

    def __call__(self, number: int) -> tuple[File, Content]:
        text = str(self.data[self.offsets[number] : self.offsets[number + 1]], "ascii")
        source, path, size, modified, described, *rest = json.loads(text)
        content = Content(*described)
        return File(source, path, size, modified, content, *rest), content
