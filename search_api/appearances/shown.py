"""A picture that shows the object, and the variations of it that a detector learns from."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.media.picture import Picture, resized
from search_api.appearances.boxes import side
from search_api.appearances.views import View, cut, everything
from search_api.retrieval.examples import Example
from search_api.values.regions import Box

EXAMPLE_SIDE = 256  # pixels; an example is decoded no larger than makes its object this large
FILLS_PICTURE = 0.6  # an object with this share of its picture has no surroundings to learn from
STAGE, STAGED_SIDES = (448, 336), (110, 70, 45)  # pixels: such an object is pasted on backdrops, at these sizes


@dataclass(frozen=True)
class Shown:
    """A picture with the object in it."""

    picture: Picture
    box: Box
    mask: np.ndarray | None = None  # uint8 of the picture's pixels, 255 on the object

    @classmethod
    def of(cls, example: Example) -> "Shown":
        """An example, decoded."""
        rows, columns = example.window
        box = Box(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        longest = max(example.original.width, example.original.height)
        picture = example.original.read(math.ceil(longest * min(1, EXAMPLE_SIDE / side(box))))
        if example.mask is None:
            return cls(picture, box)
        mask = np.zeros(example.mask.shape, np.uint8)
        mask[rows, columns] = example.mask[rows, columns] * np.uint8(255)
        return cls(picture, box, resized(mask, picture.pixels.shape[1::-1]))

    @property
    def has_surroundings(self) -> bool:
        """False for a clean logo, a cut-out or a whole scene."""
        return (side(self.box) / side(everything(self.picture))) ** 2 < FILLS_PICTURE

    def cover(self, view: View) -> np.ndarray:
        """The share of each patch that is object."""
        if self.mask is None:
            return view.cover(self.box)
        inside, _ = cut(Picture(self.mask, self.picture.width, self.picture.height), view.window)
        shares = cv2.resize(inside.astype(np.float32), view.patches.shape[1::-1], interpolation=cv2.INTER_AREA)
        return shares / max(1.0, shares.max())

    def mirrored(self) -> "Shown":
        """The object facing the other way."""
        picture = Picture(self.picture.pixels[:, ::-1], self.picture.width, self.picture.height)
        box = self.box._replace(x=picture.width - self.box.x - self.box.width)
        return Shown(picture, box, None if self.mask is None else self.mask[:, ::-1])

    def staged(self, backdrop: np.ndarray, size: int) -> "Shown":
        """The object pasted into the middle of another picture."""
        zoom = min(size / side(self.box), 0.8 * STAGE[0] / self.box.width, 0.8 * STAGE[1] / self.box.height)
        width, height = max(1, round(self.box.width * zoom)), max(1, round(self.box.height * zoom))
        box = Box((STAGE[0] - width) // 2, (STAGE[1] - height) // 2, width, height)
        place, pixels, mask = box.window(*STAGE), resized(backdrop, STAGE).copy(), np.zeros(STAGE[::-1], np.uint8)
        mask[place] = 255
        if self.mask is not None:
            inside, _ = cut(Picture(self.mask, self.picture.width, self.picture.height), self.box)
            mask[place] = resized(inside, (width, height))
        thing = resized(cut(self.picture, self.box)[0], (width, height))
        pixels[place] = np.where(mask[place][..., None] > 127, thing, pixels[place])
        return Shown(Picture(pixels, *STAGE), box, mask)
