"""The examples that `resight search` and `resight find` are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from indexer.errors import BadInput

if TYPE_CHECKING:
    from search_api.retrieval.examples import Example
    from search_api.service.core import Service
    from search_api.values.regions import Box


@dataclass(frozen=True)
class GivenExamples:
    """Images, with a box for each, a mask for each, or neither."""

    images: Sequence[str]  # files, or ids of frames
    boxes: "Sequence[Box]"
    masks: Sequence[Path]

    @classmethod
    def parse(cls, images: list[str] | None, boxes: list[str] | None, masks: list[Path] | None) -> "GivenExamples":
        """Refuses options that do not go together, before a collection is opened."""
        from search_api.values.regions import Box

        given = cls(images or [], [Box.parse(text) for text in boxes or []], masks or [])
        if boxes and masks:
            raise BadInput("give --box or --mask, not both")
        option, count = "--box" if boxes else "--mask", len(given.images)
        if (boxes or masks) and not count:
            raise BadInput(f"{option} marks the object in an image, and no image is given")
        if len(given.boxes or given.masks or given.images) != count:
            raise BadInput(f"give one {option} for each of the {count} images, in their order")
        return given

    @property
    def files(self) -> list[Path]:
        """What no result may overwrite."""
        return [*map(Path, self.images), *self.masks]

    def open(self, service: "Service") -> "list[Example]":
        """Reads the images and the masks."""
        from search_api.retrieval.examples import Example
        from search_api.values.regions import read_mask

        examples = []
        for place, image in enumerate(self.images):
            box = self.boxes[place] if self.boxes else None
            mask = read_mask(self.masks[place]) if self.masks else None
            examples.append(Example(service.media.named(image), box, mask))
        return examples
