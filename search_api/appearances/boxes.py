"""Arithmetic on boxes that move, grow and overhang the picture."""

import math

import numpy as np

from search_api.values.regions import Box


def side(box: Box) -> float:
    """The side of a square of the same area, which is the measure of an object's size."""
    return math.sqrt(box.width * box.height)


def centre(box: Box) -> tuple[float, float]:
    """The x and y of its middle."""
    return box.x + box.width / 2, box.y + box.height / 2


def centred(x: float, y: float, width: float, height: float) -> Box:
    """The box with this middle."""
    return Box(float(x - width / 2), float(y - height / 2), float(width), float(height))


def scaled(box: Box, factor: float) -> Box:
    """The box with the same middle, and sides `factor` times as long."""
    return centred(*centre(box), box.width * factor, box.height * factor)


def clipped(box: Box, bounds: Box) -> Box:
    """The part of `box` inside `bounds`, which has no area if they are apart."""
    left, top = max(box.x, bounds.x), max(box.y, bounds.y)
    right = min(box.x + box.width, bounds.x + bounds.width)
    bottom = min(box.y + box.height, bounds.y + bounds.height)
    return Box(left, top, max(0.0, right - left), max(0.0, bottom - top))


def share_inside(box: Box, bounds: Box) -> float:
    """How much of the area of `box` lies inside `bounds`."""
    return (side(clipped(box, bounds)) / side(box)) ** 2


def coincide(first: Box, second: Box) -> bool:
    """Whether two boxes are on the same thing: half of one lies in the other."""
    return max(share_inside(first, second), share_inside(second, first)) >= 0.5


def as_state(box: Box) -> np.ndarray:
    """The x and y of the middle, and the logarithms of width and height. In this form motions add up."""
    return np.array([*centre(box), math.log(box.width), math.log(box.height)])


def from_state(state: np.ndarray) -> Box:
    """The reverse of `as_state`."""
    return centred(state[0], state[1], math.exp(state[2]), math.exp(state[3]))
