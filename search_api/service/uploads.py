"""Images that users send to ask with. They are kept under their content id, and are not searchable."""

import re
from pathlib import Path

from indexer.errors import NotFound
from indexer.ids import ID_LENGTH
from indexer.store.collection import Collection
from indexer.store.files import write_atomic
from search_api.values.originals import Original, from_bytes, from_kept


class Uploads:
    """The collection's `uploads/` folder."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection

    def keep(self, data: bytes) -> Original:
        """Keep an image for later questions."""
        original = from_bytes(data)
        if not (path := self.collection.upload(original.id)).exists():
            original.read(64)  # what cannot be decoded is refused now, and not kept
            write_atomic(path, data)
        return original

    def read(self, name: str) -> bytes:
        """An upload's bytes, as they were sent."""
        return self._path(name).read_bytes()

    def original(self, name: str) -> Original:
        """An upload as an image."""
        return from_kept(self._path(name))

    def _path(self, name: str) -> Path:
        if not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", name) or not self.collection.upload(name).exists():
            raise NotFound(f"there is no uploaded image or frame with the id {name[:80]!r}")
        return self.collection.upload(name)
