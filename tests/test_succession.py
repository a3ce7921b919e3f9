"""A file's own metadata, and the time when it was added, follow it."""

import shutil
from dataclasses import replace

import pytest

from indexer.ids import content_id
from indexer.media.content import READER, Content
from indexer.pipeline.succession import with_history
from indexer.store.collection import Collection
from indexer.store.originals import Signature
from indexer.store.records import File


class Shelf:
    """A source whose files are recorded as `index` does, without being decoded."""

    def __init__(self, folder):
        self.root, self.collection = folder / "s", Collection.create(folder / "c")
        self.root.mkdir()
        self.catalog, self.clock = self.collection.catalog(), 0.0
        (self.source,) = self.catalog.sources_at([self.root])

    def put(self, path, text):
        (self.root / path).parent.mkdir(exist_ok=True)
        (self.root / path).write_text(text)

    def index(self):
        """Returns each file's field `is`, and the number of the run that added it."""
        self.clock += 1
        present = {str(path.relative_to(self.root)): path for path in sorted(self.root.rglob("*")) if path.is_file()}
        for name, path in present.items():
            content = Content(content_id(path), 4, 3, None, reader=READER) if path.read_text() else None
            seen = replace(File.seen(self.source.id, name, Signature.of(path.stat())), content=content)
            (file,) = with_history(self.catalog, [seen])
            self.catalog.record([replace(file, added=file.added or self.clock)])
        self.catalog.record(gone=[place for place in self.catalog.files if place[1] not in present])
        return {file.path: (file.metadata.get("is"), file.added) for file, _ in self.collection.catalog().indexed()}


@pytest.fixture
def shelf(tmp_path):
    shelf = Shelf(tmp_path)
    for path, text in (("d/a", "same"), ("d/b", "same"), ("c", "other")):
        shelf.put(path, text)
    shelf.index()
    shelf.catalog.describe({place: {"is": place[1]} for place in shelf.catalog.files})
    return shelf


def test_they_follow_a_moved_folder_with_copies_in_it_but_no_new_copy(shelf):
    (shelf.root / "d").rename(shelf.root / "e")
    moved = shelf.index()
    assert moved == {"e/a": ("d/a", 1), "e/b": ("d/b", 1), "c": ("c", 1)}
    shutil.copytree(shelf.root / "e", shelf.root / "f")
    assert shelf.index() == moved | {"f/a": (None, 3), "f/b": (None, 3)}


def test_they_follow_files_that_swap_names(shelf):
    shelf.put("c", "same")
    shelf.put("d/a", "other")
    assert shelf.index() == {"c": ("d/a", 1), "d/a": ("c", 1), "d/b": ("d/b", 1)}


@pytest.mark.parametrize("returns_as", ["c", "elsewhere"])
def test_they_outlast_an_absence(shelf, returns_as):
    (shelf.root / "c").unlink()
    assert "c" not in shelf.index()
    shelf.put(returns_as, "other")
    assert shelf.index()[returns_as] == ("c", 1)


def test_other_bytes_keep_the_fields_and_count_as_new(shelf):
    shelf.put("c", "edited")
    assert shelf.index()["c"] == ("c", 2)
    shelf.put("c", "")
    assert "c" not in shelf.index()
    shelf.put("c", "edited")
    assert shelf.index()["c"] == ("c", 2)


def test_a_stale_record_undoes_no_description_and_fields_change_the_key(shelf):
    stale = shelf.catalog.files[shelf.source.id, "c"]
    shelf.collection.catalog().describe({stale.place: {"is": 7}, (shelf.source.id, "unknown"): {"is": 8}})
    shelf.catalog.record([stale])
    now = shelf.catalog.files[stale.place]
    assert now == replace(stale, metadata={"is": 7}) and now.key != stale.key and len(shelf.catalog.files) == 3
