"""Camera raw files, through LibRaw: the camera's own JPEG if it has the full size, or else developed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import IO

import rawpy
from PIL import Image

from indexer.errors import Unreadable
from indexer.media.stills.deferred import Deferred
from indexer.media.stills.exif import SIDEWAYS, date_in, turned
from indexer.media.stills.jpeg import Jpeg

# How the formats begin that do not pass for a TIFF: ORF, RW2, MRW, RAF, X3F, IIQ and CRW
SIGNATURES = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM", b"FUJIFILM", b"FOVb", b"IIII", b"II\x1a\0\0\0HEAPCCDR")
FULL_PREVIEW = 0.9  # of the sensor's longer side; a camera's JPEG leaves out a margin
ORIENTATIONS = {1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # EXIF's for each of LibRaw's flips


def is_raw(head: bytes) -> bool:
    """Whether a file's first bytes alone show that it is camera raw."""
    return head.startswith(SIGNATURES) or head[4:12] == b"ftypcrx " or head[8:11] == b"CR\2"


class CameraRaw(Deferred):
    """A raw photograph as its camera or a viewer shows it."""

    format = "RAW"

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._is_halved = file, False
        with self._library() as raw:
            sizes = raw.sizes
            self._preview = _full_preview(raw)
        self._orientation = ORIENTATIONS.get(sizes.flip, 1)
        aspect = sizes.pixel_aspect  # LibRaw stretches the side on which the pixels are long
        developed = round(sizes.width * max(1, aspect)), round(sizes.height / min(1, aspect))
        width, height = self._preview.size if self._preview else developed
        if self._preview and (height > width) != (developed[1] > developed[0]) and height != width:
            self._orientation = 1  # the preview has been turned already
        super().__init__((height, width) if self._orientation in SIDEWAYS else (width, height))

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> None:
        """Decode no more than is needed for a picture of that size."""
        if size and self._preview:
            self._preview.draft(None, size[::-1] if self._orientation in SIDEWAYS else size)
        elif size:
            self._is_halved = 2 * max(size) <= max(self.size)  # which needs no demosaicing

    def decode(self) -> Image.Image:
        """The preview, or the developed picture."""
        if self._preview:
            return turned(self._preview, self._orientation)
        with self._library() as raw:
            return Image.fromarray(raw.postprocess(use_camera_wb=True, half_size=self._is_halved))

    def date_taken(self) -> datetime | None:
        """From EXIF where the file is laid out as a TIFF, since LibRaw tells it only after unpacking."""
        with suppress(Exception):
            self._file.seek(0)
            exif = Image.Exif()
            exif.load_from_fp(self._file)
            return date_in(exif)
        with suppress(Unreadable), self._library() as raw:
            taken = raw.other.timestamp
            return taken if taken.year > 1970 else None
        return None

    @contextmanager
    def _library(self) -> Iterator[rawpy.RawPy]:
        self._file.seek(0)
        try:
            with rawpy.imread(self._file) as raw:  # type: ignore[arg-type]
                yield raw
        except rawpy.LibRawError as error:
            raise Unreadable("a camera raw file that is damaged, or of a kind that LibRaw cannot develop") from error


def _full_preview(raw: rawpy.RawPy) -> Jpeg | None:
    with suppress(rawpy.LibRawNonFatalError, rawpy.LibRawIOError, rawpy.LibRawDataError, SyntaxError, OSError):
        thumbnail = raw.extract_thumb()
        if thumbnail.format == rawpy.ThumbFormat.JPEG:
            preview = Jpeg(io.BytesIO(bytes(thumbnail.data)))
            if max(preview.size) >= FULL_PREVIEW * max(raw.sizes.width, raw.sizes.height):
                return preview
    return None
