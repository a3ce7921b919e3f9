"""The scores of appearances against a box for every frame.

`frames.csv` is `topic,video,time,grade,x,y,width,height`. Frames of grade 1 show the object, those of grade -1 show too
little of it and are left out, and in all others it is absent. An appearance reports each frame from its start until its
end, and a frame counts once for each appearance that reports it.
"""

import csv
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av

from search_api.appearances.appearance import Appearance
from search_api.values.regions import Box

Truth = dict[tuple[str, int], Box | None]  # by video and millisecond; None for a frame that is left out


class Score(NamedTuple):
    when: float  # F1 of the frames reported
    where: float  # F1 of those whose box has an IoU of 0.5 or more
    error: float  # of the seconds on screen, as a share of the true ones


def read_truth(path: Path) -> dict[str, Truth]:
    """By topic."""
    truth: dict[str, Truth] = defaultdict(dict)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            box = Box(*(float(row[name]) for name in Box._fields)) if row["grade"] == "1" else None
            truth[row["topic"]][row["video"], round(1000 * float(row["time"]))] = box
    return truth


@cache
def frame_times(path: Path) -> list[float]:
    """Of every frame of a video."""
    with av.open(path) as video:
        stamps = [packet.pts * packet.time_base for packet in video.demux(video=0) if packet.pts is not None]
    return sorted(round(float(stamp), 3) for stamp in stamps)


def score(appearances: Iterable[Appearance], truth: Truth, gallery: Path) -> Score:
    """Of one topic."""
    reports, timely, placed = 0, set(), set()
    for appearance in appearances:
        for time in frame_times(gallery / appearance.path):
            frame = appearance.path, round(1000 * time)
            if appearance.start <= time < appearance.end and truth.get(frame, True):
                reports += 1
                if frame in truth:
                    timely.add(frame)
                    if appearance.box_at(time).overlap(truth[frame]) >= 0.5:
                        placed.add(frame)
    shown = sum(box is not None for box in truth.values())
    return Score(2 * len(timely) / (reports + shown), 2 * len(placed) / (reports + shown), abs(reports - shown) / shown)
