"""Cuts between shots, and the keyframes that stand for a shot."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from indexer.media.frames import Frame
from indexer.media.picture import Picture
from indexer.media.tiles import working_side
from indexer.media.video import Video

GLANCE = (64, 36)  # the size at which frames are compared for cuts
NEIGHBOURS, NEIGHBOUR_SECONDS = 3, 0.3  # a cut stands out from this many frames on each side, if they are this near
CUT_FLOOR, CUT_RATIO = 12.0, 1.5  # a cut's novelty passes the floor plus the ratio times its neighbours'
BAR = 24  # luma up to which a row or column is a letterbox bar
STILLNESS_SIDE = 768  # pixels on the longer side, at most, at which a frame is compared with the last keyframe
CELL, CELL_CHANGE = 4, 18  # a frame has changed when the mean of any cell this many pixels wide moved this many levels
LONGEST_SKIP = 10.0  # seconds


@dataclass(frozen=True)
class Keyframe:
    """A frame that is indexed."""

    time: float
    starts_shot: bool
    picture: Picture


def novelty(before: np.ndarray, after: np.ndarray) -> float:
    """How little one (3, rows, columns) YUV glance explains the next.

    It is their mean difference times one minus their correlation, so motion and flashes, which keep the layout, count
    for little. Bars are left out, since they would make every two frames correlate.
    """
    difference = np.abs(before.astype(np.int16) - after)
    if difference.mean() < 0.5:
        return 0.0
    lit = np.maximum(before[0], after[0]) > BAR
    shown = lit.any(axis=1)[:, None] & lit.any(axis=0)
    if shown.mean() < 0.2:  # a small bright thing in the dark, not a picture between bars
        shown[:] = True
    first, second = (luma - luma.mean() for luma in (before[0][shown], after[0][shown]))
    noise = 4.0 * len(first)  # keeps flat frames from correlating by their grain
    correlation = first @ second / math.sqrt((first @ first + noise) * (second @ second + noise))
    return float(3 * difference[:, shown].mean() * (1 - correlation))


class _Scored(NamedTuple):
    time: float
    frame: Frame
    novelty: float


def _scored(frames: Iterator[tuple[float, Frame]]) -> Iterator[_Scored]:
    scaler, before = VideoReformatter(), None
    for time, frame in frames:
        glance = scaler.reformat(frame.decoded, *GLANCE, "yuv444p", interpolation="AREA", threads=1).to_ndarray()
        yield _Scored(time, frame, 0.0 if before is None else novelty(before, glance))
        before = glance


def with_cuts(frames: Iterator[tuple[float, Frame]]) -> Iterator[tuple[float, Frame, bool]]:
    """The same frames, each with whether it starts a shot, as a change of size does too. Only a few are held."""
    window: deque[_Scored | None] = deque(repeat(None, NEIGHBOURS), maxlen=2 * NEIGHBOURS + 1)
    size = None
    for entry in chain(_scored(frames), repeat(None, NEIGHBOURS)):
        window.append(entry)
        if len(window) == window.maxlen and (middle := window[NEIGHBOURS]):
            others = [each for each in window if each and each is not middle]
            near = [each.novelty for each in others if abs(each.time - middle.time) <= NEIGHBOUR_SECONDS]
            usual = sorted([0, 0, *near])[-2]  # not the largest, which may be another cut
            size_before, size = size, middle.frame.size
            yield middle.time, middle.frame, size != size_before or middle.novelty > CUT_FLOOR + CUT_RATIO * usual


def is_same_picture(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two RGB pictures differ by no more than grain and compression explain."""
    if first.shape != second.shape:
        return False
    cells = [np.asarray(Image.fromarray(pixels).reduce(CELL), np.int16) for pixels in (first, second)]
    return bool(np.abs(cells[0] - cells[1]).max() <= CELL_CHANGE)


def keyframes(video: Video, fps: float) -> Iterator[Keyframe]:
    """The first frame of each shot, and then `fps` frames a second unless nothing in them has changed."""
    start = due = kept_at = 0.0
    kept: np.ndarray = np.zeros(0)
    for time, frame, starts_shot in with_cuts(video.frames()):
        if starts_shot:
            start = time
        elif time < due - 0.002:  # times are rounded to milliseconds
            continue
        due = start + (math.floor((time - start + 0.003) * fps) + 1) / fps
        picture = frame.picture(STILLNESS_SIDE)
        cells = np.asarray(Image.fromarray(picture.pixels).reduce(CELL), np.int16)
        still = not starts_shot and cells.shape == kept.shape and np.abs(cells - kept).max() <= CELL_CHANGE
        if not still or due + video.gap > kept_at + LONGEST_SKIP:
            kept, kept_at = cells, time
            if max(frame.size) > STILLNESS_SIDE:
                picture = frame.picture(working_side(*frame.size))
            yield Keyframe(time, starts_shot, picture)
