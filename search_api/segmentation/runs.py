"""Masks at the original's resolution, held as COCO's runs, so that their cost follows the width and not the area."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from search_api.segmentation.prompts import Click
from search_api.values.regions import Box, rle_text


@dataclass(frozen=True)
class Runs:
    """A mask in run-length encoding."""

    width: int
    height: int
    changes: np.ndarray  # ascending places, counted down the columns, where the object starts and ends by turns

    @classmethod
    def of_field(cls, field: np.ndarray, width: int, height: int) -> "Runs":
        """Where a (rows, columns) field is above 0, once it is stretched bilinearly to this size.

        Only the columns are stretched. Down a column the field is linear between rows, so each crossing is solved for.
        """
        used = np.flatnonzero((field > 0).any(axis=1))
        if not len(used):
            return cls(width, height, np.zeros(0, np.int64))
        top, bottom = max(0, used[0] - 1), used[-1] + 2
        band = np.asarray(field[top:bottom], np.float32)
        lines = cv2.resize(band, (width, len(band)), interpolation=cv2.INTER_LINEAR)
        inside = lines > 0
        rows, columns = np.divmod(np.flatnonzero(inside[1:] != inside[:-1]), width)
        above, below = lines[rows, columns].astype(float), lines[rows + 1, columns]
        crossings = (top + rows + 0.5 + above / (above - below)) * height / len(field) - 0.5
        firsts = np.where(above > 0, np.ceil(crossings), np.floor(crossings) + 1).clip(0, height).astype(np.int64)
        ends = np.flatnonzero(inside[0]) * height, (np.flatnonzero(inside[-1]) + 1) * height
        return cls(width, height, _odd(columns * height + firsts, *ends))

    def holds(self, clicks: Iterable[Click]) -> np.ndarray:
        """For each click, whether its pixel is in the mask."""
        return np.searchsorted(self.changes, self._places(clicks), side="right") % 2 == 1

    def agreeing(self, clicks: tuple[Click, ...]) -> "Runs":
        """With the pixel of each click set as the click says."""
        wrong = self._places(clicks)[self.holds(clicks) != [click.foreground for click in clicks]]
        return Runs(self.width, self.height, _odd(self.changes, wrong, wrong + 1)) if len(wrong) else self

    def _places(self, clicks: Iterable[Click]) -> np.ndarray:
        return np.array([int(click.x) * self.height + int(click.y) for click in clicks], np.int64)

    def _lengths(self) -> np.ndarray:
        lengths = np.diff(self.changes, prepend=0, append=self.width * self.height)
        return lengths if lengths[-1] else lengths[:-1]

    def area(self) -> int:
        """The number of pixels in the mask."""
        return int(self._lengths()[1::2].sum())

    def box(self) -> Box | None:
        """The tight box around the mask, or None if it is empty."""
        if not len(self.changes):
            return None
        lefts, tops = np.divmod(self.changes[::2], self.height)
        rights, bottoms = np.divmod(self.changes[1::2] - 1, self.height)
        wraps = (lefts != rights).any()  # a run that goes on in the next column touches the top and the bottom
        top, bottom = (0, self.height - 1) if wraps else (tops.min(), bottoms.max())
        return Box(int(lefts[0]), int(top), int(rights[-1] - lefts[0] + 1), int(bottom - top + 1))

    def rle(self) -> dict:
        """COCO's compressed form."""
        return {"size": [self.height, self.width], "counts": rle_text(self._lengths())}

    def as_json(self) -> dict:
        """The mask with its box and its area."""
        return {"mask": self.rle(), "box": self.box(), "area": self.area()}

    def mask(self) -> np.ndarray:
        """(height, width) bool."""
        lengths = self._lengths()
        columns = np.repeat(np.arange(len(lengths), dtype=np.uint8) & 1, lengths).reshape(self.width, self.height)
        return cv2.transpose(columns).view(bool)


def signed(mask: np.ndarray) -> np.ndarray:
    """A bool mask as a field, whose outline runs smoothly between the cells when it is stretched."""
    return np.where(mask, np.float32(1), np.float32(-1))


def _odd(*places: np.ndarray) -> np.ndarray:
    """The places that are named an odd number of times: two changes at one place undo each other."""
    distinct, counts = np.unique(np.concatenate(places), return_counts=True)
    return distinct[counts % 2 == 1]
