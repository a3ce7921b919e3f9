"""What the spatial clues of Ask'nSeek say about an object. Each function takes all clues about one object."""

from collections.abc import Callable
from statistics import fmean

from search_api.crowds.traces import Clue
from search_api.segmentation.prompts import Click
from search_api.values.regions import Box

OUTSIDE = ("left", "above", "right", "below")


def consistency(clues: list[Clue]) -> Callable[[Clue], bool]:
    """The thesis's clean-up, as a test: a clue that says `left` must be left of every `on` clue, and so forth."""
    xs, ys = ([getattr(clue, axis) for clue in clues if clue.relation == "on"] for axis in "xy")
    if not xs:
        return lambda clue: True
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)

    def consistent(clue: Clue) -> bool:
        sides = clue.x < left, clue.y < top, clue.x > right, clue.y > bottom
        return clue.relation not in OUTSIDE or sides[OUTSIDE.index(clue.relation)]

    return consistent


def clue_box(clues: list[Clue], width: int, height: int) -> Box | None:
    """Each side is the mean of its clues, or else the image's edge. None without any side, or if two sides cross."""
    sides = [
        [getattr(clue, axis) for clue in clues if clue.relation == side]
        for side, axis in zip(OUTSIDE, "xyxy", strict=True)
    ]
    left, top, right, bottom = (fmean(side or [edge]) for side, edge in zip(sides, (0, 0, width, height), strict=True))
    return Box(left, top, right - left, bottom - top) if any(sides) and left < right and top < bottom else None


def seeds(clues: list[Clue]) -> list[Click]:
    """`on` is foreground and the four sides are background. The other relations say neither."""
    return [Click(clue.x, clue.y, clue.relation == "on") for clue in clues if clue.relation in ("on", *OUTSIDE)]
