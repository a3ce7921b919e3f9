"""A file of either kind, told from its bytes and not from its name."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, pairwise

import numpy as np

from indexer.errors import NotMedia, Unreadable
from indexer.ids import content_id
from indexer.media import photos, video
from indexer.media.content import READER, Content
from indexer.media.locations import Location
from indexer.media.picture import Picture
from indexer.media.shots import Keyframe, keyframes
from indexer.media.tiles import working_side


@dataclass(frozen=True)
class Identity:
    """What a file is, as far as its hash and its header tell."""

    content: str
    is_video: bool
    taken: datetime | None
    duration: float | None  # as the file states it


def identify(path: Location) -> Iterator[Identity]:
    """What the file is. It is hashed only once it is known to be media."""
    if not path.stat().st_size:
        raise NotMedia("the file is empty")
    with suppress(NotMedia), photos.opened(path) as image:
        if not photos.is_footage(path, image):
            yield Identity(content_id(path), False, photos.capture_date(image), None)
            return
    with video.opened(path) as film:
        yield Identity(content_id(path), True, film.capture_date(), film.duration)


def decode(path: Location, identity: Identity, fps: float, threads: int) -> Iterator[Keyframe | Content]:
    """The file's keyframes, and last the record of them all."""
    taken = identity.taken.isoformat() if identity.taken else None
    content = Content(identity.content, 0, 0, taken, reader=READER)
    return _decode_video(path, content, fps, threads) if identity.is_video else _decode_photo(path, content)


def _decode_photo(path: Location, content: Content) -> Iterator[Keyframe | Content]:
    picture = _working_photo(path)
    yield Keyframe(0.0, True, picture)
    with photos.opened(path) as image:
        yield replace(content, width=picture.width, height=picture.height, damage=photos.left_out(image))


def _working_photo(path: Location) -> Picture:
    with photos.opened(path) as image:
        return photos.picture(image, working_side(*photos.shown_size(image)))


def _decode_video(path: Location, content: Content, fps: float, threads: int) -> Iterator[Keyframe | Content]:
    times: list[float] = []
    cuts: list[float] = []
    sizes: list[list[float]] = []
    with video.opened(path, threads) as film:
        for keyframe in keyframes(film, fps):
            size = [keyframe.picture.width, keyframe.picture.height]
            if not sizes or size != sizes[-1][1:]:
                sizes.append([keyframe.time, *size])
            times.append(keyframe.time)
            if keyframe.starts_shot:
                cuts.append(keyframe.time)
            yield keyframe
        if not times:
            raise Unreadable("no frame can be decoded")
        (_, width, height), *changes = sizes
        content = replace(content, width=int(width), height=int(height), sizes=changes)
        content = replace(content, fps=fps, times=times, cuts=cuts, end=film.end)
        yield replace(content, damage=film.damage(), seek_table=film.seek_table())


def frames_at(
    path: Location, times: list[float] | None, content: Content | None = None
) -> Iterator[tuple[float, np.ndarray]]:
    """The pixels of a video's frames at the rising `times` once more, or for None those of a photograph.

    With the file's record, decoding starts near the first of the times.
    """
    if times is None:
        yield 0.0, _working_photo(path).pixels
        return
    wanted = deque(times)
    frames = video.frames_between(path, content, times[0] if content else 0, times[-1] + 0.0005)
    for (_, frame), (replaced, _) in pairwise(chain(frames, [(math.inf, None)])):
        while frame and wanted and wanted[0] < replaced:
            yield wanted.popleft(), frame.picture(working_side(*frame.size)).pixels
