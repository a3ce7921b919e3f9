"""All that Resight knows about the formats of earlier releases.

Every format has kept the manifests and the features of the one before, and added to them. What differs is derived: the
generation and the search index. So an upgrade builds those again from the store, and needs no original. Frames may
then lack a newer family of features, until `resight rebuild` extracts it.

    format 1   keypoints and region vectors
    format 2   adds parts, and saves the table of frames beside the index
"""

import os
from pathlib import Path

from indexer.errors import Unavailable
from indexer.pipeline.publish import publish
from indexer.progress import SILENT, Progress
from indexer.store.activity import announced
from indexer.store.collection import FORMAT, Collection
from indexer.store.files import read_json


def open_collection(folder: Path, progress: Progress = SILENT, engine: str | None = None) -> Collection:
    """The collection in `folder`, in today's format. An upgrade builds its index on `engine`, if one is named."""
    collection = Collection(folder)
    if _index_format(collection) < FORMAT:
        if not os.access(collection.folder, os.W_OK):
            raise Unavailable(
                f"{folder} was stored by an earlier release and must be upgraded, but it is read-only: "
                "run `resight rebuild` once with write access, or on a copy"
            )
        with collection.lock("upgrade"), announced(collection, progress) as shown:
            if _index_format(collection) < FORMAT:  # or another process has done it meanwhile
                publish(collection, engine, shown, refit=True)
    return collection


def _index_format(collection: Collection) -> int:
    if not collection.published().generation:
        return FORMAT  # nothing is derived yet
    return read_json(collection.folder / "published.json").get("format", 1)
