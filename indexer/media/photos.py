"""Still images, through Pillow. The format is told from the bytes, and a file of several pages gives its first."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from indexer.errors import NotMedia, ResightError, Unreadable
from indexer.media.picture import Picture, check_pixels, fitted

# Listed, because some of Pillow's other formats start outside programs or claim video files.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # `check_pixels` holds the limit


@contextmanager
def opened(source: Path | bytes) -> Iterator[Image.Image]:
    """The image with its header read. Any failure inside the block becomes `Unreadable`."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
            check_pixels(*image.size)
            yield image
    except UnidentifiedImageError as error:
        raise NotMedia("not an image in a known format") from error
    except ResightError:
        raise
    except Exception as error:  # Pillow's decoders report damage through many types
        raise Unreadable(getattr(error, "strerror", None) or str(error) or type(error).__name__) from error


def shown_size(image: Image.Image) -> tuple[int, int]:
    """Width and height once the EXIF orientation is applied."""
    # Pillow already reports a TIFF's size as shown. And `getexif` decodes a PNG that has no EXIF ahead of its pixels.
    sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS
    return (image.height, image.width) if sideways else image.size


def capture_date(image: Image.Image) -> datetime | None:
    """When the photograph was taken, by the camera's clock."""
    with suppress(ValueError, TypeError, KeyError):
        taken = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(taken[:19], "%Y:%m:%d %H:%M:%S")
    return None


def read_photo(source: Path | bytes, longest: int | None = None) -> Picture:
    """The photograph upright and in RGB, reduced until its longer side is at most `longest`."""
    with opened(source) as image:
        width, height = shown_size(image)
        image.draft(None, fitted(*image.size, longest))  # a JPEG decodes much faster at 1/2, 1/4 or 1/8
        ImageOps.exif_transpose(image, in_place=True)
        reduced = _rgb(image).resize(fitted(width, height, longest), Image.Resampling.BICUBIC, reducing_gap=3)
        return Picture(np.asarray(reduced), width, height)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # deep grey: `convert` would clip it at 255, and cameras fill 10 to 16 bits
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0).clip(0)
        image = Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        return Image.alpha_composite(Image.new("RGBA", image.size, _backdrop(image)), image).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def _backdrop(image: Image.Image) -> str:
    """White, as viewers show it, unless that would hide the picture: a white logo on nothing is common."""
    histogram = image.convert("L").histogram(image.getchannel("A").point(lambda alpha: 255 * (alpha > 127)))
    return "black" if sum(histogram[224:]) > 0.95 * sum(histogram) else "white"
