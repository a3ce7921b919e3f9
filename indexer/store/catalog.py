"""The files of a collection: the sum of all writers' manifests."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from indexer.errors import NotFound, ResightError
from indexer.ids import content_id
from indexer.media.content import Content
from indexer.media.locations import Location
from indexer.store import manifests
from indexer.store.files import read_json
from indexer.store.records import Departure, File, OwnFields, composed, readable
from indexer.store.removals import Place, Removals, upwards
from indexer.store.sources import Source, restored_root, stored_root

LIBRARY = "library"  # the one source that lies inside the collection


class DamagedManifest(ResightError):
    """A manifest cannot be understood."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged: run `resight verify`")
        self.path = path


def source_named(sources: Sequence[Source], name: str) -> Source:
    """The source with this name or root. Where none is spelled exactly so, accents may be composed either way."""
    for spell in (str, composed):
        for source in sources:
            if spell(name) in (spell(source.name), spell(source.root)):
                return source
    known = ", ".join(source.name for source in sources) or "none"
    raise NotFound(f"there is no source named {name!r}; the collection has: {known}")


class Catalog:
    """What the manifests add up to. Each change is written as one more manifest. Not for several threads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._clear()
        self.refresh()

    def _clear(self) -> None:
        self.sources: dict[str, Source] = {}
        self.files: dict[Place, File] = {}
        self.removals = Removals()
        self.dropped_roots: set[str] = set()  # of the sources that the user removed
        self.missing: set[Place] = set()  # files that are kept although they are not there, as on an unmounted disk
        self.contents: dict[tuple[str, float | None], Content] = {}  # all that were ever indexed, by id and fps
        self.superseded: list[Content] = []  # records that a later reading of the same bytes has overwritten
        self.departed: dict[Place, dict[str, Departure]] = defaultdict(dict)  # by the content's id
        self._places: dict[str, set[Place]] = defaultdict(set)
        self.arrivals = 0  # frames that were ever added
        self._read: list[str] = []
        self._rules: dict[str, bool] | None = None

    def refresh(self) -> None:
        """Take in the manifests that have appeared."""
        names = manifests.names_in(self.folder)
        if names[: len(self._read)] != self._read:  # another writer's manifest sorts among those already read
            self._clear()
        new = names[len(self._read) :]
        for name in new:
            try:
                self._apply(round((self.folder / name).stat().st_mtime, 3), read_json(self.folder / name))
            except (ResightError, AttributeError, KeyError, TypeError, ValueError) as error:
                raise DamagedManifest(self.folder / name) from error
            self._read.append(name)
        if new:
            self._share_readings()

    @property
    def version(self) -> str:
        """An id that changes with every manifest."""
        return content_id("".join(self._read).encode())

    @property
    def excluded(self) -> set[Place]:
        """The files that the user removed."""
        return self.removals.files

    def indexed(self) -> Iterator[tuple[File, Content]]:
        """The files that can be found, each with its content."""
        return ((file, file.content) for file in self.files.values() if file.content)

    def files_of(self, source: str) -> dict[str, File]:
        """The files of the source with this id, by path."""
        return {file.path: file for file in self.files.values() if file.source == source}

    def places_of(self, content: str) -> list[Place]:
        """Where a content is, or has ever been."""
        return sorted(self._places.get(content, ()))

    def copies(self, content: str) -> list[File]:
        """The files that have the content with this id."""
        files = map(self.files.get, self.places_of(content))
        return [file for file in files if file and file.content_id == content]

    def locate(self, file: File) -> Location:
        """Where a file lies on disk."""
        return self.sources[file.source].locate(file.path)

    def location(self, place: Place) -> str:
        """Where a place lies on disk."""
        return self.sources[place[0]].location(place[1])

    def keeps_out(self, location: str) -> bool:
        """Whether the user removed this path on disk, through whichever source. The nearest rule above it decides."""
        if self._rules is None:
            self._rules = {str(self.folder.with_name(LIBRARY)): False}  # a removed folder may hold the collection
            self._rules |= {self.location(place): False for place in self._known(self.removals.exceptions)}
            self._rules |= {self.location(place): True for place in self._known(self.excluded | self.removals.folders)}
        return next((self._rules[above] for above in upwards(location) if above in self._rules), False)

    def sources_at(self, roots: Sequence[Location]) -> list[Source]:
        """The sources with these roots. New ones are added, under ids on which writers that race each other agree."""
        known, new = {source.root for source in self.sources.values()}, {}
        for root in roots:
            if str(root) not in known:
                moved_away = content_id(os.fsencode(str(root))) in self.sources
                new[content_id(os.fsencode(str(root)) + (self.version.encode() if moved_away else b""))] = root
        self.point(new)
        by_root = {source.root: source for source in self.sources.values()}
        return [by_root[str(root)] for root in roots]

    def point(self, roots: dict[str, Location]) -> None:
        """Set roots by source id."""
        self._write(
            sources=[
                {"id": id, "root": stored_root(self.folder.parent, root), "is_file": root.is_file()}
                for id, root in roots.items()
            ]
        )

    def record(self, files: Iterable[File] = (), gone: Iterable[Place] = ()) -> None:
        """Note files as they are now, and those that have left their sources.

        A file whose bytes have not changed keeps its own metadata and the time when it was added."""
        now = round(time.time(), 3)
        dated = (replace(file, added=now) if file.content and not file.added else file for file in files)
        self._write(files=[asdict(file) for file in dated], gone=list(gone))

    def describe(self, metadata: Mapping[Place, OwnFields]) -> None:
        """Replace the own metadata of files, each as a whole. Places that hold no file are passed over."""
        self._write(described=[[*place, fields] for place, fields in metadata.items()])

    def note_absences(self, gone: Iterable[Place], missing: Iterable[Place], back: Iterable[Place]) -> None:
        """Note which files have left, which are kept although they are not there, and which of those have returned."""
        self._write(gone=sorted(gone), missing=sorted(missing), back=sorted(back))

    def exclude(self, files: Iterable[Place], folders: Iterable[Place] = (), sources: Iterable[str] = ()) -> None:
        """Take out files and keep them out, keep new files out of `folders`, and forget `sources`."""
        self._write(excluded=sorted(files), closed=sorted(folders), dropped=sorted(sources))

    def readmit(self, places: Iterable[Place], exceptions: Iterable[Place] = ()) -> None:
        """Lift the removal of files and folders, and let in `exceptions` from folders that stay removed."""
        self._write(readmitted=sorted(places), excepted=sorted(exceptions))

    def _known(self, places: Iterable[Place]) -> Iterator[Place]:
        return (place for place in places if place[0] in self.sources)

    def _write(self, **entries: list) -> None:
        if manifest := {key: listed for key, listed in entries.items() if listed}:
            self.refresh()
            manifests.write(self.folder, self._read[-1] if self._read else None, manifest)
            self.refresh()

    def _apply(self, written: float, manifest: dict[str, Any]) -> None:
        if manifest.keys() - {"files", "described", "gone", "missing", "back"}:
            self._rules = None
        self._add_sources(manifest.get("sources", ()))
        for fields in manifest.get("files", ()):
            content = fields["content"] and Content(**fields["content"])
            self._add_file(File(**fields | {"content": content}), written)
        for source_id, path, fields in manifest.get("described", ()):
            if file := self.files.get((source_id, path)):
                self.files[file.place] = replace(file, metadata=fields)
        for place in map(tuple, manifest.get("gone", ())):
            self._take_out(place, written)
        self.missing.update(place for place in map(tuple, manifest.get("missing", ())) if place in self.files)
        self.missing.difference_update(map(tuple, manifest.get("back", ())))
        removed = list(map(tuple, manifest.get("excluded", ())))
        for id in manifest.get("dropped", ()):
            if source := self.sources.pop(id, None):
                self.dropped_roots.add(source.root)
            removed += [place for place in (*self.files, *self.departed) if place[0] == id]
        for place in removed:
            self._take_out(place, written)
            self.departed.pop(place, None)  # nothing of a removed file is kept for its return
        self.removals.apply(manifest)

    def _add_sources(self, listed: Sequence[dict[str, Any]]) -> None:
        names = {source.name for source in self.sources.values()} if listed else set()
        for fields in listed:
            known, root = self.sources.get(fields["id"]), restored_root(self.folder.parent, fields["root"])
            name = known.name if known else _free_name(readable(root.name) or "root", names)
            names.add(name)
            self.sources[fields["id"]] = Source(fields["id"], name, str(root), fields["is_file"])
            self.dropped_roots.discard(str(root))

    def _add_file(self, file: File, written: float) -> None:
        if file.content and not file.problem:  # with a problem, the record may lack frames
            known = self.contents.get((file.content.id, file.content.fps))
            if not known:
                self.arrivals += len(file.content.times)
            elif known.reader < file.content.reader:
                self.superseded.append(known)
            if not known or known.reader <= file.content.reader:
                self.contents[file.content.id, file.content.fps] = file.content
        if file.place not in self.excluded and file.source in self.sources:
            old = self.files.get(file.place)
            if old and old.content_id == file.content_id:
                file = replace(file, metadata=old.metadata, added=old.added)
            elif file.content and not file.added:
                file = replace(file, added=written)
            self._take_out(file.place, written, successor=file)
            self.files[file.place] = file
            if file.content:
                self._places[file.content.id].add(file.place)

    def _take_out(self, place: Place, written: float, successor: File | None = None) -> None:
        self.missing.discard(place)
        old = self.files.pop(place, None)
        stays = successor.content.id if successor and successor.content else None
        if old and old.content and old.content.id != stays:
            self.departed[place][old.content.id] = Departure(written, old.added, old.metadata)

    def _share_readings(self) -> None:
        """Copies share their stored frames. So once one copy is read again, the new record holds for all of them."""
        outdated = [(file, content) for file, content in self.indexed() if not content.is_current]
        current = {content.id: content for content in self.contents.values() if content.is_current} if outdated else {}
        for file, content in outdated:
            if content.id in current:
                newer = self.contents.get((content.id, content.fps))
                newer = newer if newer and newer.is_current else current[content.id]
                self.files[file.place] = replace(file, content=newer, problem="")


def _free_name(stem: str, taken: set[str]) -> str:
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
