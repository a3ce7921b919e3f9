"""JPEG as viewers read it, and the streams of JPEGs that cameras record as video."""

import io
import mmap
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from PIL.JpegImagePlugin import JpegImageFile

from indexer.media.locations import Location

START, END = b"\xff\xd8\xff", b"\xff\xd9"
JUNK = b"\x5a\xa5" * 32  # decodes to coefficients in any scan that still wants some
LONGEST_PADDING = 1 << 20  # bytes between two frames, where recorders put padding, headers or sound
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
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        frames = list(islice(_headers(data), MANY))
    if len(frames) < 2 or "mp" in frames[0].info:  # an MPO lists its attachments
        return False
    is_described = "xmp" in frames[0].info  # as is a phone's portrait, which carries its unblurred original
    return len(frames) == MANY or (frames[0].size == frames[1].size and not is_described)


def _headers(data: mmap.mmap) -> Iterator[Jpeg]:
    """The JPEGs that follow one another from the start."""
    with suppress(SyntaxError, OSError, ValueError):
        while True:
            yield Jpeg(data)  # type: ignore[arg-type]  # reads up to the pixels, and so past any thumbnail
            end = data.find(END)
            following = data.find(START, end, end + LONGEST_PADDING) if end > 0 else -1
            if following < 0:
                return
            data.seek(following)
