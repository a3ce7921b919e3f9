"""Exposure: how long an object is on screen in one video, and how much of the screen it takes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.findings import span

STEP = 0.2  # seconds between two measurements of the area; boxes change little in that time


@dataclass(frozen=True)
class Exposure:
    """Instances that are on screen together count once, in time and in area."""

    seconds: float
    screen_share: float  # from 0 to 1: the mean part of the picture inside the boxes, while the object is on screen

    @classmethod
    def of(cls, appearances: Sequence[Appearance]) -> "Exposure":
        """Of appearances in one video."""
        seconds = covered = 0.0
        for start, end, shown in _stretches(appearances):
            steps = math.ceil((end - start) / STEP)
            step = (end - start) / steps
            covered += step * sum(screen_share(shown, start + (number + 0.5) * step) for number in range(steps))
            seconds += end - start
        return cls(seconds, covered / seconds if seconds else 0.0)

    @classmethod
    def total(cls, parts: Sequence["Exposure"]) -> "Exposure":
        """Over several videos."""
        seconds = sum(part.seconds for part in parts)
        covered = sum(part.seconds * part.screen_share for part in parts)
        return cls(seconds, covered / seconds if seconds else 0.0)


def screen_share(appearances: Sequence[Appearance], time: float | None) -> float:
    """The part of the picture that lies in at least one of their boxes."""
    corners = np.array([_corners(appearance, time) for appearance in appearances]).clip(0, 1)
    # The boxes' edges cut the picture into cells, each of which is wholly inside or outside any box.
    across, down = np.unique(corners[:, 0::2]), np.unique(corners[:, 1::2])
    inside = np.zeros((len(down) - 1, len(across) - 1), bool)
    for left, top, right, bottom in corners:
        inside[slice(*down.searchsorted((top, bottom))), slice(*across.searchsorted((left, right)))] = True
    return float(np.diff(down) @ inside @ np.diff(across))


def _corners(appearance: Appearance, time: float | None) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, as fractions of the picture."""
    box, width, height = appearance.box_at(time), appearance.width, appearance.height
    return box.x / width, box.y / height, (box.x + box.width) / width, (box.y + box.height) / height


def _stretches(appearances: Sequence[Appearance]) -> Iterator[tuple[float, float, list[Appearance]]]:
    """The start and end of each stretch in which the same instances are on screen, with those instances."""
    entering = defaultdict(list)
    for appearance in appearances:
        entering[span(appearance)[0]].append(appearance)
    shown: list[Appearance] = []
    for start, end in pairwise(sorted({time for appearance in appearances for time in span(appearance)})):
        if shown := [each for each in (*shown, *entering[start]) if span(each)[1] > start]:
            yield start, end, shown
