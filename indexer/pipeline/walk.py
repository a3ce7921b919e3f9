"""The files below a source."""

import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from indexer.store.collection import SETTINGS

# A name decides only how a file is weighed for progress, and whether it is worth a complaint when it is not media.
PHOTO_NAME = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|png|webp|avif|hei[cf]|hif|tiff?|gif|bmp|jp2|p[bgp]m|jxl|dng|cr[23]|nef|arw|orf|raf|rw2)$",
    re.I,
)
VIDEO_NAME = re.compile(
    r"\.(mp4|m[24]v|mov|qt|mkv|webm|avi|flv|wmv|asf|mpe?g|vob|m?2?ts|3g[p2]|ogv|mxf|dv|rm|h26[45]|hevc|y4m)$", re.I
)
SYSTEM_NAMES = frozenset(("__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found", "#recycle"))


@dataclass
class Listing:
    files: dict[str, tuple[int, int]] = field(default_factory=dict)  # path below the source: size, modification time
    failures: dict[str, str] = field(default_factory=dict)  # path below the source ("" for itself): cause

    def hidden_by(self, path: str) -> str | None:
        """The failure that kept `path` from being looked at, if any."""
        parts = path.split("/")
        above = ("/".join(parts[:depth]) for depth in range(len(parts) + 1))
        return next((place for place in above if place in self.failures), None)


def looks_like_media(path: str) -> bool:
    return bool(PHOTO_NAME.search(path) or VIDEO_NAME.search(path))


def walk(root: Path) -> Listing:
    """Reads no file. Hidden files and collections are passed over; links are followed, but into no folder twice."""
    listing, seen = Listing(), set()
    plain: list[tuple[str, str]] = [(str(root), "")]
    linked: list[tuple[str, str]] = []  # visited last, so that a folder is known by its own name
    while plain or linked:
        location, path = (plain or linked).pop()
        try:
            facts = os.stat(location)  # noqa: PTH116
            if stat.S_ISREG(facts.st_mode):
                listing.files[path or root.name] = (facts.st_size, facts.st_mtime_ns)
            elif stat.S_ISDIR(facts.st_mode) and (facts.st_dev, facts.st_ino) not in seen:
                seen.add((facts.st_dev, facts.st_ino))
                with os.scandir(location) as scan:
                    entries = sorted(scan, key=lambda entry: entry.name, reverse=True)
                if not {SETTINGS, "manifests"} <= {entry.name for entry in entries}:
                    for entry in entries:
                        if not entry.name.startswith(".") and entry.name.lower() not in SYSTEM_NAMES:
                            below = f"{path}/{entry.name}" if path else entry.name
                            (linked if entry.is_symlink() else plain).append((entry.path, below))
        except OSError as error:
            listing.failures[path] = error.strerror or str(error)
    return listing
