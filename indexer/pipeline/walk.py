"""The files below a source."""

import os
import re
import stat
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from pathlib import Path

from indexer.media.locations import BucketPath, Location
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
DOTS = frozenset((".", ".."))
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


def walk(root: Location, keeps_out: Callable[[str], bool] = lambda _: False) -> Listing:
    """Reads no file. Hidden files and collections are passed over. `keeps_out` is asked about each file's location."""
    return _walk_bucket(root, keeps_out) if isinstance(root, BucketPath) else _walk_disk(root, keeps_out)


def _walk_disk(root: Path, keeps_out: Callable[[str], bool]) -> Listing:
    """Links are followed, but into no folder twice. `keeps_out` is also asked about where they lead."""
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
    return [entry for entry in entries if not _is_hidden(entry.name)]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_NAMES


def _walk_bucket(root: BucketPath, keeps_out: Callable[[str], bool]) -> Listing:
    """A listing that breaks off counts for nothing, since the keys that it did not reach would look deleted."""
    from indexer.media.s3.requests import objects

    listing = Listing()
    try:
        if root.is_file():
            if keeps_out(str(root)):
                return Listing(kept_out={root.name})
            return Listing(files={root.name: Signature.of(root.stat())})
        found = {key.removeprefix(root.prefix): version for key, version in objects(root.bucket, root.prefix)}
    except OSError as error:
        return listing if keeps_out(str(root)) else Listing(failures={"": error.strerror or str(error)})
    listing.folders = {folder for path in found for folder in upwards(path.rpartition("/")[0])}
    collections = {folder for folder in listing.folders if _is_collection(folder, found, listing.folders)}
    for path, version in found.items():
        names = path.split("/")
        is_marker = not names[-1] or (path in listing.folders and not version.st_size)  # stands for a folder
        is_hidden = any(_is_hidden(name) for name in names if name not in DOTS)
        if is_marker or is_hidden or not collections.isdisjoint(upwards(path)):
            continue
        if keeps_out(f"{root}/{path}"):
            listing.kept_out.add(path)
        elif not DOTS.isdisjoint(names):
            listing.failures[path] = "a part of its key is . or .., which servers and disks take for another place"
        else:
            listing.files[path] = Signature.of(version)
    return listing


def _is_collection(folder: str, files: Container[str], folders: Container[str]) -> bool:
    prefix = f"{folder}/" if folder else ""
    return prefix + SETTINGS in files and prefix + MANIFESTS in folders
