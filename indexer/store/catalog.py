"""The files of a collection: the sum of all writers' manifests."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from indexer.errors import NotFound
from indexer.ids import content_id
from indexer.media.content import Content
from indexer.store.files import read_json, write_json
from indexer.store.records import File, readable

Place = tuple[str, str]  # a source's id, and a path below it


class Source(NamedTuple):
    id: str
    name: str  # unique in the collection
    root: str  # absolute; a folder, or the one file
    is_file: bool

    def locate(self, path: str) -> Path:
        return Path(self.root) if self.is_file else Path(self.root, path)


def source_named(sources: Sequence[Source], name: str) -> Source:
    """By name or by root."""
    for source in sources:
        if name in (source.name, source.root):
            return source
    known = ", ".join(source.name for source in sources) or "none"
    raise NotFound(f"there is no source named {name!r}; the collection has: {known}")


class Catalog:
    """Manifests are named by a counter that is one more than any their writer had seen, so no clock has to be right."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[str, Source] = {}
        self.files: dict[Place, File] = {}
        self.excluded: set[Place] = set()  # removed by the user, and kept out
        self.contents: dict[tuple[str, float | None], Content] = {}  # all that were ever indexed, by id and fps
        self.arrivals = 0  # frames that were ever added
        self._read: list[str] = []
        self.refresh()

    def refresh(self) -> None:
        """Take in the manifests that have appeared."""
        names = sorted(name for name in os.listdir(self.folder) if not name.startswith("."))  # noqa: PTH208
        if names[: len(self._read)] != self._read:  # another writer's manifest sorts among those already read
            self.sources, self.files, self.excluded, self.contents, self.arrivals, self._read = {}, {}, set(), {}, 0, []
        for name in names[len(self._read) :]:
            self._apply(read_json(self.folder / name))
            self._read.append(name)

    @property
    def version(self) -> str:
        return content_id("".join(self._read).encode())

    def indexed(self) -> Iterator[tuple[File, Content]]:
        return ((file, file.content) for file in self.files.values() if file.content)

    def locate(self, file: File) -> Path:
        return self.sources[file.source].locate(file.path)

    def sources_at(self, roots: Sequence[Path]) -> list[Source]:
        """The sources with these roots. New ones are added, under ids on which writers that race each other agree."""
        known, new = {source.root for source in self.sources.values()}, {}
        for root in roots:
            if str(root) not in known:
                moved_away = content_id(os.fsencode(root)) in self.sources
                new[content_id(os.fsencode(root) + (self.version.encode() if moved_away else b""))] = root
        self.point(new)
        by_root = {source.root: source for source in self.sources.values()}
        return [by_root[str(root)] for root in roots]

    def point(self, roots: dict[str, Path]) -> None:
        """Set roots by source id."""
        sources = [
            {"id": id, "root": str(self.portable(root)), "is_file": root.is_file()} for id, root in roots.items()
        ]
        self._write({"sources": sources})

    def portable(self, root: Path) -> Path:
        """A root inside the collection is kept relative to it, and so moves with it."""
        return root.relative_to(self.folder.parent) if root.is_relative_to(self.folder.parent) else root

    def record(self, files: Iterable[File] = (), gone: Iterable[Place] = ()) -> None:
        self._write({"files": [asdict(file) for file in files], "gone": list(gone)})

    def exclude(self, places: Iterable[Place]) -> None:
        self._write({"excluded": list(places)})

    def drop(self, source: str) -> None:
        self._write({"dropped": [source]})

    def readmit(self, places: Iterable[Place]) -> None:
        self._write({"readmitted": list(places)})

    def _write(self, manifest: dict[str, list]) -> None:
        if any(manifest.values()):
            self.refresh()
            counter = int(self._read[-1].partition("-")[0]) + 1 if self._read else 1
            write_json(self.folder / f"{counter:010d}-{uuid.uuid4().hex[:12]}.json", manifest)
            self.refresh()

    def _apply(self, manifest: dict[str, Any]) -> None:
        names = {source.name for source in self.sources.values()} if "sources" in manifest else set()
        for source in manifest.get("sources", ()):
            known, root = self.sources.get(source["id"]), self.folder.parent / source["root"]
            names.add(name := known.name if known else _free_name(readable(root.name) or "root", names))
            self.sources[source["id"]] = Source(source["id"], name, str(root), source["is_file"])
        for fields in manifest.get("files", ()):
            content = fields["content"] and Content(**fields["content"])
            if content and (content.id, content.fps) not in self.contents:
                self.arrivals += len(content.times)
            if content:
                self.contents[content.id, content.fps] = content
            if (place := (fields["source"], fields["path"])) not in self.excluded and place[0] in self.sources:
                self.files[place] = File(**fields | {"content": content})
        for place in map(tuple, manifest.get("gone", []) + manifest.get("excluded", [])):
            self.files.pop(place, None)
        self.excluded.update(map(tuple, manifest.get("excluded", ())))
        self.excluded.difference_update(map(tuple, manifest.get("readmitted", ())))
        for dropped in manifest.get("dropped", ()):
            self.sources.pop(dropped, None)
            self.files = {place: file for place, file in self.files.items() if place[0] != dropped}
            self.excluded = {place for place in self.excluded if place[0] != dropped}


def _free_name(stem: str, taken: set[str]) -> str:
    return next(name for number in count(1) if (name := f"{stem}-{number}" if number > 1 else stem) not in taken)
