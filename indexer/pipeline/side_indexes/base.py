"""What all side indexes share: their names, and keeping them level with the main index."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from indexer.encoding.fields import Fields, Schema
from indexer.engines import open_engine
from indexer.engines.base import Engine, Index, IndexLost
from indexer.engines.edition import Edition
from indexer.errors import Unavailable
from indexer.pipeline.documents import synchronise
from indexer.progress import Progress
from indexer.store.files import write_atomic


@dataclass(frozen=True)
class SideIndex(ABC):
    """An index beside the main one of an edition."""

    edition: Edition

    @property
    @abstractmethod
    def tag(self) -> str:
        """What tells it from the other side indexes."""

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """Its fields."""

    @abstractmethod
    def prepare(self, progress: Progress) -> None:
        """Extract or fit what `fields` needs, as far as that is not stored yet."""

    @abstractmethod
    def fields(self, frame: str) -> Fields:
        """What it holds of the frame with this id."""

    def is_built(self) -> bool:
        """Whether it exists and holds exactly the edition's frames."""
        with suppress(FileNotFoundError, IndexLost):
            return self._stamp.read_text() == self.edition.published.catalog and self.open() is not None
        return False

    def open(self) -> Index:
        """The index, for searching."""
        return self.edition.kept(self._name, lambda: self._engine().open(self._name, self.schema))

    def build(self, progress: Progress) -> None:
        """Bring it up to date."""
        self.prepare(progress)
        collection, published = self.edition.collection, self.edition.published
        with collection.lock():
            if collection.published() != published:
                raise Unavailable("the collection changed meanwhile: try again")
            if self.is_built():
                return
            engine = self._engine()
            try:
                index = engine.open(self._name, self.schema)
            except IndexLost:
                index = engine.create(self._name, self.schema)
            synchronise(index, self.edition.table, self.fields, progress)
            write_atomic(self._stamp, published.catalog.encode())

    @property
    def _name(self) -> str:
        return f"{self.edition.published.index}-{self.tag}"

    @property
    def _stamp(self) -> Path:
        """Holds the version of the catalog that the index was last brought up to."""
        return self.edition.folder / f"{self._name}.stamp"

    def _engine(self) -> Engine:
        return open_engine(self.edition.collection, self.edition.published.engine)
