"""A collection and its verbs, which are the same for a folder and for a server."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

from resight.questions import Box, Examples, FilePath, Filters, Group, Mask, Metadata, Picture, Points, Topics
from resight.results import Appearance, Appearances, Batch, Cutout, Hit, Hits, Report

if TYPE_CHECKING:
    from PIL import Image

    from search_api.client.backend import Backend, Json


def open(folder: FilePath | None = None, *, progress: bool = False) -> Collection:
    """The collection in a folder, which `index` makes if it is new.

    The default is that of the command: the folder that RESIGHT_COLLECTION names, or else `resight-data`.
    With `progress`, long work shows a bar.
    """
    from search_api.client.local import Local, collection_folder

    chosen = collection_folder(folder)
    return Collection(Local(chosen, progress), str(chosen))


def connect(url: str, token: str | None = None, *, progress: bool = False, timeout: float = 300) -> Collection:
    """The collection of a running `resight serve`. A wrong address or token is refused at once.

    `timeout` is the seconds to wait for one answer, or for a busy server. It does not bound indexing or finding.
    """
    from search_api.client.connection import Connection
    from search_api.client.remote import Remote

    backend = Remote(Connection(url, token, timeout), progress)
    backend.check()
    return Collection(backend, url)


class Collection:
    """What `open` and `connect` give. Threads may share it, and it sees new files as soon as anyone has indexed them.

    Every failure is a `ResightError`, of the same class for a folder and for a server.
    """

    def __init__(self, backend: Backend, name: str) -> None:
        self._backend, self._name = backend, name

    def index(
        self,
        *sources: FilePath | Sequence[FilePath],
        metadata: Metadata | None = None,
        fps: float | None = None,
        preset: str | None = None,
        engine: str | None = None,
        confirm_deletions: bool = False,
    ) -> Report:
        """Bring folders, files and `s3://bucket/prefix` sources up to date, and return when they are searchable.

        A file that cannot be read raises nothing: it is in the report's `problems`. `metadata` is as in `describe`,
        and the other options are those of `resight index`.

        Through a server, the files are uploaded into its source `library`, and a bucket must be one that it knows.
        """
        from resight import _asking
        from search_api.client import arguments

        options = arguments.options(fps=fps, preset=preset, engine=engine, confirm_deletions=confirm_deletions)
        return Report.from_json(self._backend.index(_asking.sources(sources), arguments.entries(metadata), options))

    def describe(self, metadata: Metadata, *, source: str = "") -> Report:
        """Change the own fields of indexed files, without reading the files again.

        `metadata` is `{path: {field: value}}`, or a data frame or a table's file with a column `path`. A path is below
        its source, which `source` can name. Fields that are not given stay, and None takes one away.
        """
        from search_api.client import arguments

        return Report.from_json(self._backend.describe(arguments.entries(metadata, source)))

    def search(
        self,
        image: Examples | None = None,
        *,
        box: Box | None = None,
        mask: Mask | None = None,
        text: str = "",
        topic: str | None = None,
        where: Mapping[str, Any] | None = None,
        top: int = 20,
        offset: int = 0,
        min_confidence: float = 0.0,
        verified: bool = False,
        group: Group = "appearance",
        mode: str = "hybrid",
        relevant: Sequence[Hit | str] = (),
        not_relevant: Sequence[Hit | str] = (),
        **filters: Unpack[Filters],
    ) -> Hits:
        """The best `top` hits for an image, for words, or for both.

        `image`, `box` and `mask` are as in `Example`. For several examples, give a list of pictures or of `Example`s.
        `topic` names a topic that is stored in the collection, which supplies what the call leaves out.

        `where` filters on own metadata: `{"channel": "One", "genre": ["news", "sport"], "year": {"gte": 2020}}`.
        `filters` are `source`, `path_prefix`, `kind`, `since`, `until`, `added_since` and `added_until`.
        `verified` keeps only hits that geometry confirms, and `group` says what one hit stands for.
        `relevant` and `not_relevant` are hits, or ids of frames, for the search to learn from.
        """
        from resight import _asking
        from search_api.client import arguments

        options = arguments.options(
            top=top, offset=offset, min_confidence=min_confidence, verified=verified, group=group, mode=mode
        )
        options |= _asking.judged(relevant, not_relevant) | {"filter": arguments.filters(where, filters)}
        (page,) = self._backend.search([_asking.one(image, box, mask, text, topic)], options)
        return self._hits(page, options["offset"])

    def search_many(
        self,
        topics: Topics,
        *,
        where: Mapping[str, Any] | None = None,
        top: int = 20,
        min_confidence: float = 0.0,
        verified: bool = False,
        group: Group = "appearance",
        mode: str = "hybrid",
        **filters: Unpack[Filters],
    ) -> Batch:
        """The hits of many searches, by their names. The options are those of `search`.

        `topics` is `{name: examples or Topic}`, the path of a topics file, or a list of the names of stored topics.
        """
        from resight import _asking
        from search_api.client import arguments

        options = arguments.options(top=top, min_confidence=min_confidence, verified=verified, group=group, mode=mode)
        asked = _asking.many(topics)
        pages = self._backend.search(asked, options | {"filter": arguments.filters(where, filters)})
        return Batch({own.name or str(own.stored): self._hits(page) for own, page in zip(asked, pages, strict=True)})

    def find(
        self,
        image: Examples | None = None,
        *,
        box: Box | None = None,
        mask: Mask | None = None,
        name: str = "",
        topic: str | None = None,
        topics: Topics | None = None,
        where: Mapping[str, Any] | None = None,
        min_confidence: float = 0.5,
        **filters: Unpack[Filters],
    ) -> Appearances:
        """Every appearance of an object, with its times and its moving box. It reads the originals, which takes time.

        The object is given as in `search`, and called `name` in the results. `topics`, as in `search_many`, finds
        many objects in one pass.
        """
        from resight import _asking
        from search_api.client import arguments

        options = arguments.options(min_confidence=min_confidence) | {"filter": arguments.filters(where, filters)}
        found = self._backend.find(_asking.sought(image, box, mask, name, topic, topics), options)
        return Appearances(map(Appearance.from_json, found), self._backend)

    def segment(
        self,
        image: Picture,
        *,
        on: Points = (),
        off: Points = (),
        box: Box | None = None,
        method: str = "auto",
        candidates: str = "hierarchy",
    ) -> Cutout:
        """Cut an object out, by clicks `on` it and `off` it as (x, y), by a box, or by both.

        A hit brings its own box, unless there are clicks on the object. `method` and `candidates` are the command's
        `--method` and `--source`.
        """
        from resight import _asking

        shown, prompt = _asking.prompt(image, on, off, box)
        return Cutout.from_json(*self._backend.segment(shown, prompt | {"method": method, "source": candidates}))

    def picture(self, frame: Hit | Appearance | str, longest: int | None = None) -> Image.Image:
        """The frame of a hit or an appearance, or the one with that id, with at most `longest` pixels on a side."""
        from resight import _asking
        from search_api.client import arguments, images

        size = arguments.options(longest=longest)["longest"]
        return images.decoded(self._backend.picture(_asking.frame_id(frame), size))

    def status(self) -> dict[str, Any]:
        """The sources, how much of them is indexed, and the skipped files, as `resight status --json` gives them."""
        return self._backend.status()

    def close(self) -> None:
        """Let go of the index or the connection now, as the end of a `with` block does. It is never required."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<resight.Collection {self._name}>"

    def _hits(self, page: Sequence[Json], offset: int = 0) -> Hits:
        return Hits((Hit.from_json(hit, rank) for rank, hit in enumerate(page, offset + 1)), self._backend)
