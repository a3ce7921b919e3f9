"""Files that are sent to the server. The collection keeps them as a source of its own, named `library`."""

import os
import re
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import IO

from indexer.ids import content_id
from indexer.pipeline.update import Options, Report, update
from indexer.progress import Progress
from indexer.store.collection import Collection

MAX_STEM = 50  # characters, so that any script fits the 255 bytes of a file name


def keep(collection: Collection, name: str, stream: IO[bytes]) -> str:
    """Store a file under its own name, as far as that is safe and free, and return its path in the library."""
    given = Path(re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", PureWindowsPath(name).name).lstrip(". ") or "file")
    collection.library.mkdir(exist_ok=True)
    draft = collection.library / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            os.fsync(copy.fileno())
        content, stem, suffix = content_id(draft), given.stem[:MAX_STEM], given.suffix[:8]
        with collection.lock("library"):
            path = collection.library / f"{stem}{suffix}"
            if path.exists() and content_id(path) != content:
                path = path.with_name(f"{stem}-{content[:12]}{suffix}")
            if not path.exists():
                draft.replace(path)
        return path.name
    finally:
        draft.unlink(missing_ok=True)


def index_kept(collection: Collection, paths: Sequence[str], progress: Progress) -> Report:
    """Sending a file again brings it back, even if it was removed."""
    catalog = collection.catalog()
    (source,) = catalog.sources_at([collection.library])
    catalog.readmit(sorted({(source.id, path) for path in paths} & catalog.excluded))
    return update(collection.folder, [collection.library], Options(), progress)
