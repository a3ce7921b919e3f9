"""Boxes and masks, in pixels of the original as a viewer shows it, and the forms in which users give them."""

import io
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from indexer.errors import BadInput
from indexer.media.photos import opened, upright
from indexer.media.picture import check_pixels
from search_api.values.budget import BUDGET
from search_api.values.decoding import decode, read_size

RUN_BYTES = 80  # that decoding takes for each character or number of an RLE


class Box(NamedTuple):
    """A rectangle, from its top left corner."""

    x: float
    y: float
    width: float
    height: float

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)

    @classmethod
    def parse(cls, text: str) -> "Box":
        """From `X,Y,W,H`, with or without brackets."""
        try:
            return cls(*map(float, text.strip("[]() ").split(",")))
        except (TypeError, ValueError):
            raise BadInput(f"a box is four numbers, X,Y,W,H, not {text!r}") from None

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        across = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        down = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        shared = max(0, across) * max(0, down)
        return shared / (self.width * self.height + other.width * other.height - shared)

    def window(self, width: int, height: int) -> tuple[slice, slice]:
        """The rows and columns that the box touches in an image of this size. What overhangs the image is cut off."""
        if not all(map(math.isfinite, (*self, self.x + self.width, self.y + self.height))):
            raise BadInput(f"the box {self} is not finite")
        if self.width <= 0 or self.height <= 0:
            raise BadInput(f"the box {self} is empty: its width and height must be above 0")
        left, right = max(0, math.floor(self.x)), min(width, math.ceil(self.x + self.width))
        top, bottom = max(0, math.floor(self.y)), min(height, math.ceil(self.y + self.height))
        if left >= right or top >= bottom:
            raise BadInput(f"the box {self} lies outside the {width}×{height} image")
        return slice(top, bottom), slice(left, right)


def bounds(mask: np.ndarray) -> Box | None:
    """The tight box of a (height, width) bool mask, or None when it is empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return None
    return Box(int(columns[0]), int(rows[0]), int(columns[-1] - columns[0] + 1), int(rows[-1] - rows[0] + 1))


def check_mask(mask: np.ndarray, width: int, height: int) -> None:
    """Refuses a mask that is empty, or not of its image's size."""
    if mask.shape != (height, width):
        raise BadInput(f"the mask is {mask.shape[1]}×{mask.shape[0]}, but the image is {width}×{height}")
    if not mask.any():
        raise BadInput("the mask is empty: the object must be non-zero")


def read_mask(source: Path | bytes) -> np.ndarray:
    """A mask from an image file: the object is what is not zero, or in a cut-out what is not transparent."""
    try:
        width, height = read_size(source)
        return BUDGET.mask(width, height, lambda: decode(width * height, _read_mask, source))
    except BadInput as error:
        raise type(error)(f"the mask{f' {source}' if isinstance(source, Path) else ''}: {error}") from error


def _read_mask(source: Path | bytes) -> np.ndarray:
    with opened(source) as image:
        lossy = image.format in ("JPEG", "MPO")
        image = upright(image)
        if image.has_transparency_data and (alpha := np.asarray(image.convert("RGBA").getchannel("A"))).min() == 0:
            return alpha > 0
        values = np.asarray(
            image if image.mode.startswith(("1", "I", "F")) or image.mode == "L" else image.convert("RGB")
        )
        values = values.max(axis=2) if values.ndim == 3 else values
        return values > (values.max() / 2 if lossy else 0)  # JPEG rings around every edge


def mask_png(mask: np.ndarray) -> bytes:
    """An 8-bit grey PNG in which the object is 255."""
    buffer = io.BytesIO()
    with BUDGET.pictures.taken(3 * mask.size, "the mask"):
        Image.fromarray(mask.astype(np.uint8) * 255).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def rle_text(runs: np.ndarray) -> str:
    """COCO's compressed form of run lengths, which go down the columns and start with background.

    From the fourth on, a run is written as its difference from the run two before. A number is a little-endian series
    of 5-bit groups in two's complement; 32 is added to all but its last group, and 48 to every group.
    """
    values = runs.astype(np.int64)
    values[3:] -= runs[1:-2]
    shifted = values[:, None] >> (5 * np.arange(7))
    more = (shifted < -16) | (shifted > 15)
    written = np.column_stack([np.ones(len(values), bool), more[:, :-1]])
    return ((shifted & 31) + 32 * more + 48)[written].astype(np.uint8).tobytes().decode()


def encode_rle(mask: np.ndarray) -> dict:
    """A mask as COCO RLE: `{"size": [height, width], "counts": text}`."""
    flat = mask.ravel(order="F")
    changes = np.flatnonzero(np.diff(flat, prepend=False))
    return {"size": list(mask.shape), "counts": rle_text(np.diff(changes, prepend=0, append=flat.size))}


def decode_rle(size: tuple[int, int], counts: str | list[int]) -> np.ndarray:
    """The mask of a COCO RLE, compressed (text) or not (a list of runs)."""
    height, width = size
    check_pixels(width, height)
    return BUDGET.mask(width, height, lambda: _expand_rle(width, height, counts))


def _expand_rle(width: int, height: int, counts: str | list[int]) -> np.ndarray:
    with BUDGET.pictures.taken(RUN_BYTES * len(counts), "the mask's runs"):
        runs = _rle_runs(counts) if isinstance(counts, str) else np.array(counts, dtype=np.float64)
        if min(width, height) < 1 or (runs < 0).any() or runs.sum() != height * width:
            raise BadInput(f"the mask's runs do not add up to its size, {width}×{height}")
        on_object = np.arange(len(runs)) % 2 == 1
        return np.repeat(on_object, runs.astype(np.int64)).reshape((height, width), order="F")


def _rle_runs(text: str) -> np.ndarray:
    groups = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(groups < 32)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or ends[-1] != len(groups) - 1 or lengths.max() > 7 or groups.min() < 0 or groups.max() > 63:
        raise BadInput("the mask's counts are not COCO RLE text")
    starts = ends - lengths + 1
    digits = groups & 31
    digits[ends] -= 32 * (digits[ends] > 15)
    runs = np.add.reduceat(digits * 32 ** (np.arange(len(groups)) - np.repeat(starts, lengths)), starts)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs
