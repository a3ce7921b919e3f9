"""An example of the object, and the pixels that are searched for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from indexer.errors import BadInput
from indexer.features.sift import Keypoints, detect
from indexer.media.picture import fitted, resized
from indexer.media.tiles import tile_grid
from search_api.values.originals import Original
from search_api.values.regions import Box, bounds, check_mask

SIDE = 768  # pixels on an object's longer side at most, or more for a long one, which then has as many pixels
MARGIN = 8  # pixels around the object, so that keypoints at its edge have surroundings
SMALL = 200  # pixels; a smaller object is doubled, which finds more keypoints


@dataclass(frozen=True)
class Example:
    """A whole image, or the part of it in a box, in a (height, width) bool mask, or in both."""

    original: Original
    box: Box | None = None
    mask: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.window  # noqa: B018  (refuses a bad box or mask at once)

    @cached_property
    def window(self) -> tuple[slice, slice]:
        """The object's rows and columns in the original."""
        size = self.original.width, self.original.height
        rows, columns = (self.box or Box(0, 0, *size)).window(*size)
        if self.mask is None:
            return rows, columns
        check_mask(self.mask, *size)
        if not (tight := bounds(self.mask[rows, columns])):
            raise BadInput("nothing of the mask lies inside the box")
        return tight._replace(x=tight.x + columns.start, y=tight.y + rows.start).window(*size)

    @property
    def share(self) -> float:
        """How much of the image the object covers."""
        rows, columns = self.window
        area = (
            (rows.stop - rows.start) * (columns.stop - columns.start)
            if self.mask is None
            else self.mask[self.window].sum()
        )
        return area / (self.original.width * self.original.height)


@dataclass(frozen=True)
class Crop:
    """An object at working size, with its margin."""

    context: np.ndarray  # (rows, columns, 3) uint8
    window: tuple[slice, slice]  # the object's part of `context`
    inside: np.ndarray | None = None  # bool, of the object's shape

    @property
    def pixels(self) -> np.ndarray:
        """The object without its margin."""
        return self.context[self.window]

    def keypoints(self) -> Keypoints:
        """Those centred on the object, placed relative to its box."""
        allowed = np.zeros(self.context.shape[:2], bool)
        allowed[self.window] = True if self.inside is None else self.inside
        found = detect(self.context, None if allowed.all() else allowed)
        return found.within(self.window[1].start, self.window[0].start, *self.pixels.shape[1::-1])


def crop(example: Example, enlarge: bool = True) -> Crop:
    """The example's object at working size. With `enlarge`, a small one is doubled."""
    rows, columns = example.window
    extent = columns.stop - columns.start, rows.stop - rows.start
    columns_and_rows = tile_grid(*extent)
    longest = round(SIDE * math.sqrt(max(columns_and_rows) / min(columns_and_rows)))
    size = (2 * extent[0], 2 * extent[1]) if enlarge and max(extent) < SMALL else fitted(*extent, longest)
    zoom = max(size) / max(extent)
    margin = round(MARGIN * max(1, zoom))
    if example.mask is None:
        return _cut_box(example, size, zoom, margin)
    # At full size, since a reduced image would have mixed what is outside the mask into its edge.
    pixels, inside = example.original.read(None).pixels[rows, columns], example.mask[rows, columns]
    filler = _filler(pixels, inside)
    context = np.full((size[1] + 2 * margin, size[0] + 2 * margin, 3), filler)
    window = np.s_[margin : margin + size[1], margin : margin + size[0]]
    context[window] = resized(np.where(inside[:, :, None], pixels, filler), size)
    return Crop(context, window, _resized_mask(inside, size))


def _resized_mask(inside: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return resized(inside * np.uint8(255), size) > 127


def _filler(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The colour that replaces all outside a mask: the object's mean, which adds the weakest edge, unless the object is
    so plain that it would vanish and lose its outline."""
    step = 1 + max(inside.shape) // SIDE
    colours = pixels[::step, ::step][inside[::step, ::step]] if inside[::step, ::step].any() else pixels[inside]
    if colours.std(axis=0).max() > 20:
        return colours.mean(axis=0).astype(np.uint8)
    return np.full(3, 255 if colours.mean() < 160 else 0, np.uint8)


def _cut_box(example: Example, size: tuple[int, int], zoom: float, margin: int) -> Crop:
    original, (rows, columns) = example.original, example.window
    pixels = original.read(math.ceil(max(original.width, original.height) * min(1, zoom) - 1e-6)).pixels

    def span(part: slice, scaled: int, whole: int, decoded: int) -> tuple[float, float, slice, int]:
        """Along one axis: the ends in decoded pixels, the object's place in the crop, and the crop's length."""
        step = (part.stop - part.start) / scaled
        before, after = min(margin, int(part.start / step)), min(margin, int((whole - part.stop) / step))
        start, stop = max(0, part.start - before * step), min(whole, part.stop + after * step)
        return start * decoded / whole, stop * decoded / whole, slice(before, before + scaled), before + scaled + after

    left, right, across, width = span(columns, size[0], original.width, pixels.shape[1])
    top, bottom, down, height = span(rows, size[1], original.height, pixels.shape[0])
    context = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC, (left, top, right, bottom))
    return Crop(np.asarray(context), (down, across))
