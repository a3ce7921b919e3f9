"""TIFF, which holds scans of many pages and, behind a thumbnail, most cameras' raw data."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import TiffImageFile

from indexer.errors import Unreadable
from indexer.media.stills.raw import CameraRaw

STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
REDUCED, MASK = 1, 4  # bits of NewSubfileType: a smaller copy of another image, and its transparency
MOST_PAGES = 10_000  # that are counted


def open_tiff(file: IO[bytes]) -> Image.Image:
    """The main image: the raw photograph if it is one, or else the first page that is no thumbnail."""
    try:
        image = TiffImageFile(file)
    except (SyntaxError, OSError, ValueError):  # as for a sensor's data, and for Sony's thumbnail without a size
        with suppress(Unreadable):
            return CameraRaw(file)
        raise
    tags = image.tag_v2
    if Tag.DNGVersion in tags or (Tag.SubIFDs in tags and _is_minor(image)):
        return CameraRaw(file)
    if Tag.Make in tags and (Tag.SubIFDs in tags or _is_minor(image)):
        with suppress(Unreadable):
            return CameraRaw(file)
    if _is_minor(image):
        image.seek(next(_pages(image), 0))
    return image


def count_pages(image: TiffImageFile) -> int:
    """Without thumbnails, masks and the levels of a pyramid. It leaves the image at another page."""
    return sum(1 for _ in _pages(image))


def _pages(image: TiffImageFile) -> Iterator[int]:
    for number in range(MOST_PAGES):
        try:
            image.seek(number)
        except EOFError:
            return
        except Exception:  # a page that Pillow cannot read is a page all the same, but hides those after it
            yield number
            return
        if not _is_minor(image):
            yield number


def _is_minor(image: TiffImageFile) -> bool:
    return bool(image.tag_v2.get(Tag.NewSubfileType, 0) & (REDUCED | MASK))
