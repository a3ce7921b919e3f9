"""The bundle: a ZIP of all that `resight compare` needs, which also imports back as the topics were."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal

from PIL import Image
from pydantic import BaseModel

from indexer.errors import BadInput, TooLarge
from indexer.ids import FRAME_ID
from search_api.crowds.traces import TracedClick
from search_api.evaluation.topics import BOX_COLUMNS
from search_api.service.core import Service
from search_api.values.decoding import read_format
from search_api.values.spreadsheet import as_csv, inert
from search_api.workbench.exports import NO_BOX, Section, qrels_lines
from search_api.workbench.journal import Name
from search_api.workbench.sightings import Sighting
from search_api.workbench.topic import About
from search_api.workbench.topics import name_key

MAX_BUNDLE = 500 << 20  # bytes, unpacked
TABLE, QRELS, WORK = "topics.csv", "qrels.txt", "work.json"
COLUMNS = ("topic", "image", *BOX_COLUMNS, "mask", "category", "description", "text")


class BundledHit(BaseModel):
    """A judged or saved appearance."""

    hit: Sighting
    votes: dict[Name, bool]
    saved: bool


class BundledTopic(BaseModel):
    """What the table and the qrels cannot say of a topic."""

    about: About
    clicks: dict[str, list[TracedClick]]  # by the key of their example
    kept: list[BundledHit]


class BundledWork(BaseModel):
    """The content of `work.json`."""

    format: Literal[1] = 1
    topics: dict[Name, BundledTopic] = {}  # by their names in the table


def as_bundle(service: Service, sections: Sequence[Section]) -> bytes:
    """topics.csv, qrels.txt, the examples' images and masks, and work.json."""
    if not any(section.is_searchable for section in sections):
        raise BadInput("no topic has an example or words to search by")
    named = _named_apart(sections)
    searchable = {name: section for name, section in named.items() if section.is_searchable}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        files: dict[str | None, str] = {None: ""}  # by the image's id
        examples = [example for section in sections for example in section.examples]
        for id in dict.fromkeys(id for example in examples for id in (example.image, example.mask) if id):
            files[id], data = _image_file(service, id)
            archive.writestr(files[id], data)
            if buffer.tell() > MAX_BUNDLE:
                raise TooLarge(f"the examples are past the limit of {MAX_BUNDLE >> 20} MB: export topic by topic")
        rows = [row for name, section in searchable.items() for row in _rows(name, section, files)]
        archive.writestr(TABLE, as_csv(COLUMNS, rows))
        archive.writestr(QRELS, "".join(qrels_lines(inert(name), own.rows) for name, own in searchable.items()))
        work = BundledWork(topics={name: _work(section) for name, section in named.items()})
        archive.writestr(WORK, work.model_dump_json(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def is_bundle(data: bytes) -> bool:
    """Whether a file is a ZIP, whole or not."""
    return data.startswith(b"PK\x03\x04")


def unpacked(data: bytes, name: str) -> dict[str, bytes]:
    """A bundle's files, by their paths from its table. Nothing is written to disk."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BUNDLE:
                raise TooLarge(f"{name} unpacks to more than the limit of {MAX_BUNDLE >> 20} MB")
            paths = archive.namelist()
            tops = [path.removesuffix(TABLE) for path in paths if path.rpartition("/")[2] == TABLE]
            if not tops:
                raise BadInput(f"{name} holds no {TABLE}: choose a test set that Resight exported, or a CSV file")
            top = min(tops, key=len)  # a folder that was packed again lies one level down
            return {path.removeprefix(top): archive.read(path) for path in paths if path.startswith(top)}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadInput(f"{name} is a ZIP file that cannot be unpacked: {error}") from error


def _named_apart(sections: Sequence[Section]) -> dict[str, Section]:
    """Stored topics may differ in case alone, which a topics file refuses. Such a name gets a number."""
    own = {name_key(section.about.name) for section in sections}
    named: dict[str, Section] = {}
    taken: set[str] = set()
    for section in sections:
        name = section.about.name
        if name_key(name) in taken:
            numbered = (f"{section.about.name[:90]} ({number})" for number in count(2))
            name = next(other for other in numbered if name_key(other) not in own | taken)
        taken.add(name_key(name))
        named[name] = section
    return named


def _rows(name: str, section: Section, files: dict[str | None, str]) -> Iterator[list[object]]:
    words = section.about.category, section.about.description, section.about.text
    for example in section.examples:
        yield [name, files[example.image], *(example.box or NO_BOX), files[example.mask], *words]
    if not section.examples:
        yield [name, "", *NO_BOX, "", *words]


def _work(section: Section) -> BundledTopic:
    clicks = {example.id: example.clicks for example in section.examples if example.clicks}
    kept = [BundledHit(hit=row.sighting, votes=row.votes, saved=row.saved) for row in section.rows]
    return BundledTopic(about=section.about, clicks=clicks, kept=kept)


def _image_file(service: Service, id: str) -> tuple[str, bytes]:
    """An upload as it came, and a frame without loss."""
    if FRAME_ID.fullmatch(id):
        buffer = io.BytesIO()
        Image.fromarray(service.media.original(id).read(None).pixels).save(buffer, "PNG", compress_level=1)
        return f"images/{id}.png", buffer.getvalue()
    data = service.uploads.read(id)
    return f"images/{id}.{read_format(data).lower()}", data
