"""The keyframes that stand for a video's shots."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from indexer.media.cuts import with_cuts
from indexer.media.picture import Picture
from indexer.media.skimming import LONGEST_PASS
from indexer.media.tiles import working_side
from indexer.media.video import Video

STILLNESS_SIDE = 768  # pixels on the longer side, at most, at which a frame is compared with the last keyframe
CELL, CELL_CHANGE = 4, 18  # a frame has changed when the mean of any cell this many pixels wide moved this many levels
LONGEST_SKIP = 10.0  # seconds


@dataclass(frozen=True)
class Keyframe:
    """A frame that is indexed."""

    time: float
    starts_shot: bool
    picture: Picture


def is_same_picture(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two RGB pictures differ by no more than grain and compression explain."""
    return _are_alike(_cells(first), _cells(second))


def _cells(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).reduce(CELL))


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.abs(first.astype(np.int16) - second).max() <= CELL_CHANGE


def keyframes(video: Video, fps: float) -> Iterator[Keyframe]:
    """The first frame of each shot, and then `fps` frames a second unless nothing in them has changed."""
    skim = video.can_skim and fps * LONGEST_PASS <= 1
    lateness = LONGEST_PASS if skim else video.gap  # of a keyframe, at most
    start = due = kept_at = 0.0
    kept: np.ndarray = np.zeros(0)
    for time, frame, starts_shot, _ in with_cuts(video, skim):
        if starts_shot:
            start = time
        elif time < due - 0.002:  # times are rounded to milliseconds
            continue
        due = start + (math.floor((time - start + 0.003) * fps) + 1) / fps
        is_large = max(frame.size) > STILLNESS_SIDE
        picture = frame.picture(STILLNESS_SIDE // CELL if is_large else STILLNESS_SIDE)
        cells = picture.pixels if is_large else _cells(picture.pixels)
        if starts_shot or not _are_alike(cells, kept) or due + lateness > kept_at + LONGEST_SKIP:
            kept, kept_at = cells, time
            yield Keyframe(time, starts_shot, frame.picture(working_side(*frame.size)) if is_large else picture)
