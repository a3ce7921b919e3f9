"""The cuts between the shots of a video."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from av.video.reformatter import VideoReformatter

from indexer.media.frames import Frame
from indexer.media.video import Video, frames_between

GLANCE = (64, 36)  # the size at which frames are compared for cuts
NEIGHBOURS, NEIGHBOUR_SECONDS = 3, 0.3  # a cut stands out from this many frames on each side, if they are this near
CUT_FLOOR, CUT_RATIO = 12.0, 1.5  # a cut's novelty passes the floor plus the ratio times its neighbours'
BAR = 24  # luma up to which a row or column is a letterbox bar
SAMPLED = (256, 144)  # pixels that are picked from a frame several times as large, instead of averaging them all
FAR_AHEAD = 3.0  # seconds, beyond which a second look seeks anew


class Seen(NamedTuple):
    """A frame that has been compared with those around it."""

    time: float
    frame: Frame
    starts_shot: bool  # as a change of size does too
    is_doubtful: bool  # whether frames that were passed over might show otherwise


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
    picker, scaler, before = VideoReformatter(), VideoReformatter(), None
    for time, frame in frames:
        pixels = frame.decoded
        if pixels.width >= 4 * SAMPLED[0]:
            pixels = picker.reformat(pixels, *SAMPLED, "yuv420p", interpolation="POINT", threads=1)
        glance = scaler.reformat(pixels, *GLANCE, "yuv444p", interpolation="AREA", threads=1).to_ndarray()
        yield _Scored(time, frame, 0.0 if before is None else novelty(before, glance))
        before = glance


def _compared(frames: Iterator[tuple[float, Frame]]) -> Iterator[Seen]:
    """Only a few frames are held."""
    window: deque[_Scored | None] = deque(repeat(None, NEIGHBOURS), maxlen=2 * NEIGHBOURS + 1)
    size = None
    for entry in chain(_scored(frames), repeat(None, NEIGHBOURS)):
        window.append(entry)
        if len(window) == window.maxlen and (middle := window[NEIGHBOURS]):
            others = [each for each in window if each and each is not middle]
            near = [each for each in others if abs(each.time - middle.time) <= NEIGHBOUR_SECONDS]
            size_before, size = size, middle.frame.size
            is_cut = size != size_before or _stands_out(middle.novelty, [each.novelty for each in near])
            # More changes in a step over several frames, so such a step may hide a cut in it or beside it.
            may_be_cut = _stands_out(middle.novelty, [each.novelty / (1 + each.frame.passed_over) for each in near])
            yield Seen(middle.time, middle.frame, is_cut, may_be_cut and (not is_cut or middle.frame.passed_over > 0))


def _stands_out(novelty: float, neighbours: list[float]) -> bool:
    usual = sorted([0, 0, *neighbours])[-2]  # not the largest, which may be another cut
    return novelty > CUT_FLOOR + CUT_RATIO * usual


class _SecondLook:
    """Reads stretches of a video again, frame by frame. It goes on from the last stretch if the next one is near."""

    def __init__(self, video: Video) -> None:
        self._path, self._reached = video.path, -math.inf
        self._frames: Iterator[Seen] = iter(())

    def between(self, after: float, until: float) -> Iterator[Seen]:
        if self._reached < after - FAR_AHEAD:
            self._frames = _compared(frames_between(self._path, None, max(0, after - NEIGHBOUR_SECONDS), math.inf))
        while self._reached < until and (seen := next(self._frames, None)):
            self._reached = seen.time
            if after < seen.time <= until:
                yield seen


def with_cuts(video: Video, skim: bool) -> Iterator[Seen]:
    """The video's frames in order. Where skimming leaves a doubt, a second look gives all the frames there."""
    second_look, before = _SecondLook(video), 0.0
    for seen in _compared(video.frames(skim)):
        closely = list(second_look.between(before, seen.time)) if seen.is_doubtful and video.can_skim else []
        yield from closely or [seen]
        before = seen.time
