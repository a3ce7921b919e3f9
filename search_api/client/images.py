"""Pictures and masks, from the forms that they have in a Python program to those that a backend takes."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow

from indexer.errors import BadInput, Unreadable
from indexer.ids import FRAME_ID
from indexer.media.photos import picture, upright
from indexer.media.picture import check_pixels
from indexer.store.sources import URL_SCHEME
from search_api.client.backend import Image
from search_api.values.regions import mask_png

FORMS = "a path, a file's bytes, a Pillow image or an array"


def as_image(given: Any) -> Image:
    """Text is the id of a frame only if it looks like one, and no file has that name."""
    if isinstance(given, str) and FRAME_ID.fullmatch(given) and not Path(given).exists():
        return given
    if (file := _as_file(given)) is not None:
        return file
    if not isinstance(given, Pillow.Image):
        given = Pillow.fromarray(_pixels(_as_array(given, "an image")))
    return _png(Pillow.fromarray(picture(_loaded(given), None).pixels))


def as_mask(given: Any) -> Image:
    """A Pillow image is read as its file would be. An array is not zero on the object."""
    if (file := _as_file(given)) is not None:
        return file
    if isinstance(given, Pillow.Image):
        given = upright(_loaded(given))
        if given.mode not in ("I", "F"):  # which PNG cannot hold
            return _png(given.convert("RGBA" if given.has_transparency_data else "RGB"))
    values = _as_array(given, "a mask")
    if values.ndim == 3 and 1 in (values.shape[0], values.shape[2]):
        values = values[:, :, 0] if values.shape[2] == 1 else values[0]
    if values.ndim != 2:
        raise BadInput(f"a mask has the shape (height, width), not {values.shape}")
    if values.dtype.kind == "f" and (values != values.round()).any():
        raise BadInput("the mask holds fractions, and all but 0 would count as the object: give `mask > 0.5`, say")
    return mask_png(values != 0)


def _as_file(given: Any) -> Path | bytes | None:
    if isinstance(given, str) and (scheme := URL_SCHEME.match(given)):
        raise BadInput(f"an example is not fetched from {scheme[0]} addresses: give {FORMS}")
    if isinstance(given, str | os.PathLike):
        return Path(given).expanduser()
    return bytes(given) if isinstance(given, bytes | bytearray | memoryview) else None


def _loaded(image: Pillow.Image) -> Pillow.Image:
    if not image.width or not image.height:
        raise BadInput(f"the image is empty: it has {image.width}×{image.height} pixels")
    check_pixels(*image.size)
    try:
        image.load()
    except (OSError, ValueError, AssertionError, AttributeError) as error:  # all but the first: its file is closed
        raise Unreadable(f"the Pillow image cannot be loaded: {str(error) or 'its file is closed'}") from error
    return image


def _as_array(given: Any, what: str) -> np.ndarray:
    if not hasattr(given, "__array__") and not isinstance(given, Pillow.Image):
        raise BadInput(f"{what} is {FORMS}, not {type(given).__name__}")
    values = np.asarray(given)
    if values.dtype.kind not in "buif" or not values.size:
        raise BadInput(f"{what} is an array of numbers that is not empty, not {values.dtype} of shape {values.shape}")
    return values


def _pixels(values: np.ndarray) -> np.ndarray:
    """Grey, RGB or RGBA in eight bits. The type tells the range, as it does in scikit-image."""
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[:, :, 0]
    if values.ndim != 2 and not (values.ndim == 3 and values.shape[2] in (3, 4)):
        raise BadInput(
            f"an image has the shape (height, width), or that and 3 or 4 channels, not {values.shape}: "
            "put the channels last, and give several images as a list"
        )
    if values.dtype == np.uint8:
        return values
    white = 1 if values.dtype.kind in "bf" else 65535 if values.dtype == np.uint16 else 255
    if not 0 <= values.min() <= values.max() <= white:
        raise BadInput(
            f"an image of {values.dtype} has values from 0 to {white}, not from {values.min():g} to {values.max():g}: "
            "scale it, or convert it to uint8"
        )
    return (values * np.float32(255 / white)).round().astype(np.uint8)


def _png(image: Pillow.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def decoded(jpeg: bytes) -> Pillow.Image:
    """A picture that a backend has given."""
    with Pillow.open(io.BytesIO(jpeg)) as image:
        return image.convert("RGB")
