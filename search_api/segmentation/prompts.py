"""What a user says about the object: clicks, in the order in which they were made, and perhaps a box."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from indexer.errors import BadInput, TooLarge
from search_api.values.regions import Box

MAX_CLICKS = 100  # a server that has seen none of them replays them all, which then takes seconds


class Click(NamedTuple):
    """A point on the object or off it, in pixels of the original."""

    x: float
    y: float
    foreground: bool

    def __str__(self) -> str:
        return f"{self.x:g},{self.y:g}"

    @classmethod
    def parse(cls, text: str, foreground: bool) -> "Click":
        """From the text X,Y."""
        try:
            x, y = map(float, text.strip("[]() ").split(","))
        except ValueError:
            raise BadInput(f"a click is two numbers, X,Y, not {text!r}") from None
        return cls(x, y, foreground)

    def centred(self, width: int, height: int) -> "Click":
        """At the centre of its pixel, which must lie in an image of this size."""
        if not (0 <= self.x < width and 0 <= self.y < height):
            raise BadInput(f"the click at {self} lies outside the {width}×{height} image")
        return Click(math.floor(self.x) + 0.5, math.floor(self.y) + 0.5, self.foreground)


@dataclass(frozen=True)
class Prompt:
    """Checked input for one image: distinct clicks at pixel centres, and a box of whole pixels within the image."""

    width: int
    height: int
    clicks: tuple[Click, ...]
    box: Box | None = None

    @classmethod
    def checked(cls, width: int, height: int, clicks: Iterable[Click], box: Box | None = None) -> "Prompt":
        """From a user's clicks and box, which are refused if they make no sense on an image of this size."""
        clicks = list(clicks)
        if len(clicks) > MAX_CLICKS:
            raise TooLarge(f"{len(clicks)} clicks are past the limit of {MAX_CLICKS}")
        pixels: dict[tuple[float, float], Click] = {}
        for click in clicks:
            centred = click.centred(width, height)
            if pixels.setdefault(centred[:2], centred) != centred:
                raise BadInput(f"the clicks at {click} contradict each other: one pixel is both on and off the object")
        if box is not None:
            rows, columns = box.window(width, height)
            box = Box(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        elif not any(click.foreground for click in clicks):
            raise BadInput("there is no foreground: click on the object, or give a box")
        return cls(width, height, tuple(pixels.values()), box)

    def first(self, count: int) -> "Prompt":
        """The prompt as it was after `count` clicks."""
        return replace(self, clicks=self.clicks[:count])

    @cached_property
    def points(self) -> np.ndarray:
        """(clicks, 2) x and y as fractions of the width and height."""
        return np.array([click[:2] for click in self.clicks]).reshape(-1, 2) / (self.width, self.height)

    @cached_property
    def labels(self) -> np.ndarray:
        """(clicks,) bool: on the object."""
        return np.array([click.foreground for click in self.clicks], bool)

    @cached_property
    def corners(self) -> np.ndarray:
        """The box's top left and bottom right, like `points`; (0, 2) without a box."""
        return np.reshape(self.box or (), (-1, 2)).cumsum(axis=0) / (self.width, self.height)

    def cells(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Each click's row and column in a grid of this shape that spans the image."""
        return (self.points[:, 1] * shape[0]).astype(int), (self.points[:, 0] * shape[1]).astype(int)

    def window(self, shape: tuple[int, ...], slack: float = 0.0) -> np.ndarray:
        """The cells of such a grid that the box touches, once each side has moved out by `slack` of the box's size."""
        inside = np.full(shape, self.box is None)
        if self.box is not None:
            low, high = self.corners
            margin = slack * (high - low)
            left, top = np.floor((low - margin).clip(0) * shape[::-1] + 1e-9).astype(int)
            right, bottom = np.ceil((high + margin) * shape[::-1] - 1e-9).astype(int)
            inside[top:bottom, left:right] = True
        return inside
