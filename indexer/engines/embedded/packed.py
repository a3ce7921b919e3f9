"""Many arrays in one memory-mapped file, so that a segment takes one descriptor and opens at once.

The file is a run of loose values, then the arrays, then a JSON directory of those, and last the directory's offset.
"""

import hashlib
import json
import mmap
from pathlib import Path
from typing import BinaryIO

import numpy as np

from indexer.ids import ID_LENGTH

ALIGNMENT = 64  # a cache line


class Packer:
    """Writes such a file to a stream."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.size, self.digest = stream, 0, hashlib.sha256()

    def append(self, value: bytes | memoryview) -> tuple[int, int]:
        """Returns where the value starts and ends."""
        self._write(bytes(-self.size % ALIGNMENT))
        start = self.size
        self._write(value)
        return start, self.size

    def finish(self, arrays: dict[str, np.ndarray]) -> str:
        """Returns the file's content id."""
        directory = {
            name: (array.dtype.str, array.shape, self.append(array.reshape(-1).view(np.uint8).data)[0])
            for name, array in arrays.items()
        }
        self._write(self.append(json.dumps(directory).encode())[0].to_bytes(8, "little"))
        return self.digest.hexdigest()[:ID_LENGTH]

    def _write(self, data: bytes | memoryview) -> None:
        self.size += self.stream.write(data)
        self.digest.update(data)


def unpack(path: Path) -> tuple[mmap.mmap, dict[str, np.ndarray]]:
    """The mapped file, and the arrays in it by name."""
    with path.open("rb") as stream:
        mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    directory = json.loads(mapped[int.from_bytes(mapped[-8:], "little") : -8])
    return mapped, {name: np.ndarray(shape, dtype, mapped, start) for name, (dtype, shape, start) in directory.items()}
