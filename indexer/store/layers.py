"""The files of a checkpoint. Each is immutable, opens at once whatever its size, and notices damage where it is read.

A layer holds named parts, then a checksum for each of their pages, then a JSON directory, and last the directory's
length and checksum. Nothing here needs an array library, which `resight status` has no time to load.
"""

import json
import mmap
import struct
import zlib
from array import array
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from indexer.errors import ResightError

PAGE = 1 << 14  # bytes under one checksum
ALIGNMENT = 8  # of each part, which suits any array
READ_WHOLE = 1 << 20  # bytes; layers up to this size come and go often, so they are copied and checked, not mapped
TRAILER = struct.Struct("<QI")

_opened: WeakValueDictionary[tuple[Path, int, int], "Layer"] = WeakValueDictionary()


class DamagedLayer(ResightError):
    """A layer is not as it was written."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(f"{path} is damaged: run `resight verify`, which makes it again")


def layer_bytes(heading: dict[str, Any], parts: Mapping[str, bytes]) -> bytes:
    """The file for a heading, which is any JSON, and some parts."""
    body, spans = bytearray(), {}
    for name, part in parts.items():
        spans[name] = len(body), len(body) + len(part)
        body += part
        body += bytes(-len(body) % ALIGNMENT)
    checksums = array("I", (zlib.crc32(body[start : start + PAGE]) for start in range(0, len(body), PAGE)))
    directory = json.dumps({"size": len(body), "spans": spans, "heading": heading}).encode()
    return b"".join([body, checksums, directory, TRAILER.pack(len(directory), zlib.crc32(directory))])


class Layer:
    """Reads what `layer_bytes` made. Any number of threads may share it."""

    def __init__(self, data: bytes | mmap.mmap, path: Path | None = None) -> None:
        """Without a `path`, the layer is not saved yet."""
        self.data, self.path = memoryview(data), path
        end = len(data) - TRAILER.size
        length, checksum = TRAILER.unpack(data[end:]) if end > 0 else (0, 0)
        text = data[max(0, end - length) : end]
        if not length or zlib.crc32(text) != checksum:
            raise self._damage()
        directory = json.loads(text)
        self.size: int = directory["size"]  # of all the parts
        self.spans: dict[str, list[int]] = directory["spans"]
        self.heading: dict[str, Any] = directory["heading"]
        self._checksums = self.data[self.size : end - length].cast("I")
        self._is_checked = bytearray([path is None]) * len(self._checksums)

    @classmethod
    def open(cls, path: Path) -> "Layer":
        """While a layer is in use, opening it again gives the same object, so that no page is checked twice."""
        facts = path.stat()
        identity = path, facts.st_ino, facts.st_mtime_ns
        if layer := _opened.get(identity):
            return layer
        if facts.st_size <= READ_WHOLE:
            layer = cls(path.read_bytes(), path)
            layer.read(0, layer.size)
        else:
            with path.open("rb") as stream:
                layer = cls(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), path)
        return _opened.setdefault(identity, layer)

    def part(self, name: str) -> memoryview:
        """A whole part, without a copy."""
        return self.read(*self.spans[name])

    def read(self, start: int, end: int) -> memoryview:
        """Some bytes of the parts, without a copy. Raises `DamagedLayer` if they have changed."""
        page, after = start // PAGE, -(-end // PAGE)
        while (page := self._is_checked.find(0, page, after)) >= 0:
            if zlib.crc32(self.data[page * PAGE : min(self.size, (page + 1) * PAGE)]) != self._checksums[page]:
                raise self._damage()
            self._is_checked[page] = True
        return self.data[start:end]

    def _damage(self) -> DamagedLayer:
        """The file is deleted, so that whoever comes next reads the manifests instead."""
        if self.path:
            with suppress(OSError):
                self.path.unlink()
        return DamagedLayer(self.path)


def open_layers(folder: Path, checkpoint: str) -> tuple[Layer, ...]:
    """Those that a checkpoint names by commas, the oldest first. There are none if any is missing or damaged."""
    try:
        return tuple(Layer.open(folder / name) for name in checkpoint.split(",") if name)
    except (FileNotFoundError, DamagedLayer):
        return ()
