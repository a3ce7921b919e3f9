"""JPEG as viewers read it, and the streams of JPEGs that cameras record as video."""

import io
import math
from collections.abc import Iterator
from itertools import islice
from typing import IO

from PIL.JpegImagePlugin import JpegImageFile

from indexer.media.locations import Location

START, END = b"\xff\xd8\xff", b"\xff\xd9"
JUNK = b"\x5a\xa5" * 32  # decodes to coefficients in any scan that still wants some
LONGEST_PADDING = 1 << 20  # bytes between two frames, where recorders put padding, headers or sound
SEARCHED_AT_ONCE = 1 << 16  # bytes
MANY = 8  # JPEGs in a row; no photograph carries that many previews, depth maps and gain maps


class Jpeg(JpegImageFile):
    """A JPEG that is read in spite of mistyped EXIF or a missing end marker, but not if it was cut short."""

    _has_ended = False

    def _read_dpi_from_exif(self) -> None:
        """Pillow would refuse the whole file over a mistyped resolution, which is of no use here."""

    def load_read(self, read_bytes: int) -> bytes:
        """More of the file for the decoder, and at last the end marker if only that is missing."""
        data = super().load_read(read_bytes)
        if data or self._has_ended or not self.fp:
            return data
        self._has_ended = True
        self.fp.seek(0)
        return END if _is_whole(self.fp.read().removesuffix(b"\xff")) else b""


def _is_whole(data: bytes) -> bool:
    """A decoder that has all its data takes no notice of what follows."""
    plain, followed = (JpegImageFile(io.BytesIO(data + tail + END)).tobytes() for tail in (b"", JUNK))
    return plain == followed


def is_motion_jpeg(path: Location) -> bool:
    """Whether the JPEG is the first frame of many, rather than a photograph with other images attached."""
    with path.open("rb") as file:
        frames = list(islice(_headers(file), MANY))
    if len(frames) < 2 or "mp" in frames[0].info:  # an MPO lists its attachments
        return False
    is_described = "xmp" in frames[0].info  # as is a phone's portrait, which carries its unblurred original
    return len(frames) == MANY or (frames[0].size == frames[1].size and not is_described)


def _headers(file: IO[bytes]) -> Iterator[Jpeg]:
    """The JPEGs that follow one another from the start."""
    while True:
        try:
            yield Jpeg(file)  # reads up to the pixels, and so past any thumbnail
        except (SyntaxError, ValueError):
            return
        except OSError as error:
            if error.errno:  # of the disk or the network; Pillow's own have no number
                raise
            return
        if not _move_to(file, END, math.inf) or not _move_to(file, START, LONGEST_PADDING):
            return


def _move_to(file: IO[bytes], marker: bytes, within: float) -> bool:
    """Go to the next `marker`, if it lies within so many bytes."""
    first, carried = file.tell(), b""
    while chunk := file.read(int(min(SEARCHED_AT_ONCE, first + within - file.tell()))):
        data = carried + chunk
        if (found := data.find(marker)) >= 0:
            file.seek(found - len(data), io.SEEK_CUR)
            return True
        carried = data[1 - len(marker) :]
    return False
