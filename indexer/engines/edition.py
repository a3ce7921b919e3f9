"""One state of a collection as a writer published it: the frames, and the generation and index that go with them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from indexer.encoding.generation import Generation
from indexer.engines import open_engine
from indexer.engines.base import Index
from indexer.store.collection import Collection, Published
from indexer.store.table import FrameTable

T = TypeVar("T")


@dataclass(frozen=True)
class Edition:
    """It stays as it is while writers publish later ones."""

    collection: Collection
    published: Published
    table: FrameTable
    generation: Generation
    index: Index
    held: dict[str, Any] = field(default_factory=dict)  # what modes have opened, for as long as this edition is used

    @classmethod
    def open(cls, collection: Collection, published: Published, table: FrameTable, before: "Edition | None") -> Self:
        """Open what `published` names. The generation of the edition `before` is reused if it is the same."""
        if before and before.published.generation == published.generation:
            generation = before.generation
        else:
            generation = Generation.load(collection.generation(published.generation))
        index = open_engine(collection, published.engine).open(published.index, generation.schema)
        return cls(collection, published, table, generation, index)

    @property
    def folder(self) -> Path:
        """The generation's folder, which also holds what is fitted for the side indexes."""
        return self.collection.generation(self.published.generation)

    def kept(self, name: str, make: Callable[[], T]) -> T:
        """What `make` gave the first time that this name was asked for."""
        return self.held[name] if name in self.held else self.held.setdefault(name, make())
