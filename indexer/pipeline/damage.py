"""Finds stored frames that are damaged, and saves all that is sound of a file whose original is not at hand."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from indexer.errors import ResightError
from indexer.media.content import Content
from indexer.media.photos import read_photo
from indexer.media.picture import jpeg
from indexer.parallel import each, slices
from indexer.progress import Progress
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.files import read_arrays, write_atomic
from indexer.store.records import File

CHUNK = 256  # frames checked between two reports of progress
REMEDY = "`resight index` mends it once its original is back"


def damaged_frames(collection: Collection, names: list[str], progress: Progress) -> set[str]:
    """The frames that lack something they cannot do without, once every damaged file is deleted.

    The files of a family that a mode added are extracted again when that mode needs them."""
    families = collection.families()

    def is_sound(frame: str) -> bool:
        for path in (collection.thumbnail(frame), *(collection.features(family, frame) for family in families)):
            if path.exists() and not is_readable(path):
                path.unlink(missing_ok=True)
        return frames.is_stored(collection, frame) and not _is_blank(collection.thumbnail(frame))

    damaged = set()
    progress.stage("Checking", len(names))
    for part in slices(len(names), CHUNK, CHUNK):
        verdicts = zip(names[part], each(is_sound, names[part]), strict=True)
        damaged |= {name for name, sound in verdicts if not sound}
        progress.advance(len(names[part]), len(names[part]))
    return damaged


def is_readable(path: Path) -> bool:
    """Whether stored arrays or a thumbnail are whole. A disk that fails to give the bytes raises `OSError` instead."""
    try:
        if path.suffix == ".npz":
            read_arrays(path)
        else:
            read_photo(path.read_bytes())
    except ResightError:
        return False
    return True


def salvaged(collection: Collection, file: File, content: Content) -> File:
    """The file with those frames of `content` whose features are sound, and with what it lacks as its problem.

    A lost thumbnail is replaced by a blank one, since a search does not need it."""
    times, blanks = [], 0
    for time, frame in zip(content.times, content.frames, strict=True):
        thumbnail = collection.thumbnail(frame)
        if all(path.exists() for path in frames.paths(collection, frame) if path != thumbnail):
            times.append(time)
            if not thumbnail.exists():
                write_atomic(thumbnail, _blank())
            blanks += _is_blank(thumbnail)
    if not times:
        return replace(file, content=None, problem=f"its features are damaged, so it is left out; {REMEDY}")
    faults = [f"{blanks:,} of its thumbnails are lost"] if blanks else []
    if lost := len(content.times) - len(times):
        faults.append(f"{lost:,} of its frames have damaged features and are left out")
    return replace(file, content=replace(content, times=times), problem=f"{' and '.join(faults)}; {REMEDY}")


@cache
def _blank() -> bytes:
    """Smaller than the frames of any real file are likely to be, and oddly shaped, so it is not taken for one."""
    return jpeg(np.full((27, 37, 3), 128, np.uint8))


def _is_blank(thumbnail: Path) -> bool:
    return thumbnail.stat().st_size == len(_blank()) and thumbnail.read_bytes() == _blank()
