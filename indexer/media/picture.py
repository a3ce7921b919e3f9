"""Decoded pixels, and the one place that scales and encodes them."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from indexer.errors import TooLarge

MAX_PIXELS = 250_000_000  # admits the 200-megapixel photographs of phones, at about 1 GB decoded
NO_ALIASING = 1.2  # a picture may shrink by this factor without being averaged


@dataclass(frozen=True)
class Picture:
    """An image, perhaps reduced. `width` and `height` are the original's, as a viewer shows it."""

    pixels: np.ndarray  # (rows, columns, 3) uint8 RGB
    width: int
    height: int


def check_pixels(width: int, height: int) -> None:
    """Refuse a picture that is too large to decode."""
    if width * height > MAX_PIXELS:
        raise TooLarge(f"{width}×{height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels")


def fitted(width: int, height: int, longest: int | None) -> tuple[int, int]:
    """The size with the same aspect whose longer side is at most `longest`."""
    scale = min(1.0, longest / max(width, height)) if longest else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`pixels` at `size` (width, height), with little aliasing.

    OpenCV halves a picture many times faster than it averages by any other factor. So a side that shrinks is halved
    until it is near twice its aim, is brought to exactly that, and is halved once more.
    """
    import cv2  # not in a decoder's process, which it would make slow to start

    have, aim = np.array(pixels.shape[1::-1]), np.array(size)
    if (have == aim).all():
        return pixels
    doubled = np.where(have > NO_ALIASING * aim, 2 * aim, aim)
    while (is_far := have > NO_ALIASING * doubled).any():
        have = np.where(is_far, (have + 1) // 2, have)
        pixels = cv2.resize(pixels, have.tolist(), interpolation=cv2.INTER_LINEAR)
    pixels = cv2.resize(pixels, doubled.tolist(), interpolation=cv2.INTER_CUBIC)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def jpeg(pixels: np.ndarray, longest: int | None = None, quality: int = 88) -> bytes:
    """`pixels` as a JPEG file, reduced until the longer side is at most `longest`."""
    buffer = io.BytesIO()
    size = fitted(pixels.shape[1], pixels.shape[0], longest)
    Image.fromarray(resized(pixels, size)).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
