"""What manifests add up to, and how each one changes that."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from indexer.media.content import Content
from indexer.store.field_counts import FieldCounts
from indexer.store.layers import Layer
from indexer.store.manifests import Manifest, Position
from indexer.store.records import Departure, File, readable
from indexer.store.removals import Place, Removals
from indexer.store.sources import Source, restored_root, stored_root
from indexer.store.stacks import Codec, Stack

ABOUT_FILES = {"files", "described", "gone", "missing", "back"}  # a manifest's other keys change what is kept out
EXCLUDING = {"excluded", "closed", "readmitted", "excepted", "dropped"}
ALL = "all"  # the one key of the stack of removals


def _content_row(content: Content) -> list:
    return [getattr(content, name) for name in Content.__match_args__]


def _file_row(file: File) -> list:
    content = file.content and _content_row(file.content)
    return [file.size, file.modified, content, file.problem, file.stamp, file.metadata, file.added]


def _file_at(place: Place, row: list) -> File:
    size, modified, content, *rest = row
    return File(*place, size, modified, content and Content(*content), *rest)


def _place_set(listed: list) -> set[Place]:
    return set(map(tuple, listed))


FILES = Codec(_file_row, _file_at)
READINGS = Codec(lambda own: list(map(_content_row, own)), lambda _, rows: [Content(*row) for row in rows])
PLACES = Codec(sorted, lambda _, listed: _place_set(listed))
DEPARTURES = Codec(decode=lambda _, rows: {content: Departure(*row) for content, row in rows.items()})
REMOVALS = Codec(
    lambda own: [sorted(own.files), sorted(own.folders), sorted(own.exceptions)],
    lambda _, lists: Removals(*map(_place_set, lists)),
)


class State:
    """It starts from the layers of a checkpoint, or without any from nothing. Only `apply` changes it."""

    def __init__(self, top: Path, layers: Sequence[Layer] = ()) -> None:
        """`top` is the collection's folder."""
        self.top, self.layers = top, tuple(layers)
        self.files: Stack[Place, File] = Stack(layers, "files", FILES)
        self.readings: Stack[str, list[Content]] = Stack(layers, "readings", READINGS)  # one for each fps and reader
        self.places: Stack[str, set[Place]] = Stack(layers, "places", PLACES)  # where each content has ever been
        self.departed: Stack[Place, dict[str, Departure]] = Stack(layers, "departed", DEPARTURES)  # by content id
        self.missing: Stack[Place, bool] = Stack(layers, "missing")  # kept although not there, as on an unmounted disk
        self.troubles: Stack[Place, str] = Stack(layers, "troubles")  # why a file is not indexed, or not wholly
        self.fields = FieldCounts(layers)
        self._removals: Stack[str, Removals] = Stack(layers, "removals", REMOVALS)

        saved = layers[-1].heading["state"] if layers else {}
        self.position = Position(*saved.get("position", ()))
        self.rules_version: str = saved.get("rules_version", "")  # the last that changed sources or removals
        self.arrivals: int = saved.get("arrivals", 0)  # frames that were ever added
        self.counts: dict[str, Counter] = defaultdict(Counter)  # by source: photo, video, shots, frames and removed
        self.counts |= {id: Counter(own) for id, own in saved.get("counts", {}).items()}
        self.sources = {
            id: Source(id, name, str(restored_root(top, root)), is_file)
            for id, name, root, is_file in saved.get("sources", ())
        }
        self.dropped_roots = {str(restored_root(top, root)) for root in saved.get("dropped_roots", ())}

    def heading(self) -> dict[str, Any]:
        """All that is in none of the `stacks`, as JSON for a layer."""
        return {
            "position": self.position,
            "rules_version": self.rules_version,
            "arrivals": self.arrivals,
            "counts": {id: +own for id, own in self.counts.items() if own.total()},
            "sources": [source._replace(root=stored_root(self.top, source.root)) for source in self.sources.values()],
            "dropped_roots": sorted(stored_root(self.top, root) for root in self.dropped_roots),
        }

    @property
    def stacks(self) -> list[Stack]:
        """All that grows with the number of files."""
        own = self.files, self.readings, self.places, self.departed, self.missing, self.troubles, self._removals
        return [*own, *self.fields.stacks]

    @property
    def frame_count(self) -> int:
        """How many frames can be found."""
        return sum(counts["frames"] for counts in self.counts.values())

    @cached_property
    def removals(self) -> Removals:
        """What the user has removed."""
        return self._removals.get(ALL) or Removals()

    def copies(self, content: str) -> list[File]:
        """The files that have the content with this id."""
        files = map(self.files.get, sorted(self.places.get(content, ())))
        return [file for file in files if file and file.content_id == content]

    def reading(self, content: str, fps: float | None) -> Content | None:
        """The latest readers' whole record of the content with this id, if it was ever indexed at this rate."""
        readings = [reading for reading in self.readings.get(content, ()) if reading.fps == fps]
        return max(readings, key=lambda reading: reading.reader, default=None)

    def apply(self, manifest: Manifest) -> None:
        """Take in the next manifest."""
        entries, written = manifest.entries, manifest.written
        self._add_sources(entries.get("sources", ()))
        for fields in entries.get("files", ()):
            self._add_file(File.from_fields(fields), written)
        for source, path, metadata in entries.get("described", ()):
            if file := self.files.get((source, path)):
                self._replace(file.place, file, replace(file, metadata=metadata))
        for place in map(tuple, entries.get("gone", ())):
            self._succeed(place, self.files.get(place), None, written)
        for place in map(tuple, entries.get("missing", ())):
            self.missing.put(place, place in self.files or None)
        for place in map(tuple, entries.get("back", ())):
            self.missing.put(place, None)
        if entries.keys() & EXCLUDING:
            self._remove(entries, written)
        self.position = self.position.after(manifest.name)
        if entries.keys() - ABOUT_FILES:
            self.rules_version = self.position.version

    def _add_sources(self, listed: Sequence[dict[str, Any]]) -> None:
        names = {source.name for source in self.sources.values()} if listed else set()
        for fields in listed:
            known, root = self.sources.get(fields["id"]), restored_root(self.top, fields["root"])
            name = known.name if known else _free_name(readable(root.name) or "root", names)
            names.add(name)
            self.sources[fields["id"]] = Source(fields["id"], name, str(root), fields["is_file"])
            self.dropped_roots.discard(str(root))

    def _add_file(self, file: File, written: float) -> None:
        if file.content and not file.problem:  # with a problem, the record may lack frames
            self._add_reading(file.content)
        is_excluded = self.counts[file.source]["removed"] and file.place in self.removals.files
        if is_excluded or file.source not in self.sources:
            return
        old = self.files.get(file.place)
        if old and old.content_id == file.content_id:
            file = replace(file, metadata=old.metadata, added=old.added)
        elif file.content:
            file = file if file.added else replace(file, added=written)
            assert file.content
            places = self.places.get(file.content.id, set())
            places.add(file.place)
            self.places[file.content.id] = places
        self._succeed(file.place, old, self._as_last_read(file), written)

    def _add_reading(self, content: Content) -> None:
        """Copies share their stored frames. So once one copy is read again, the new record holds for all of them."""
        known = self.readings.get(content.id, [])
        if all(reading.fps != content.fps for reading in known):
            self.arrivals += len(content.times)
        others = [reading for reading in known if (reading.fps, reading.reader) != (content.fps, content.reader)]
        self.readings[content.id] = [*others, content]
        if content.is_current and not all(reading.is_current for reading in known):
            for file in self.copies(content.id):
                if (newer := self._as_last_read(file)) is not file:
                    self._replace(file.place, file, newer)

    def _as_last_read(self, file: File) -> File:
        """With a record by today's readers in place of an earlier one, at the same rate if there is such a one."""
        if not file.content or file.content.is_current:
            return file
        current = [reading for reading in self.readings.get(file.content.id, ()) if reading.is_current]
        alike = [reading for reading in current if reading.fps == file.content.fps]
        return replace(file, content=(alike or current)[-1], problem="") if current else file

    def _remove(self, entries: dict[str, Any], written: float) -> None:
        removed = list(map(tuple, entries.get("excluded", ())))
        for id in entries.get("dropped", ()):
            if source := self.sources.pop(id, None):
                self.dropped_roots.add(source.root)
            removed += [place for place, _ in (*self.files.below(id), *self.departed.below(id))]
        for place in removed:
            self._succeed(place, self.files.get(place), None, written)
            self.departed.put(place, None)  # nothing of a removed file is kept for its return
        self.removals.apply(entries)
        self._removals[ALL] = self.removals
        excluded = Counter(source for source, _ in self.removals.files)
        for id in {*self.counts, *excluded}:
            self.counts[id]["removed"] = excluded[id]

    def _succeed(self, place: Place, old: File | None, new: File | None, written: float) -> None:
        """What was seen at a place, if anything, follows the `old` file there."""
        if old:
            self.missing.put(place, None)
        if old and old.content and old.content.id != (new and new.content_id):
            departure = Departure(written, old.added, old.metadata)
            self.departed[place] = self.departed.get(place, {}) | {old.content.id: departure}
        self._replace(place, old, new)

    def _replace(self, place: Place, old: File | None, new: File | None) -> None:
        """Every change to `files` comes through here, which keeps the counts true."""
        self.files.put(place, new)
        for file, change in ((old, -1), (new, 1)):
            if file and file.content:
                counts = self.counts[file.source]
                counts[file.content.kind] += change
                counts["shots"] += change * len(file.content.cuts)
                counts["frames"] += change * len(file.content.times)
                self.fields.count(file.metadata, change)
        if _trouble(old) != _trouble(new):
            self.troubles.put(place, _trouble(new))


def _trouble(file: File | None) -> str | None:
    if not file:
        return None
    return file.problem or (file.content and file.content.damage) or None


def _free_name(stem: str, taken: set[str]) -> str:
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
