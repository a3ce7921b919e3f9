"""A further index that a mode builds on first use. It lives and dies with the main one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from indexer.encoding.fields import Fields, Schema
from indexer.engines import open_engine
from indexer.engines.base import Engine, Index, IndexLost
from indexer.errors import Unavailable
from indexer.pipeline.publish import synchronise
from indexer.progress import Progress
from indexer.store.files import write_atomic
from search_api.retrieval.snapshot import Snapshot


@dataclass(frozen=True)
class ExtraIndex:
    snapshot: Snapshot
    tag: str
    schema: Schema

    @property
    def name(self) -> str:
        return f"{self.snapshot.published.index}-{self.tag}"

    @property
    def _stamp(self) -> Path:
        """Holds the version of the catalog that the index was last brought up to."""
        return self.snapshot.folder / f"{self.name}.stamp"

    def is_built(self) -> bool:
        with suppress(FileNotFoundError, IndexLost):
            return self._stamp.read_text() == self.snapshot.published.catalog and self.open() is not None
        return False

    def open(self) -> Index:
        return self.snapshot.kept(self.name, lambda: self._engine().open(self.name, self.schema))

    def _engine(self) -> Engine:
        return open_engine(self.snapshot.collection, self.snapshot.published.engine)

    def build(self, fields: Callable[[str], Fields], progress: Progress) -> None:
        """Bring it up to date, with the `fields` of each new frame id."""
        collection, published = self.snapshot.collection, self.snapshot.published
        with collection.lock():
            if collection.published() != published:
                raise Unavailable("the collection changed meanwhile: try again")
            if not self.is_built():
                engine = self._engine()
                try:
                    index = engine.open(self.name, self.schema)
                except IndexLost:
                    index = engine.create(self.name, self.schema)
                synchronise(index, self.snapshot.table, fields, progress)
                write_atomic(self._stamp, published.catalog.encode())
