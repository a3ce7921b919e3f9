"""All that Resight knows about the formats of earlier releases.

Every format has kept the manifests and the features of the one before, and added to them. What differs is derived: the
generation and the search index. So an upgrade builds those again from the store, and needs no original. Files are read
again, and frames get the newer families of features, when `index`, `rebuild` or `verify` next finds their originals.

    format 1   keypoints and region vectors
    format 2   adds parts, and saves the table of frames beside the index
    format 3   adds files' stamps, removed folders, spare manifests and `home.json`; its readers see more in a file
    format 4   adds files' own metadata and times of adding, and packs of manifests; a checkpoint replaces the table
"""

from pathlib import Path

from indexer.engines import check_engine
from indexer.errors import Unavailable
from indexer.pipeline.publish import publish
from indexer.progress import SILENT, Progress
from indexer.store import manifests
from indexer.store.activity import announced
from indexer.store.collection import EMBEDDED, FORMAT, MANIFESTS, PUBLISHED, Collection
from indexer.store.files import read_json
from indexer.store.home import is_at_home, staying_at_home
from indexer.store.records import File


def open_collection(folder: Path, progress: Progress = SILENT, engine: str | None = None) -> Collection:
    """The collection in `folder`, in today's format and with an index of its own.

    If an index has to be built for that, it is built on `engine`, where one is named."""
    collection = Collection(folder)
    if not collection.is_writable:
        if index_is_outdated(collection):
            raise Unavailable(
                f"{folder} was stored by an earlier release and must be upgraded, but it is read-only: "
                "run `resight rebuild` once with write access, or on a copy"
            )
        return collection
    if _needs_index(collection):
        with collection.lock("upgrade"), announced(collection, progress) as shown:
            if _needs_index(collection):  # or another process has built it meanwhile
                engine = check_engine(engine or collection.published().engine)
                catalog = collection.catalog()
                raise_format(collection)
                publish(collection, engine, shown, refit=index_is_outdated(collection), catalog=catalog)
    raise_format(collection)
    return collection


def raise_format(collection: Collection) -> None:
    """Comes before anything new is written, so that an earlier release refuses what it could not read.

    Earlier releases did not note when a file was added, so the time of its manifest stands for that. Packing the
    manifests writes those times down, and from then on no copy or restore changes them."""
    if collection.format < FORMAT or index_is_outdated(collection):
        with collection.lock():
            folder = collection.folder / MANIFESTS
            if collection.format < FORMAT:
                manifests.mend(folder)  # gives each its spare
                with staying_at_home(collection):
                    collection.write_settings(collection.id)
            if not collection.published().checkpoint:
                manifests.pack(folder, manifests.loose_among(manifests.names_in(folder)))


def index_is_outdated(collection: Collection) -> bool:
    """Whether an earlier release made the generation and the index, so that both must be made again."""
    if not collection.published().generation:
        return False
    return read_json(collection.folder / PUBLISHED).get("format", 1) < FORMAT


def is_outdated(file: File) -> bool:
    """Whether an earlier release read the file, or passed it over. Today's readers may see something else in it."""
    return not file.content.is_current if file.content else not file.stamp


def _needs_index(collection: Collection) -> bool:
    """A copy needs one too, where the index that it names lies outside its folder and belongs to its original."""
    published = collection.published()
    if index_is_outdated(collection):
        return True
    if published.engine == EMBEDDED or not published.index:
        return False
    return published.owner != collection.id or not is_at_home(collection)
