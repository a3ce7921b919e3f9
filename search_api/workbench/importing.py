"""Topics from the table that `resight run` reads, with the images that it names, or from a bundle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import PurePosixPath
from unicodedata import normalize

from pydantic import ValidationError

from indexer.errors import BadInput, NotFound, TooLarge
from indexer.ids import FRAME_ID
from search_api.evaluation.topics import Topic, parse_topics
from search_api.service.core import Service
from search_api.values.faults import explain
from search_api.values.originals import Original, from_bytes
from search_api.values.spreadsheet import inert
from search_api.values.tables import as_text
from search_api.workbench import bundle
from search_api.workbench.bundle import BundledHit, BundledTopic, BundledWork
from search_api.workbench.journal import ID
from search_api.workbench.pictures import why_missing
from search_api.workbench.topic import About, Described, ExamplesChanged, Judged, KeptExample, Saved, Step, StoredTopic
from search_api.workbench.topics import Topics, check_size, name_key

MAX_TABLE = 1 << 20  # bytes
MAX_LINES = 5_000
WORDING = ("text", "description", "category")  # the fields that a table can give to a topic that exists


@dataclass
class _Arrival:
    """A topic that is being imported."""

    about: About
    examples: list[KeptExample] = field(default_factory=list)
    bundled: BundledTopic | None = None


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
        stem = _path(name).stem
        if FRAME_ID.fullmatch(stem) and not why_missing(self._service, stem):  # a bundle's copy of a frame that we have
            return self._service.media.original(stem)
        data = self.read(name)
        original = from_bytes(data)
        original.read(64)  # what cannot be decoded is refused before anything is kept
        self.used[original.id] = data
        return original


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(normalize("NFC", name).replace("\\", "/"))


def import_topics(
    service: Service, user: str, name: str, data: bytes, files: Mapping[str, bytes], replace: bool = False
) -> tuple[list[StoredTopic], list[str]]:
    """Gives the topics, and a note wherever the table's wording differs from a stored one.

    Nothing is imported unless all rows are sound. A topic that exists keeps its work and gains the examples. It also
    keeps its wording, unless `replace` is set.
    """
    work = BundledWork()
    if bundle.is_bundle(data):
        files = bundle.unpacked(data, name)
        data, work = files[bundle.TABLE], _bundled_work(files, name)
    given = _Files(service, files)
    arrivals = _arrivals(service, _parsed(name, data, given), work, name)
    return _admit(service, user, name, arrivals, given.used.values(), replace)


def keep_topics(service: Service, user: str, name: str, parsed: Sequence[Topic]) -> list[StoredTopic]:
    """Import topics whose images are uploads or frames already. `name` says in a refusal where they come from."""
    return _admit(service, user, name, _arrivals(service, parsed, BundledWork(), name), [], replace=False)[0]


def _admit(
    service: Service, user: str, name: str, arrivals: Sequence[_Arrival], images: Iterable[bytes], replace: bool
) -> tuple[list[StoredTopic], list[str]]:
    topics = Topics(service.collection)
    with topics.naming():
        pairs = list(zip(arrivals, _namesakes(topics.all(), arrivals), strict=True))
        if len({known.id for _, known in pairs if known}) < sum(known is not None for _, known in pairs):
            raise BadInput(f"{name} spells one topic in two ways: spell them alike, or further apart")
        topics.check_room(sum(known is None for _, known in pairs))
        for arrival, known in pairs:
            _rehearse(user, arrival, known)
        for image in images:
            service.uploads.keep(image)
        imported = [_store(topics, user, arrival, known, replace) for arrival, known in pairs]
    notes = [note for arrival, known in pairs if known for note in _differences(known.about, arrival.about, replace)]
    return imported, notes


def _bundled_work(files: Mapping[str, bytes], name: str) -> BundledWork:
    try:
        return BundledWork.model_validate_json(files.get(bundle.WORK, b"{}"))
    except ValidationError as error:
        raise BadInput(f"{name}, {bundle.WORK}: {explain(error)}") from error


def _parsed(name: str, data: bytes, given: _Files) -> list[Topic]:
    if len(data) > MAX_TABLE or len(data.splitlines()) > MAX_LINES:
        raise TooLarge(f"{name} is past the limit of {MAX_TABLE >> 20} MB or {MAX_LINES:,} lines")
    return parse_topics(as_text(data, name), name, given.image, given.read)


def _arrivals(service: Service, parsed: Sequence[Topic], work: BundledWork, name: str) -> list[_Arrival]:
    """The table's topics, and then those of a bundle that had nothing to search by and so have no row."""
    arrivals = [_Arrival(_about(topic, name)) for topic in parsed]
    unlisted = dict(work.topics)
    for arrival, topic in zip(arrivals, parsed, strict=True):
        arrival.examples = [KeptExample.of(service, example) for example in topic.examples()]
        arrival.bundled = unlisted.pop(arrival.about.name, None)
        if arrival.bundled:
            arrival.about.minutes = arrival.bundled.about.minutes
            for example in arrival.examples:
                example.clicks = arrival.bundled.clicks.get(example.id, [])
    arrivals += [_Arrival(own.about.model_copy(update={"name": listed}), [], own) for listed, own in unlisted.items()]
    if len({name_key(arrival.about.name) for arrival in arrivals}) < len(arrivals):
        raise BadInput(f"{name} spells one topic in two ways: spell them alike, or further apart")
    return arrivals


def _about(topic: Topic, name: str) -> About:
    cells = {"name": topic.id, "text": topic.text, "category": topic.category, "description": topic.description}
    try:
        return About.model_validate({column: _unescaped(cell) for column, cell in cells.items()})
    except ValidationError as error:
        raise BadInput(f"{name}, topic {topic.id[:80]!r}: {explain(error)}") from error


def _unescaped(cell: str) -> str:
    """Without the apostrophe that an export puts before what a spreadsheet would take for a formula."""
    return cell[1:] if cell and inert(cell[1:]) == cell else cell


def _namesakes(stored: Sequence[StoredTopic], arrivals: Sequence[_Arrival]) -> Iterator[StoredTopic | None]:
    """The stored topic that each arrival adds to: that of just its name, or else one that differs only in case."""
    exact = {topic.about.name: topic for topic in stored}
    alike = {name_key(topic.about.name): topic for topic in stored}
    for arrival in arrivals:
        own_name = arrival.bundled.about.name if arrival.bundled else arrival.about.name
        yield exact.get(own_name) or alike.get(name_key(arrival.about.name))


def _rehearse(user: str, arrival: _Arrival, known: StoredTopic | None) -> None:
    """Refuse now what would be refused when half of the topics are stored."""
    topic = deepcopy(known) or StoredTopic("", Described.of(user, arrival.about))
    for step in _steps(user, arrival, False, topic):
        topic.apply(step)
    check_size(topic)


def _store(topics: Topics, user: str, arrival: _Arrival, known: StoredTopic | None, replace: bool) -> StoredTopic:
    if known:
        return topics.change(known.id, partial(_steps, user, arrival, replace))
    described = Described.of(user, arrival.about)
    return topics.start(described, _steps(user, arrival, replace, StoredTopic("", described)))


def _steps(user: str, arrival: _Arrival, replace: bool, topic: StoredTopic) -> list[Step]:
    """What the topic lacks of the arrival."""
    steps: list[Step] = []
    offered = {name: value for name in WORDING if (value := getattr(arrival.about, name))}
    taken = {name: value for name, value in offered.items() if replace or not getattr(topic.about, name)}
    if (about := topic.about.model_copy(update=taken)).model_dump() != topic.about.model_dump():
        steps.append(Described.of(user, about))
    if added := [example for example in arrival.examples if example.id not in topic.examples]:
        steps.append(ExamplesChanged(user=user, added=added))
    if arrival.bundled:
        steps += _restored(user, arrival.bundled.kept, topic)
    return steps


def _restored(user: str, bundled: Sequence[BundledHit], topic: StoredTopic) -> Iterator[Step]:
    """The bundle's judgements and saved hits. A judgement that its user has made here stays."""
    for row, here in zip(bundled, topic.marked([row.hit for row in bundled]), strict=True):
        for voter, relevant in row.votes.items():
            if voter not in here.votes:
                yield Judged(user=voter, hits=[row.hit], relevant=relevant)
        if row.saved and not here.saved:
            yield Saved(user=user, hits=[row.hit], saved=True)


def _differences(stored: About, offered: About, replaced: bool) -> Iterator[str]:
    for name in WORDING:
        old, new = getattr(stored, name), getattr(offered, name)
        if old and new and old != new and replaced:
            yield f"The {name} of “{stored.name}” is replaced. It was “{old}”."
        elif old and new and old != new:
            yield f"“{stored.name}” keeps its {name}. The table says “{new}”."
