"""The files that record each change to a collection. Nothing can make them again, so each is stored twice.

A manifest starts out loose, as a file of its own. Later it is moved into a pack with many others, and means the same.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from indexer.errors import ResightError
from indexer.ids import content_id
from indexer.store.files import read_json, write_atomic, write_json

SPARES = "spare-manifests"
LOOSE, PACK = ".json", ".pack"
CHECKSUM_LENGTH = 12  # hex digits, at the end of a file's name
FULL_PACK = 8 << 20  # bytes, from which a pack is not joined with others any more
RETIRED = ".retired-"  # starts the name of a list of spares that a pack has replaced
# A backup may list a loose manifest and reach it only once it is packed. It then still gets the spare.
RETIRED_SECONDS = 86_400


class DamagedManifest(ResightError):
    """A manifest or a pack cannot be understood."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged: run `resight verify`")
        self.path = path


class Manifest(NamedTuple):
    """One change."""

    name: str
    written: float  # seconds since 1970
    entries: dict[str, Any]
    path: Path  # of the file that holds it


class Position(NamedTuple):
    """How far the manifests have been applied."""

    last: str = ""
    version: str = ""  # a hash of the names of all of them
    loose: Sequence[str] = ()  # those that were loose when the folder was last listed

    def after(self, name: str) -> "Position":
        """With one more manifest."""
        return Position(name, content_id((self.version + name).encode()), self.loose)

    def leads_into(self, names: Sequence[str]) -> bool:
        """Whether a folder with these files holds what was applied, and otherwise only later, loose manifests.

        It does not if another writer's manifest has come to sort among those applied, or if one of them is lost."""
        if not self.last:
            return True
        loose = {name for name in loose_among(names) if name <= self.last}
        packed_to = max((_counter(name) for name in names if name.endswith(PACK)), default=0)
        are_packed = all(_counter(name) <= packed_to for name in {*self.loose, self.last} - loose)
        return are_packed and loose.issubset(self.loose) and packed_to <= _counter(self.last)


def names_in(folder: Path) -> list[str]:
    """The loose manifests and the packs in a folder, in order."""
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208


def loose_among(names: Iterable[str]) -> list[str]:
    """Those of a folder's files that are no packs."""
    return [name for name in names if not name.endswith(PACK)]


def read(folder: Path, names: Sequence[str], after: str = "") -> Iterator[Manifest]:
    """The manifests in these files, each once and in the order in which they apply.

    With `after`, only the loose ones that follow the manifest of that name."""
    waiting: dict[str, tuple[Path, bytes, float]] = {}
    packs = [] if after else [name for name in names if name.endswith(PACK)]
    for name in [*(name for name in loose_among(names) if name > after), *packs]:  # a pack's time overrules
        path = folder / name
        members = _members(path, path.read_bytes())
        waiting |= {member: (path, text, written) for member, (written, text) in members.items()}
    for name in sorted(waiting):
        path, text, written = waiting.pop(name)
        try:
            yield Manifest(name, written, json.loads(text), path)
        except ValueError as error:
            raise DamagedManifest(path) from error


def write(folder: Path, after: str, manifest: dict[str, Any]) -> None:
    """Add a manifest whose counter is one more than that of the one named `after`, so that no clock has to be right."""
    _write_twice(folder, _counter(after) + 1, json.dumps(manifest, separators=(",", ":")).encode(), LOOSE)


def pack(folder: Path, loose: Sequence[str]) -> None:
    """Move these manifests into a pack. The caller holds the collection's lock.

    Packs of a like size are moved into it too. So there are few, and a manifest is copied only a few times."""
    members: dict[str, tuple[float, bytes]] = {}
    replaced, size = [], 0
    packs = [name for name in reversed(names_in(folder)) if name.endswith(PACK)]
    for name in (*loose, *packs):
        if name.endswith(PACK) and (folder / name).stat().st_size >= min(2 * size, FULL_PACK):
            break
        with suppress(DamagedManifest, FileNotFoundError):  # which is left to `verify`
            data = _soundest(folder, name)
            members |= _members(folder / name, data)
            replaced.append(name)
            size += len(data)
    if not replaced:
        return
    lines = [b'["%s",\t%.3f,\t%s]\n' % (name.encode(), *members[name]) for name in sorted(members)]
    packed = _write_twice(folder, _counter(max(members)), b"".join(lines), PACK)
    write_json(folder.with_name(SPARES) / f"{RETIRED}{packed}", replaced)
    for name in set(replaced) - {packed}:
        (folder / name).unlink(missing_ok=True)
    _drop_retired_spares(folder)


def mend(folder: Path) -> list[str]:
    """Make the two copies of each file agree, and name those that their spares restored.

    The caller holds the collection's lock."""
    spares = folder.with_name(SPARES)
    spares.mkdir(exist_ok=True)
    folder.mkdir(exist_ok=True)
    present, restored, held = names_in(folder), [], set[str]()
    for name in (*present, *sorted(set(names_in(spares)) - set(present), key=_widest_first)):
        try:
            data = _soundest(folder, name)
            members = _members(folder / name, data).keys() if name.endswith(PACK) else {name}
        except DamagedManifest:
            continue
        if name not in present and members <= held:  # it was packed, not lost
            continue
        held |= members
        if _read(folder / name) != data:
            write_atomic(folder / name, data)
            restored.append(name)
        if _read(spares / name) != data:
            write_atomic(spares / name, data)
    return sorted(restored)


def set_aside(path: Path) -> None:
    """Hide a manifest or a pack of which no sound copy is left, and its spare."""
    for copy in (path, path.parent.with_name(SPARES) / path.name):
        with suppress(FileNotFoundError):
            copy.replace(copy.with_name(f".damaged-{copy.name}"))


def _write_twice(folder: Path, counter: int, data: bytes, suffix: str) -> str:
    name = f"{counter:010d}-{_checksum(data)}{suffix}"
    write_atomic(folder / name, data)
    write_atomic(folder.with_name(SPARES) / name, data)
    return name


def _members(path: Path, data: bytes) -> dict[str, tuple[float, bytes]]:
    """The manifests in a file's bytes by name, each with its time and its JSON."""
    if path.suffix != PACK:
        return {path.name: (round(path.stat().st_mtime, 3), data.replace(b"\n", b" "))}
    if not _is_vouched_for(path.name, data):
        raise DamagedManifest(path)
    lines = (line.split(b",\t", 2) for line in data.split(b"]\n")[:-1])
    return {name.strip(b'["').decode(): (float(written), text) for name, written, text in lines}


def _drop_retired_spares(folder: Path) -> None:
    spares = folder.with_name(SPARES)
    for listed in spares.glob(f"{RETIRED}*"):
        if time.time() - listed.stat().st_mtime > RETIRED_SECONDS:
            with suppress(ResightError):
                for name in read_json(listed):
                    if not (folder / name).exists():
                        (spares / name).unlink(missing_ok=True)
            listed.unlink()


def _counter(name: str) -> int:
    """That of a manifest, or of the last one in a pack."""
    counter = name.partition("-")[0]
    return int(counter) if counter.isdecimal() else 0


def _widest_first(name: str) -> tuple[bool, int]:
    return not name.endswith(PACK), -_counter(name)


def _checksum(data: bytes) -> str:
    return content_id(data)[:CHECKSUM_LENGTH]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _is_vouched_for(name: str, data: bytes) -> bool:
    return Path(name).stem.endswith(f"-{_checksum(data)}")


def _soundest(folder: Path, name: str) -> bytes:
    """The copy that the name's checksum vouches for, or else one that is at least well-formed."""
    copies = _read(folder / name), _read(folder.with_name(SPARES) / name)
    for data in copies:
        if _is_vouched_for(name, data):
            return data
    for data in copies:
        with suppress(ValueError):
            json.loads(data)
            return data
    raise DamagedManifest(folder / name)
