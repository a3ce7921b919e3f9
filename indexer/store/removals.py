"""What the user has removed, and so must stay out of the collection."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Place = tuple[str, str]  # a source's id, and a path below it; the empty path is the whole source


def lies_in(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or below it. Both are absolute, or both are below the same source."""
    return not folder or path == folder or path.startswith(folder.rstrip("/") + "/")


def upwards(path: str) -> Iterator[str]:
    """`path`, then each folder above it, and last the empty path."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


@dataclass
class Removals:
    """Kept by place, so that they follow a source that is repointed."""

    files: set[Place] = field(default_factory=set)
    folders: set[Place] = field(default_factory=set)  # these keep out new files too
    exceptions: set[Place] = field(default_factory=set)  # let in again, although a folder above is removed

    def apply(self, manifest: dict[str, Any]) -> None:
        """Take in what one manifest says."""
        self.files.update(map(tuple, manifest.get("excluded", ())))
        for source, folder in manifest.get("closed", ()):
            self.folders.add((source, folder))
            self.exceptions -= {place for place in self.exceptions if place[0] == source and lies_in(place[1], folder)}
        readmitted = set(map(tuple, manifest.get("readmitted", ())))
        self.files -= readmitted
        self.folders -= readmitted
        self.exceptions.update(map(tuple, manifest.get("excepted", ())))
        for source in manifest.get("dropped", ()):
            for places in (self.files, self.folders, self.exceptions):
                places -= {place for place in places if place[0] == source}
