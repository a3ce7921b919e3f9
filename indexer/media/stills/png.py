"""PNG whose metadata is too large for Pillow or damaged, which viewers ignore."""

import io
import os
from typing import IO

from PIL import PngImagePlugin
from PIL.PngImagePlugin import PngImageFile

START = b"\x89PNG\r\n\x1a\n"
PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT")

PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # Photoshop's XMP often passes the 1 MB of the first


def open_png(file: IO[bytes]) -> PngImageFile:
    """The image, if need be without its metadata."""
    try:
        return PngImageFile(file)
    except (SyntaxError, ValueError):
        return PngImageFile(_picture_alone(file))


def _picture_alone(file: IO[bytes]) -> IO[bytes]:
    kept = [START]
    file.seek(len(START))
    while len(header := file.read(8)) == 8:
        length = int.from_bytes(header[:4]) + 4  # with its checksum
        if header[4:] in PICTURE_CHUNKS:
            kept += [header, file.read(length)]
        else:
            file.seek(length, os.SEEK_CUR)
    return io.BytesIO(b"".join(kept))
