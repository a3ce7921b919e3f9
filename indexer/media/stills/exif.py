"""The two things that are read from EXIF. Damage to it costs at most those, and never the picture."""

from contextlib import suppress
from datetime import datetime

from PIL import ExifTags, Image

SIDEWAYS = (5, 6, 7, 8)  # the orientations that swap width and height
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def orientation(image: Image.Image) -> int:
    """From 1 to 8. A PNG that has no EXIF ahead of its pixels is decoded to look behind them."""
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # outside the guard below, since damage to the pixels must be told
    with suppress(Exception):  # Pillow reports bad EXIF through many types
        if (value := image.getexif().get(ExifTags.Base.Orientation)) in TURNS:
            return int(value)
    return 1


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """The image upright, given the orientation in which it is stored."""
    return image.transpose(TURNS[orientation]) if orientation in TURNS else image


def date_taken(image: Image.Image) -> datetime | None:
    """When the photograph was taken, by the camera's clock."""
    with suppress(Exception):
        return date_in(image.getexif())
    return None


def date_in(exif: Image.Exif) -> datetime:
    """The capture date in that EXIF. Raises if it has none."""
    taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal) or exif[ExifTags.Base.DateTimeOriginal]
    return datetime.strptime(taken[:19], "%Y:%m:%d %H:%M:%S")
