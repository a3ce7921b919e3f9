"""JPEG XL. Its Pillow plugin decodes a file on opening it, so the size is read here from the header (ISO/IEC 18181)."""

from datetime import datetime
from typing import IO

from PIL import Image
from pillow_jxl.JpegXLImagePlugin import JXLImageFile

from indexer.errors import Unreadable
from indexer.media.stills.boxes import boxes
from indexer.media.stills.deferred import Deferred
from indexer.media.stills.exif import SIDEWAYS, date_taken, turned

CODESTREAM, CONTAINER = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}  # of width to height
HEADER_BYTES = 32


class JpegXl(Deferred):
    """A JPEG XL image, or the first frame of an animation."""

    format = "JXL"

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        bits = _Bits(_header(file))
        width, height = bits.size()
        has_extras = not bits.take(1) and bits.take(1)
        self._orientation = bits.take(3) + 1 if has_extras else 1
        if has_extras and bits.take(1):
            bits.size()  # at which it would like to be displayed
        self.is_animated = bool(has_extras and not bits.take(1) and bits.take(1))  # no preview, but an animation
        super().__init__((height, width) if self._orientation in SIDEWAYS else (width, height))

    def decode(self) -> Image.Image:
        """libjxl turns the pixels upright itself, unless it gives back the JPEG that the file was made from."""
        image = self._opened()
        return turned(image, self._orientation) if image.jpeg else image

    def date_taken(self) -> datetime | None:
        """Its EXIF is often compressed, and then comes only with the pixels."""
        has_exif = self._is_boxed() and any(kind in (b"Exif", b"brob") for kind, _ in boxes(self._file))
        return date_taken(self._opened()) if has_exif else None

    def _is_boxed(self) -> bool:
        self._file.seek(0)
        return self._file.read(len(CONTAINER)) == CONTAINER

    def _opened(self) -> JXLImageFile:
        self._file.seek(0)
        try:
            return JXLImageFile(self._file)
        except RuntimeError as error:  # whose text is advice on debugging libjxl
            raise Unreadable("a JPEG XL file that is damaged or cut short") from error


def _header(file: IO[bytes]) -> bytes:
    """The first bytes of the codestream, after its signature."""
    file.seek(0)
    stream = file.read(HEADER_BYTES)
    if stream.startswith(CONTAINER):
        stream = b""
        for kind, end in boxes(file):
            if kind in (b"jxlc", b"jxlp") and len(stream) < HEADER_BYTES:
                file.read(4 if kind == b"jxlp" else 0)  # the number of the piece
                stream += file.read(max(0, min(HEADER_BYTES, end - file.tell())))
    if not stream.startswith(CODESTREAM):
        raise SyntaxError("the JPEG XL file holds no image")
    return stream[len(CODESTREAM) :]


class _Bits:
    """Reads fields of a few bits, the lowest first."""

    def __init__(self, data: bytes) -> None:
        self._left = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._left, value = divmod(self._left, 1 << count)
        return value

    def size(self) -> tuple[int, int]:
        is_small = self.take(1)

        def side() -> int:
            return 8 * (self.take(5) + 1) if is_small else self.take((9, 13, 18, 30)[self.take(2)]) + 1

        height = side()
        ratio = RATIOS.get(self.take(3))
        return height * ratio[0] // ratio[1] if ratio else side(), height
