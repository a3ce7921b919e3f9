"""What the tests of indexing and upkeep ask about a collection."""

from indexer.pipeline import extract
from indexer.store.collection import Collection
from search_api.service.core import Service
from tests.helpers import photo


def small(name):
    return photo(name, (160, 120))


def indexed(folder):
    return sorted(file.path for file, _ in Collection(folder).catalog().indexed())


def holdings(folder):
    """Every file's frames, once the index is known to hold exactly those."""
    snapshot = Service(folder).snapshot()
    table = snapshot.table
    assert sorted(snapshot.index.keys().tolist()) == table.keys.tolist()
    return sorted((table.file(row).path, table.frame(row)) for row in range(len(table)))


def stored_bytes(folder):
    """All features and thumbnails, by path."""
    return {path: path.read_bytes() for path in (*folder.glob("features/*/*/*"), *folder.glob("thumbnails/*/*"))}


def watch_extraction(monkeypatch):
    """A list that gains the id of each frame that goes through the extractors."""
    seen, real = [], extract.extract_frame

    def extract_frame(collection, frame, *rest):
        seen.append(frame)
        real(collection, frame, *rest)

    monkeypatch.setattr(extract, "extract_frame", extract_frame)
    return seen
