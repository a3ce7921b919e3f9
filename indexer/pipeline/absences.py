"""Tells files that were deleted from files on a disk that is not mounted. The two look alike, file by file."""

from collections.abc import Set
from typing import NamedTuple

from indexer.store.removals import upwards


class Doubt(NamedTuple):
    """Absent files that are kept until the user confirms that they were deleted."""

    folder: str  # below the source
    sign: str  # what makes their deletion doubtful
    paths: set[str]


def doubts(indexed: Set[str], present: Set[str], lost: Set[str], folders: Set[str], doubted: Set[str]) -> list[Doubt]:
    """Which of one source's `lost` files to keep.

    All are paths below the source: the files that were `indexed`, those of them that are `present`, and those that are
    `lost`, which leaves out files that moved. `folders` exist now. `doubted` files were kept by an earlier run, and
    stay so whatever has come to lie beside them since."""
    inhabited = {folder for path in present for folder in upwards(path)}
    emptied: dict[str, set[str]] = {}
    rest = set()
    for path in lost:
        empty = [folder for folder in upwards(path) if folder and folder in folders and folder not in inhabited]
        if empty:
            emptied.setdefault(empty[-1], set()).add(path)
        else:
            rest.add(path)
    found = [Doubt(folder, "none of its indexed files is there", paths) for folder, paths in sorted(emptied.items())]
    if 2 * len(rest - doubted) > len(indexed - doubted):
        found.append(Doubt("", "most of its indexed files are gone at once", rest))
    elif rest & doubted:
        found.append(Doubt("", "files are still missing from it", rest & doubted))
    return found
