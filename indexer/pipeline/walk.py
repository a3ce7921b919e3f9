"""The files below a source."""

import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from indexer.store.collection import MANIFESTS, SETTINGS
from indexer.store.originals import Signature
from indexer.store.removals import upwards

# A name decides only how a file is weighed for progress, and whether it is worth a complaint when it is not media.
PHOTO_NAME = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|webp|avif|hei[cf]|hif|tiff?|gif|bmp|jp2|j2k|p[bgp]m|jxl|psd|qoi"
    r"|dng|cr[23w]|nef|nrw|arw|orf|raf|rw[2l]|pef|sr[2fw]|3fr|erf|kdc|mrw|iiq|x3f)$",
    re.I,
)
VIDEO_NAME = re.compile(
    r"\.(mp4|m[124]v|mpv|mov|qt|mkv|webm|avi|divx|f[l4]v|wmv|asf|wtv|dvr-ms|mpe?g|vob|vro|tod|m?2?ts|trp|3g[p2]|og[vm]"
    r"|[mgl]xf|dv|dav|rm|rmvb|nut|nsv|nuv|h26[345]|26[45]|avc|hevc|vvc|vc1|ivf|obu|y4m|mjpe?g)$",
    re.I,
)
SYSTEM_NAMES = frozenset(("__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found", "#recycle"))


@dataclass
class Listing:
    """What lies below a source. All paths are below it, and the empty path is the source itself."""

    files: dict[str, Signature] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    kept_out: set[str] = field(default_factory=set)  # files that the user has removed
    failures: dict[str, str] = field(default_factory=dict)  # with the cause

    def hidden_by(self, path: str) -> str | None:
        """The failure that kept `path` from being looked at, if any."""
        return next((above for above in upwards(path) if above in self.failures), None)


def looks_like_media(path: str) -> bool:
    """Whether a name promises a photograph or a video."""
    return bool(PHOTO_NAME.search(path) or VIDEO_NAME.search(path))


def walk(root: Path, keeps_out: Callable[[str], bool] = lambda _: False) -> Listing:
    """Reads no file. Hidden files and collections are passed over; links are followed, but into no folder twice.

    `keeps_out` is asked about each file's path on disk, and about the one that links lead to."""
    listing, seen = Listing(), set()
    plain: list[tuple[str, str]] = [(str(root), "")]  # where each really lies, and its path below the source
    linked: list[tuple[str, str]] = []  # visited last, so that a folder is known by its own name
    prefix = f"{str(root).rstrip('/')}/"

    def is_removed(location: str, path: str) -> bool:
        is_linked = bool(path) and prefix + path != location
        return keeps_out(location) or (is_linked and keeps_out(prefix + path))

    while plain or linked:
        location, path = (plain or linked).pop()
        try:
            facts = os.stat(location)  # noqa: PTH116
            if stat.S_ISREG(facts.st_mode) and is_removed(location, path):
                listing.kept_out.add(path or root.name)
            elif stat.S_ISREG(facts.st_mode):
                listing.files[path or root.name] = Signature.of(facts)
            elif stat.S_ISDIR(facts.st_mode) and (facts.st_dev, facts.st_ino) not in seen:
                seen.add((facts.st_dev, facts.st_ino))
                listing.folders.add(path)
                for entry in _entries(location):
                    below = f"{path}/{entry.name}" if path else entry.name
                    if entry.is_symlink():
                        linked.append((os.path.realpath(entry.path), below))
                    else:
                        plain.append((entry.path, below))
        except OSError as error:
            if not is_removed(location, path):
                listing.failures[path] = error.strerror or str(error)
    return listing


def _entries(folder: str) -> list[os.DirEntry]:
    """Those worth a look, with the first name last. A collection has none."""
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name, reverse=True)
    if {SETTINGS, MANIFESTS} <= {entry.name for entry in entries}:
        return []
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in SYSTEM_NAMES]
