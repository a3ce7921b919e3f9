"""The catalog's frames as columns."""

from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from indexer.engines.base import EVERYTHING, Facts, Filter
from indexer.errors import Unavailable
from indexer.store.catalog import Catalog
from indexer.store.records import EPOCH, FRAME_ID, Content, File, encoded, frame_id, readable


class FrameTable:
    """A row for each frame of each indexed file, in the order of the engine's keys, which within a file is time's."""

    def __init__(self, catalog: Catalog) -> None:
        self.version, self.sources = catalog.version, dict(catalog.sources)
        self.entries: list[tuple[File, Content]] = sorted(catalog.indexed(), key=lambda entry: entry[0].key)
        counts = np.array([len(content.times) for _, content in self.entries], np.int64)
        self.firsts = counts.cumsum() - counts  # each file's first row
        self.owners = np.repeat(np.arange(len(counts)), counts)  # each row's file
        self.ordinals = np.arange(len(self.owners)) - self.firsts[self.owners]
        self.keys = np.array([file.key for file, _ in self.entries], np.int64)[self.owners] + self.ordinals
        self.several_sources = len(self.sources) > 1
        self.by_content: dict[str, list[int]] = {}
        for number, (_, content) in enumerate(self.entries):
            self.by_content.setdefault(content.id, []).append(number)

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self, keys: np.ndarray) -> np.ndarray:
        """The rows of those keys that are known. An index can be a moment ahead of the catalog, or behind it."""
        rows = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return rows[self.keys[rows] == keys]

    def rows_of(self, frames: Iterable[str]) -> np.ndarray:
        """The rows of frame ids, in their order: one for each copy of the file, and none for an unknown frame."""
        rows = []
        for parts in filter(None, map(FRAME_ID.fullmatch, frames)):
            for number in self.by_content.get(parts[1], ()):
                times, time = self.entries[number][1].times, int(parts[2]) / 1000
                if times[(ordinal := bisect_left(times, time)) : ordinal + 1] == [time]:
                    rows.append(self.firsts[number] + ordinal)
        return np.array(rows, np.int64)

    def file(self, row: int) -> File:
        return self.entries[self.owners[row]][0]

    def content(self, row: int) -> Content:
        return self.entries[self.owners[row]][1]

    def facts(self, row: int) -> Facts:
        file = self.file(row)
        return Facts(file.source, encoded(file.path), self.content(row).kind, int((file.date - EPOCH).total_seconds()))

    def admitted(self, where: Filter) -> np.ndarray:
        """Which rows pass a filter, for what does not go through an engine."""
        if where == EVERYTHING:
            return np.ones(len(self), bool)
        return np.array([where.admits(self.facts(row)) for row in self.firsts], bool)[self.owners]

    def locate(self, content: str) -> Path:
        """An original with this content. One that has changed since it was indexed is not the same file."""
        files = [self.entries[number][0] for number in self.by_content[content]]
        for file in files:
            with suppress(OSError):
                facts = (path := self.sources[file.source].locate(file.path)).stat()
                if (facts.st_size, facts.st_mtime_ns) == (file.size, file.modified):
                    return path
        raise Unavailable(f"{readable(files[0].path)} is gone or has changed since it was indexed: run `resight index`")

    def time(self, row: int) -> float:
        return self.content(row).times[self.ordinals[row]]

    def frame(self, row: int) -> str:
        return frame_id(self.content(row).id, self.time(row))

    def sample(self, count: int) -> np.ndarray:
        """Rows drawn at random, in an order that depends on the files' contents and not on their names or dates."""
        ranks = np.empty(len(self.entries), np.int64)
        ranks[[number for _, copies in sorted(self.by_content.items()) for number in copies]] = range(len(ranks))
        rows = np.argsort(ranks[self.owners], kind="stable")
        return rows[np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)]

    def sample_frames(self, count: int) -> list[str]:
        return list(dict.fromkeys(map(self.frame, self.sample(count))))
