"""Decoded pixels, and the one place that scales and encodes them."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from indexer.errors import TooLarge

MAX_PIXELS = 250_000_000  # admits the 200-megapixel photographs of phones, at about 1 GB decoded
HALVED_FROM = 2.4  # times its aim, from which a side is halved first. What is left then still passes the filter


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
    """`pixels` at `size` (width, height), without aliasing.

    OpenCV halves a picture many times faster than Pillow resamples it, so the better filter takes only the last step.
    """
    import cv2  # not in a decoder's process, which it would make slow to start

    have, aim = np.array(pixels.shape[1::-1]), np.array(size)
    if (have == aim).all():
        return pixels
    while (is_far := have > HALVED_FROM * aim).any():
        have = np.where(is_far, (have + 1) // 2, have)
        pixels = cv2.resize(pixels, have.tolist(), interpolation=cv2.INTER_LINEAR)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def jpeg(pixels: np.ndarray, longest: int | None = None, quality: int = 88) -> bytes:
    """`pixels` as a JPEG file, reduced until the longer side is at most `longest`."""
    buffer = io.BytesIO()
    size = fitted(pixels.shape[1], pixels.shape[0], longest)
    Image.fromarray(resized(pixels, size)).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
