"""The files of a collection: the sum of all writers' manifests."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from indexer.errors import NotFound
from indexer.ids import content_id
from indexer.media.content import Content
from indexer.media.locations import Location
from indexer.store import manifests
from indexer.store.layers import DamagedLayer, Layer, open_layers
from indexer.store.manifests import DamagedManifest
from indexer.store.records import Departure, File, OwnFields, composed
from indexer.store.removals import Place, Removals, upwards
from indexer.store.sources import Source, stored_root
from indexer.store.state import State

LIBRARY = "library"  # the one source that lies inside the collection
CHECKPOINT = "checkpoint"  # the folder of its layers


def source_named(sources: Sequence[Source], name: str) -> Source:
    """The source with this name or root. Where none is spelled exactly so, accents may be composed either way."""
    for spell in (str, composed):
        for source in sources:
            if spell(name) in (spell(source.name), spell(source.root)):
                return source
    known = ", ".join(source.name for source in sources) or "none"
    raise NotFound(f"there is no source named {name!r}; the collection has: {known}")


class Catalog:
    """What the manifests add up to. Each change is written as one more manifest. Not for several threads.

    It starts from the published checkpoint, and reads only the manifests since. So opening it, and asking about one
    file, cost about the same in any collection, while going through all `files` reads each of them."""

    def __init__(self, folder: Path, checkpoint: Callable[[], str], replay: bool = False) -> None:
        """`checkpoint` names the one that is published. With `replay`, that of this moment is not trusted."""
        self.folder, self._checkpoint = folder, checkpoint
        self._distrusted = checkpoint() if replay else ""
        self._rules: tuple[str, dict[str, bool]] | None = None  # with the version that they were made for
        self.state = State(folder.parent)
        self.refresh()

    def refresh(self) -> None:
        """Take in the manifests that have appeared."""
        while True:
            checkpoint, names = self._checkpoint(), manifests.names_in(self.folder)
            state = self._start(checkpoint, names)
            is_replay = not state.position.last
            if is_replay and self._has_moved_on(checkpoint, names):
                continue
            try:
                self._catch_up(state, names)
                return
            except DamagedLayer:
                self._distrusted = checkpoint
            except FileNotFoundError:
                if not self._has_moved_on(checkpoint, names):
                    raise

    @property
    def version(self) -> str:
        """An id that changes with every manifest."""
        return self.state.position.version

    @property
    def sources(self) -> Mapping[str, Source]:
        """By id."""
        return self.state.sources

    @property
    def dropped_roots(self) -> set[str]:
        """Those of the sources that the user removed."""
        return self.state.dropped_roots

    @property
    def files(self) -> Mapping[Place, File]:
        """Each as it was last seen, whether it can be found or not."""
        return self.state.files

    @property
    def departed(self) -> Mapping[Place, Mapping[str, Departure]]:
        """The contents that have left each place, by their ids."""
        return self.state.departed

    @property
    def removals(self) -> Removals:
        """What the user has removed."""
        return self.state.removals

    @property
    def excluded(self) -> set[Place]:
        """The files that the user removed."""
        return self.removals.files

    @property
    def arrivals(self) -> int:
        """How many frames were ever added."""
        return self.state.arrivals

    @property
    def frame_count(self) -> int:
        """How many frames can be found."""
        return self.state.frame_count

    def counts(self, source: str) -> Counter:
        """A source's numbers of `photo`, `video`, `shots`, `frames` and `removed`."""
        return self.state.counts.get(source, Counter())

    def indexed(self) -> Iterator[tuple[File, Content]]:
        """The files that can be found, each with its content."""
        return ((file, file.content) for file in self.files.values() if file.content)

    def files_of(self, source: str) -> dict[str, File]:
        """The files of the source with this id, by path."""
        return {file.path: file for _, file in self.state.files.below(source)}

    def missing_from(self, source: str) -> set[str]:
        """The paths of a source's files that are kept although they are not there, as on an unmounted disk."""
        return {path for (_, path), _ in self.state.missing.below(source)}

    def places_of(self, content: str) -> list[Place]:
        """Where a content is, or has ever been."""
        return sorted(self.state.places.get(content, ()))

    def copies(self, content: str) -> list[File]:
        """The files that have the content with this id."""
        return self.state.copies(content)

    def reading(self, content: str, fps: float | None) -> Content | None:
        """The whole record of a content, if it was ever indexed at this rate. Other threads may ask for this."""
        return self.state.reading(content, fps)

    def locate(self, file: File) -> Location:
        """Where a file lies on disk."""
        return self.sources[file.source].locate(file.path)

    def location(self, place: Place) -> str:
        """Where a place lies on disk."""
        return self.sources[place[0]].location(place[1])

    def keeps_out(self, location: str) -> bool:
        """Whether the user removed this path on disk, through whichever source. The nearest rule above it decides."""
        if not self._rules or self._rules[0] != self.state.rules_version:
            rules = {str(self.folder.with_name(LIBRARY)): False}  # a removed folder may hold the collection
            rules |= {self.location(place): False for place in self._known(self.removals.exceptions)}
            rules |= {self.location(place): True for place in self._known(self.excluded | self.removals.folders)}
            self._rules = self.state.rules_version, rules
        rules = self._rules[1]
        return next((rules[above] for above in upwards(location) if above in rules), False)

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
        self._write(files=[file.as_fields() for file in dated], gone=list(gone))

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
            with FileLock(self.folder.with_name(".manifests.lock")):  # so that manifests come in their order
                self.refresh()
                manifests.write(self.folder, self.state.position.last, manifest)
            self.refresh()

    def _start(self, checkpoint: str, names: Sequence[str]) -> State:
        """The latest state from which the manifests with these names lead on."""
        top = self.folder.parent
        layers: tuple[Layer, ...] = () if checkpoint == self._distrusted else open_layers(top / CHECKPOINT, checkpoint)
        if layers == self.state.layers and self.state.position.leads_into(names):
            return self.state
        if layers and (saved := State(top, layers)).position.leads_into(names):
            return saved
        return self.state if not self.state.layers and self.state.position.leads_into(names) else State(top)

    def _has_moved_on(self, checkpoint: str, names: Sequence[str]) -> bool:
        """Whether a writer has published or packed since these were looked up, so that they may not belong together."""
        now = manifests.names_in(self.folder)
        packs, packs_now = (set(own) - set(manifests.loose_among(own)) for own in (names, now))
        return self._checkpoint() != checkpoint or packs != packs_now or not set(names) <= set(now)

    def _catch_up(self, state: State, names: Sequence[str]) -> None:
        is_whole = False
        try:
            for manifest in manifests.read(self.folder, names, after=state.position.last):
                try:
                    state.apply(manifest)
                except (AttributeError, KeyError, TypeError, ValueError) as error:
                    raise DamagedManifest(manifest.path) from error
            state.position, is_whole = state.position._replace(loose=manifests.loose_among(names)), True
        finally:
            self.state = state if is_whole else State(self.folder.parent)  # half a manifest must not stay applied
