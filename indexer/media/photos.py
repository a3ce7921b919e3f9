"""Still images, as a viewer shows them. The format is told from the bytes."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import IO

import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from indexer.errors import NotMedia, ResightError, Unreadable
from indexer.media.colour import in_srgb, opaque
from indexer.media.locations import Location
from indexer.media.picture import Picture, check_pixels, fitted
from indexer.media.stills import boxes, exif, jpeg, jxl, png, raw, tiff
from indexer.media.stills.deferred import Deferred

# What Pillow opens unaided. Listed, because some of its other formats start outside programs or claim video files.
FORMATS = ("WEBP", "AVIF", "HEIF", "GIF", "BMP", "JPEG2000", "PPM", "PSD", "QOI")

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # `check_pixels` holds the limit
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")  # of damaged EXIF


@contextmanager
def opened(source: Location | bytes) -> Iterator[Image.Image]:
    """The image with its header read. Any failure inside the block becomes `Unreadable`."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file, _open(file) as image:
            check_pixels(*image.size)
            yield image
    except UnidentifiedImageError as error:
        raise NotMedia("not an image in a known format") from error
    except ResightError:
        raise
    except Exception as error:  # Pillow's decoders report damage through many types
        raise Unreadable(getattr(error, "strerror", None) or str(error) or type(error).__name__) from error


def _open(file: IO[bytes]) -> Image.Image:
    head = file.read(16)
    if head[4:8] == b"ftyp" and head[8:12] in boxes.HEIF_BRANDS:
        boxes.check_heif_is_whole(file)
    file.seek(0)
    readers: list[tuple[bool, str, Callable[[IO[bytes]], Image.Image]]] = [
        (head.startswith(jpeg.START), "JPEG", jpeg.Jpeg),
        (head.startswith(png.START), "PNG", png.open_png),
        (head.startswith((jxl.CODESTREAM, jxl.CONTAINER)), "JPEG XL", jxl.JpegXl),
        (raw.is_raw(head), "camera raw", raw.CameraRaw),
        (head.startswith(tiff.STARTS), "TIFF", tiff.open_tiff),
    ]
    for matches, name, reader in readers:
        if matches:
            try:
                return reader(file)
            except SyntaxError as error:
                raise Unreadable(f"a {name} file that is damaged or not supported ({error})") from error
    try:
        return Image.open(file, formats=FORMATS)
    except ValueError as error:
        if "Exif" not in str(error):
            raise
        file.seek(0)  # libavif refuses a file over its EXIF, but passes over an item of an unknown type
        return Image.open(io.BytesIO(file.read().replace(b"Exif", b"skip", 1)), formats=["AVIF"])


def shown_size(image: Image.Image) -> tuple[int, int]:
    """Width and height once the EXIF orientation is applied."""
    return (image.height, image.width) if _orientation(image) in exif.SIDEWAYS else image.size


def upright(image: Image.Image) -> Image.Image:
    """The image decoded, with its EXIF orientation applied."""
    orientation = _orientation(image)
    image.load()
    return exif.turned(image, orientation)


def _orientation(image: Image.Image) -> int:
    is_upright = image.format == "TIFF" or isinstance(image, Deferred)  # their readers turn them
    return 1 if is_upright else exif.orientation(image)


def capture_date(image: Image.Image) -> datetime | None:
    """When the photograph was taken, by the camera's clock."""
    return image.date_taken() if isinstance(image, Deferred) else exif.date_taken(image)


def is_footage(path: Location, image: Image.Image) -> bool:
    """Whether the image is only the first frame of a file that FFmpeg reads as video."""
    if image.format == "JPEG":
        return jpeg.is_motion_jpeg(path)
    return image.format in ("GIF", "PNG") and getattr(image, "is_animated", False)


def left_out(image: Image.Image) -> str:
    """What else the file holds beside the image, if anything. It may leave the image at another page."""
    if isinstance(image, TiffImageFile):
        pages = tiff.count_pages(image)
        return f"it has {pages} pages, of which all but the first are left out" if pages > 1 else ""
    if image.format == "PSD" or not getattr(image, "is_animated", False):  # layers are all in the picture
        return ""
    if image.format == "HEIF":
        return f"it has {image.n_frames} images, of which all but the main one are left out"  # type: ignore
    return "it is an animation, of which all but the first frame is left out"


def read_photo(source: Location | bytes, longest: int | None = None) -> Picture:
    """The photograph upright and in sRGB, reduced until its longer side is at most `longest`."""
    with opened(source) as image:
        return picture(image, longest)


def picture(image: Image.Image, longest: int | None) -> Picture:
    """What `read_photo` gives, of an image that is already open."""
    width, height = shown_size(image)
    orientation, size = _orientation(image), fitted(*image.size, longest)
    image.draft(None, size)  # a JPEG decodes much faster at 1/2, 1/4 or 1/8
    image.load()
    reduced = opaque(image).resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    shown = exif.turned(in_srgb(reduced, image.info.get("icc_profile")), orientation)
    return Picture(np.asarray(shown), width, height)
