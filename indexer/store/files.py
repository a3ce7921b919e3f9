"""Atomic writes, and reads that notice damage."""

import io
import json
import os
import threading
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

from indexer.errors import ResightError

_parsing = threading.Lock()  # NumPy parses headers with `ast`, which fails in Python 3.11.7 if two threads are in it


def write_atomic(path: Path, data: bytes | memoryview) -> None:
    """Readers see the whole file or none of it, also after a crash or a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Atomically, and without spaces."""
    write_atomic(path, json.dumps(value, separators=(",", ":")).encode())


def read_json(path: Path) -> Any:
    """Raises `ResightError` if the file is not JSON."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ResightError(f"{path} is damaged: restore it from a backup, or run `resight verify`") from error


def write_arrays(path: Path, arrays: dict[str, Any], compressed: bool = False) -> None:
    """As `.npz`, whose checksums show damage on reading."""
    import numpy as np

    buffer, method = io.BytesIO(), zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:  # NumPy's level takes three times as long
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write_atomic(path, buffer.getvalue())


def read_arrays(path: Path) -> dict[str, Any]:
    """The arrays that `write_arrays` stored, by name. Raises `ResightError` if they are missing or damaged."""
    import numpy as np

    try:
        with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
            members = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
        with _parsing:
            return {name: np.load(io.BytesIO(data)) for name, data in members.items()}
    except (FileNotFoundError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise ResightError(f"{path} is missing or damaged: run `resight verify`") from error
