"""The labelled objects of a data set: `images/ID.jpg`, and `masks/ID_NAME.png` with one object each."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from search_api.values.originals import Original, from_file
from search_api.values.regions import read_mask


def labelled(folder: Path, part: slice = slice(None)) -> Iterator[tuple[Original, np.ndarray]]:
    """Each object's image and true mask, for a `part` of the images in name order."""
    for image in sorted((folder / "images").glob("*.jpg"))[part]:
        for mask in sorted((folder / "masks").glob(f"{image.stem}_*.png")):
            yield from_file(image), read_mask(mask)


def jaccard(first: np.ndarray, second: np.ndarray) -> float:
    return np.count_nonzero(first & second) / max(1, np.count_nonzero(first | second))
