"""A file of either kind, told from its bytes and not from its name."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from indexer.errors import NotMedia, Unreadable
from indexer.ids import content_id
from indexer.media import photos, video
from indexer.media.content import READER, Content
from indexer.media.shots import Keyframe, keyframes

WORKING_SIZE = 768  # pixels on the longer side, at most, from which features are extracted


@dataclass(frozen=True)
class Identity:
    """What a file is, as far as its hash and its header tell."""

    content: str
    is_video: bool
    taken: datetime | None
    duration: float | None  # as the file states it


def identify(path: Path) -> Iterator[Identity]:
    """What the file is. It is hashed only once it is known to be media."""
    if not path.stat().st_size:
        raise NotMedia("the file is empty")
    try:
        with photos.opened(path) as image:
            yield Identity(content_id(path), False, photos.capture_date(image), None)
    except NotMedia:
        with video.opened(path) as film:
            yield Identity(content_id(path), True, film.capture_date(), film.duration)


def decode(path: Path, identity: Identity, fps: float, threads: int) -> Iterator[Keyframe | Content]:
    """The file's keyframes, and last the record of them all."""
    content = Content(identity.content, 0, 0, identity.taken.isoformat() if identity.taken else None, reader=READER)
    if not identity.is_video:
        picture = photos.read_photo(path, WORKING_SIZE)
        yield Keyframe(0.0, True, picture)
        yield replace(content, width=picture.width, height=picture.height)
        return
    times: list[float] = []
    cuts: list[float] = []
    sizes: list[list[float]] = []
    with video.opened(path, threads) as film:
        for keyframe in keyframes(film, fps, WORKING_SIZE):
            width, height = keyframe.picture.width, keyframe.picture.height
            if not times:
                content = replace(content, width=width, height=height, sizes=sizes)
            elif (width, height) != content.size(keyframe.time):
                sizes.append([keyframe.time, width, height])
            times.append(keyframe.time)
            if keyframe.starts_shot:
                cuts.append(keyframe.time)
            yield keyframe
        if not times:
            raise Unreadable("no frame can be decoded")
        content = replace(content, fps=fps, times=times, cuts=cuts, end=film.end)
        yield replace(content, damage=film.damage(), seek_table=film.seek_table())


def frames_at(
    path: Path, times: list[float] | None, content: Content | None = None
) -> Iterator[tuple[float, np.ndarray]]:
    """The pixels of a video's frames at the rising `times` once more, or for None those of a photograph.

    With the file's record, decoding starts near the first of the times.
    """
    if times is None:
        yield 0.0, photos.read_photo(path, WORKING_SIZE).pixels
        return
    wanted = deque(times)
    frames = video.frames_between(path, content, times[0] if content else 0, times[-1] + 0.0005)
    for (_, frame), (replaced, _) in pairwise(chain(frames, [(math.inf, None)])):
        while frame and wanted and wanted[0] < replaced:
            yield wanted.popleft(), frame.picture(WORKING_SIZE).pixels
