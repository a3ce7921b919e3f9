"""Files that are sent to the server. The collection keeps them as a source of its own, named `library`."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from indexer.ids import content_id
from indexer.pipeline.metadata import change_fields
from indexer.pipeline.removal import readmit_location
from indexer.pipeline.run import NOT_MEDIA, Options, Report
from indexer.pipeline.update import Writer
from indexer.pipeline.walk import walk
from indexer.progress import Progress
from indexer.store.activity import activities
from indexer.store.catalog import Catalog
from indexer.store.collection import Collection
from indexer.store.files import read_json, write_json
from indexer.store.metadata import Changes
from indexer.store.removals import Place

MAX_NAME = 255  # bytes, which is what file systems allow
MAX_SUFFIX = 8  # characters
MAX_DEPTH = 10  # folders, so that the whole path stays within the system's limit
WAITING = ".metadata"  # the library's folder for the fields of uploads that the catalog does not have yet


@dataclass
class Added(Report):
    """What came of one upload."""

    added: int = 0  # of the files that were sent, those that are in the collection now


def keep(
    collection: Collection,
    name: str,
    stream: IO[bytes],
    folder: str = "",
    modified: int | None = None,
    metadata: Changes | None = None,
) -> str:
    """Store a file under its own name, as far as that is safe and free, and return its path in the library.

    `modified` is in nanoseconds since 1970. It dates a file that does not say when it was taken. Its `metadata`
    waits on disk, so that the file gets it whichever job indexes it, even after a crash.
    """
    collection.library.mkdir(exist_ok=True)
    draft = collection.library / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            os.fsync(copy.fileno())
        content = content_id(draft)
        with collection.lock("library"):
            path = _free_path(_made_folder(collection.library, folder), name, content)
            kept = path.relative_to(collection.library).as_posix()
            if metadata:
                write_json(collection.library / WAITING / f"{time.time_ns():020}.json", [kept, dict(metadata)])
            if not path.exists():
                if modified is not None:
                    os.utime(draft, ns=(modified, modified))
                draft.replace(path)
        return kept
    finally:
        draft.unlink(missing_ok=True)


def index_kept(collection: Collection, paths: Sequence[str], progress: Progress) -> Added:
    """Index these files, and report on them alone. One that cannot be indexed is not kept.

    Sending a file again brings it back, even if it was removed.
    """
    writer = _writer(collection, progress)
    catalog, (source,) = writer.catalog, writer.sources
    for location in map(source.location, paths):
        if catalog.keeps_out(location):
            readmit_location(catalog, location)
    report = Added(**vars(writer.update_files(source, dict.fromkeys(paths))))
    catalog.refresh()
    report.problems, refused = [], []
    for path in dict.fromkeys(paths):
        file = catalog.files.get((source.id, path))
        if not file or not file.content:
            report.problems.append((path, file.problem if file and file.problem else NOT_MEDIA))
            refused.append(path)
        elif file.content.damage:
            report.problems.append((path, file.content.damage))
    report.added = sum(path not in refused for path in paths)
    for path in refused:
        (collection.library / path).unlink(missing_ok=True)
    if refused:
        writer.update_files(source, refused)  # so that the catalog forgets them
    for path, cause in report.problems:
        progress.problem(path, cause)
    return report


def index_all(collection: Collection, progress: Progress) -> Report:
    """Bring the library up to date."""
    return _writer(collection, progress).update()


def _writer(collection: Collection, progress: Progress) -> Writer:
    """`progress` is not told of problems, which may be those of other uploads."""
    options = Options(before_publishing=partial(_record_waiting_fields, collection))
    return Writer(collection.folder, [collection.library], options, _WithoutProblems(progress))


def _waiting(collection: Collection) -> list[Path]:
    """Oldest first."""
    return sorted((collection.library / WAITING).glob("[0-9]*.json"))


def _record_waiting_fields(collection: Collection, catalog: Catalog) -> None:
    """Those of the uploads that the catalog has by now. The others wait on, unless their file is gone."""
    (source,) = catalog.sources_at([collection.library])
    with collection.lock("library"):
        changes: dict[Place, dict] = {}
        settled = []
        for note in _waiting(collection):
            path, fields = read_json(note)
            if (source.id, path) in catalog.files:
                changes[source.id, path] = changes.get((source.id, path), {}) | fields
                settled.append(note)
            elif not (collection.library / path).exists():
                settled.append(note)
        change_fields(catalog, changes)
        for note in settled:
            note.unlink()


def is_behind(collection: Collection) -> bool:
    """Whether the library may hold a file that is not searchable, and that nobody is indexing."""
    if not collection.library.is_dir() or activities(collection):
        return False
    if _waiting(collection):
        return True
    catalog = collection.catalog()
    sources = {source.id for source in catalog.sources.values() if source.root == str(collection.library)}
    known = {path for source in sources for path in catalog.files_of(source)}
    is_unpublished = bool(known) and collection.published().catalog != catalog.version
    return is_unpublished or not walk(collection.library, catalog.keeps_out).files.keys() <= known


class _WithoutProblems(Progress):
    def __init__(self, shown: Progress) -> None:
        self._shown = shown

    def stage(self, name: str, total: float) -> None:
        self._shown.stage(name, total)

    def advance(self, work: float, frames: int = 0) -> None:
        self._shown.advance(work, frames)


def _safe(name: str) -> str:
    """Without control characters, and not hidden."""
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", name).lstrip(". ")


def _fitted(stem: str, ending: str) -> str:
    room = MAX_NAME - len(ending.encode())
    return stem.encode()[:room].decode(errors="ignore") + ending


def _made_folder(library: Path, folder: str) -> Path:
    names = [name for name in map(_safe, re.split(r"[/\\]", folder)) if name]
    path = library
    for name in names[:MAX_DEPTH]:
        is_taken = (path / _fitted(name, "")).is_file()
        path /= _fitted(name, "-folder" if is_taken else "")
    path.mkdir(parents=True, exist_ok=True)
    return path


def _free_path(folder: Path, name: str, content: str) -> Path:
    """Where a file of this name and content is, or can be put."""
    given = Path(_safe(PureWindowsPath(name).name) or "file")
    suffix = given.suffix if len(given.suffix) <= MAX_SUFFIX else ""
    stem = given.name.removesuffix(suffix)
    path = folder / _fitted(stem, suffix)
    if path.is_dir() or (path.exists() and content_id(path) != content):
        return folder / _fitted(stem, f"-{content[:12]}{suffix}")
    return path
