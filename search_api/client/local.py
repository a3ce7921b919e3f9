"""A collection in a folder, worked on in this process by the code that the command and the server call."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import orjson

from indexer.errors import BadInput, disk_failure
from indexer.media.locations import Location
from indexer.media.picture import jpeg
from indexer.pipeline.metadata import describe, index_described
from indexer.pipeline.run import Options
from indexer.progress import Progress
from indexer.store.metadata import Entry
from indexer.store.sources import URL_SCHEME
from search_api.client import progress
from search_api.client.backend import PREVIEW, Asked, Image, Json, Shown, stated
from search_api.retrieval.examples import Example
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import Conditions, Feedback, Question
from search_api.service.core import Service
from search_api.values.originals import Original, from_bytes, from_file
from search_api.values.regions import Box, read_mask


def collection_folder(given: str | os.PathLike[str] | None) -> Path:
    """Absolute, so that the program may change its working folder afterwards."""
    text = os.fspath(given or os.environ.get("RESIGHT_COLLECTION") or "resight-data")
    if URL_SCHEME.match(text):
        raise BadInput("a collection is a folder: for a server call resight.connect, and give a bucket to `index`")
    return Path(text).expanduser().absolute()


class Local:
    """See `Backend`. The folder is opened when it is first needed, since `index` may yet have to make it."""

    def __init__(self, folder: Path, shows_progress: bool) -> None:
        self._folder, self._shows_progress = folder, shows_progress
        self._opened: Service | None = None

    def index(self, sources: Sequence[Location], entries: Sequence[Entry], options: Json) -> Json:
        with self._working() as shown:
            return asdict(index_described(self._folder, sources, Options(**options), entries, shown))

    def describe(self, entries: Sequence[Entry]) -> Json:
        with self._working() as shown:
            return asdict(describe(self._service.collection, entries, shown))

    def search(self, topics: Sequence[Asked], options: Json) -> list[list[Json]]:
        with self._working() as shown:
            questions = (self._question(topic, options) for topic in topics)
            pages = self._service.search_each(parse_mode(options["mode"]), questions, shown)
            return [[_as_sent(hit.as_json()) for hit in page] for page in pages]

    def find(self, topics: Sequence[Asked], options: Json) -> list[Json]:
        from search_api.appearances import finder
        from search_api.appearances.appearance import Sought

        with self._working() as shown:
            requests = [self._completed(topic, stated({"name": topic.name})) for topic in topics]
            sought = [Sought(own["name"], own["examples"], own["text"], _feedback(own)) for own in requests]
            conditions = _conditions(options["filter"])
            conditions.checked(self._service.table())
            found = finder.find(self._service, sought, conditions, options["min_confidence"], shown)
            return [_as_sent(appearance.as_json()) for appearance in found]

    def segment(self, image: Image, options: Json) -> tuple[Json, bytes]:
        from search_api.segmentation.methods import segment
        from search_api.segmentation.prompts import Click

        with self._working():
            original, clicks = self._original(image), [Click(**click) for click in options["clicks"]]
            result = segment(original, clicks, _box(options["box"]), options["method"], options["source"])
            return _as_sent(result.as_json()), jpeg(original.read(PREVIEW).pixels)

    def status(self) -> Json:
        with self._working():
            return _as_sent(self._service.status())

    def picture(self, frame: str, longest: int | None) -> bytes:
        with self._working():
            return jpeg(self._original(frame).read(longest).pixels)

    def thumbnail(self, frame: str) -> bytes:
        with self._working():
            self._service.media.indexed_frame(frame)
            return self._service.collection.thumbnail(frame).read_bytes()

    def close(self) -> None:
        self._opened = None

    @property
    def _service(self) -> Service:
        if self._opened is None:
            with self._working() as shown:
                self._opened = Service(self._folder, shown)
        return self._opened

    @contextmanager
    def _working(self) -> Iterator[Progress]:
        """A failing disk raises what it would through a server."""
        try:
            with progress.shown(self._shows_progress) as shown:
                yield shown
        except OSError as error:
            raise disk_failure(error) from error

    def _question(self, topic: Asked, options: Json) -> Question:
        asked = self._completed(topic, options, options["mode"])
        return Question(
            asked["examples"],
            asked["top"],
            asked.get("offset", 0),
            _conditions(asked["filter"]),
            asked["verified"],
            asked["group"],
            _feedback(asked),
            asked["text"],
            asked["min_confidence"],
        )

    def _completed(self, topic: Asked, options: Json, mode: str | None = None) -> Json:
        """The fields of a request, with what a stored topic supplies, and with the examples opened."""
        asked = options | stated({"examples": [example._asdict() for example in topic.examples], "text": topic.text})
        if topic.stored is not None:
            from search_api.workbench.asking import with_stored

            asked = with_stored(self._service, topic.stored, asked, mode)
        examples = [self._example(Shown(**example)) for example in asked.get("examples", [])]
        return {"text": ""} | asked | {"examples": examples}

    def _example(self, example: Shown) -> Example:
        mask = self._service.uploads.read(example.mask) if isinstance(example.mask, str) else example.mask
        return Example(self._original(example.image), _box(example.box), None if mask is None else read_mask(mask))

    def _original(self, image: Image) -> Original:
        if isinstance(image, str):
            return self._service.media.original(image)
        return from_bytes(image) if isinstance(image, bytes) else from_file(image)


def _box(numbers: list[float] | None) -> Box | None:
    return Box(*numbers) if numbers else None


def _feedback(asked: Json) -> Feedback:
    return Feedback(asked.get("relevant", ()), asked.get("not_relevant", ()))


def _conditions(filter: Json) -> Conditions:
    others = dict(filter)
    sources = others.pop("source", [])
    return Conditions([sources] if isinstance(sources, str) else sources, **others)


def _as_sent(value: Any) -> Json:
    """With the types that a server's answer has: lists for tuples, and Python's numbers for NumPy's."""
    return orjson.loads(orjson.dumps(value, list, orjson.OPT_SERIALIZE_NUMPY))
