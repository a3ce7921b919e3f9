"""The boxes that HEIC, AVIF and JPEG XL files are made of (ISO/IEC 14496-12)."""

import os
from collections.abc import Iterator
from typing import IO

from indexer.errors import Unreadable

HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1", b"avif", b"avis")


def boxes(file: IO[bytes], start: int = 0, end: int | None = None) -> Iterator[tuple[bytes, int]]:
    """Each box's type, and where it claims to end. The file is then at the start of the box's content."""
    end = file.seek(0, os.SEEK_END) if end is None else end
    while start + 8 <= end:
        file.seek(start)
        size, kind = _number(file, 4), file.read(4)
        if size == 1:
            size = _number(file, 8)
        start = start + size if size >= 8 else end
        yield kind, start


def check_heif_is_whole(file: IO[bytes]) -> None:
    """Refuse a HEIC or AVIF that was cut short. libheif would leave the missing tiles blank without a word."""
    size = file.seek(0, os.SEEK_END)
    needed = 0
    for kind, end in boxes(file):
        if kind == b"meta":
            inside = boxes(file, file.tell() + 4, min(end, size))
            needed = max([end, *(_end_of_items(file, min(stop, size)) for name, stop in inside if name == b"iloc")])
            break
    if needed > size:
        raise Unreadable(f"the image file is truncated: it has {size:,} of at least {needed:,} bytes")


def _end_of_items(file: IO[bytes], end: int) -> int:
    """The last byte of the file that an item location box points to."""
    version = _number(file, 4) >> 24
    offset_size, length_size = divmod(_number(file, 1), 16)
    base_size, index_size = divmod(_number(file, 1), 16)
    id_size = 4 if version == 2 else 2
    last = 0
    items = _number(file, id_size)
    while items and length_size and file.tell() < end:
        items -= 1
        file.read(id_size)
        method = _number(file, 2) % 16 if version else 0
        is_in_this_file = _number(file, 2) == 0 and method == 0
        base = _number(file, base_size)
        for _ in range(_number(file, 2)):
            file.read(index_size if version else 0)
            reach = base + _number(file, offset_size) + _number(file, length_size)
            last = max(last, reach if is_in_this_file else 0)
    return last


def _number(file: IO[bytes], size: int) -> int:
    return int.from_bytes(file.read(size))
