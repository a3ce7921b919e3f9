"""The files that record each change to a collection. Nothing can make them again, so each is stored twice."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from indexer.ids import content_id
from indexer.store.files import write_atomic

SPARES = "spare-manifests"
CHECKSUM_LENGTH = 12  # hex digits, at the end of a manifest's name


def names_in(folder: Path) -> list[str]:
    """The manifests in a folder, in the order in which they apply."""
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208


def write(folder: Path, after: str | None, manifest: dict[str, Any]) -> None:
    """Add a manifest whose counter is one more than that of the one named `after`, so that no clock has to be right."""
    data = json.dumps(manifest, separators=(",", ":")).encode()
    counter = int(after.partition("-")[0]) + 1 if after else 1
    name = f"{counter:010d}-{_checksum(data)}.json"
    write_atomic(folder / name, data)
    write_atomic(folder.with_name(SPARES) / name, data)


def mend(folder: Path) -> list[str]:
    """Make the two copies of each manifest agree. Returns the names of the manifests that their spares restored."""
    spares = folder.with_name(SPARES)
    spares.mkdir(exist_ok=True)
    folder.mkdir(exist_ok=True)
    restored = []
    for name in sorted({*names_in(folder), *names_in(spares)}):
        own, spare = _read(folder / name), _read(spares / name)
        if own == spare:
            continue
        if _soundness(name, spare) > _soundness(name, own):
            write_atomic(folder / name, spare)
            restored.append(name)
        elif _soundness(name, own):
            write_atomic(spares / name, own)
    return restored


def set_aside(path: Path) -> None:
    """Hide a manifest of which no sound copy is left, and its spare."""
    for copy in (path, path.parent.with_name(SPARES) / path.name):
        with suppress(FileNotFoundError):
            copy.replace(copy.with_name(f".damaged-{copy.name}"))


def _checksum(data: bytes) -> str:
    return content_id(data)[:CHECKSUM_LENGTH]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _soundness(name: str, data: bytes) -> int:
    """2 for bytes that the name's checksum vouches for, 1 for other well-formed ones, and 0 for the rest."""
    if name.endswith(f"-{_checksum(data)}.json"):
        return 2
    try:
        json.loads(data)
    except ValueError:
        return 0
    return 1
