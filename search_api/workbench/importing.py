"""Topics from the table that `resight run` reads, with the images that it names."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import PurePosixPath
from unicodedata import normalize

from pydantic import ValidationError

from indexer.errors import BadInput, NotFound, TooLarge
from indexer.ids import FRAME_ID
from search_api.evaluation import topics as table
from search_api.evaluation.tables import as_text
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.service.core import Service
from search_api.values.originals import Original, from_bytes
from search_api.values.schemas import explain
from search_api.workbench.journal import ID, Name
from search_api.workbench.topics import About, Described, ExamplesChanged, KeptExample, StoredTopic, Topics, topic_id

MAX_TABLE = 1 << 20  # bytes
MAX_LINES = 5_000


class _Heading(About):
    name: Name


class _Files:
    """A browser sends names without their folders, so a table's `queries/a.jpg` is also met by `a.jpg`."""

    def __init__(self, service: Service, files: Mapping[str, bytes]) -> None:
        self._service, self._files = service, {_path(name): data for name, data in files.items()}
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path in self._files:
            self._by_name[path.name].append(path)
        self._met: dict[PurePosixPath, PurePosixPath] = {}
        self.used: dict[str, bytes] = {}  # by id
        self.image = cache(self._image)

    def read(self, name: str) -> bytes:
        wanted = _path(name)
        found = [wanted] if wanted in self._files else self._by_name[wanted.name]
        if not found and ID.fullmatch(name):
            return self._service.uploads.read(name)
        if not found:
            raise NotFound(f"{name} is not among the files: choose the table together with all images that it names")
        if len(found) > 1 or self._met.setdefault(found[0], wanted) != wanted:
            raise BadInput(f"several images are named {wanted.name}: give each a name of its own")
        return self._files[found[0]]

    def _image(self, name: str) -> Original:
        if FRAME_ID.fullmatch(name):
            return self._service.media.original(name)
        original = from_bytes(data := self.read(name))
        original.read(64)  # what cannot be decoded is refused before anything is kept
        self.used[original.id] = data
        return original


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(normalize("NFC", name).replace("\\", "/"))


def import_topics(service: Service, user: str, name: str, data: bytes, files: Mapping[str, bytes]) -> list[StoredTopic]:
    """Nothing is imported unless all rows are sound. A topic that exists keeps its work, and gains the examples."""
    if len(data) > MAX_TABLE or len(data.splitlines()) > MAX_LINES:
        raise TooLarge(f"{name} is past the limit of {MAX_TABLE >> 20} MB or {MAX_LINES:,} lines")
    given, topics = _Files(service, files), Topics(service)
    parsed = table.parse_topics(as_text(data, name), name, given.image, given.read)
    headings = [_heading(topic, name) for topic in parsed]
    known = [topics.find(topic_id(topic.id)) for topic in parsed]
    topics.check_room(known.count(None))
    examples = [[KeptExample.of(service, opener()) for opener in topic.openers] for topic in parsed]
    for topic, added in zip(known, examples, strict=True):
        if topic and len({*topic.examples, *(example.id for example in added)}) > MAX_EXAMPLES:
            raise TooLarge(f"the topic {topic.about.name!r} would have more than {MAX_EXAMPLES} examples")
    for image in given.used.values():
        service.uploads.keep(image)
    return [_merge(topics, user, heading, added) for heading, added in zip(headings, examples, strict=True)]


def _heading(topic: table.Topic, name: str) -> _Heading:
    try:
        return _Heading(name=topic.id, category=topic.category, description=topic.description)
    except ValidationError as error:
        raise BadInput(f"{name}, topic {topic.id[:80]!r}: {explain(error)}") from error


def _merge(topics: Topics, user: str, heading: _Heading, examples: list[KeptExample]) -> StoredTopic:
    about = About(description=heading.description, category=heading.category)
    topic = topics.find(topic_id(heading.name)) or topics.create(user, heading.name, about)
    before = topic.about.model_dump(include={"name", *About.model_fields})
    if (after := before | about.model_dump(exclude_defaults=True)) != before:
        topics.change(topic.id, Described(user=user, **after))
    return topics.change(topic.id, ExamplesChanged(user=user, added=examples))
