"""Hits and judgements as files for other programs."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from PIL import Image

from indexer.errors import BadInput, TooLarge
from indexer.ids import FRAME_ID
from indexer.media.photos import opened
from indexer.store.table import FrameTable
from search_api.evaluation import tables
from search_api.evaluation.runs import RUN_DEPTH, Run, ranked, token
from search_api.evaluation.topics import BOX_COLUMNS
from search_api.retrieval.mode import Mode
from search_api.retrieval.question import MAX_JUDGED, Feedback, Question
from search_api.service.core import Service
from search_api.workbench.sightings import copies_now
from search_api.workbench.topics import Kept, KeptExample, StoredTopic

MAX_SEARCHED = 50  # topics in one run, at about a second each. `resight run` has no such limit
MAX_BUNDLE = 500 << 20  # bytes
VERDICTS = {True: "relevant", False: "not relevant", None: ""}
NO_BOX = (None,) * 4
HIT_COLUMNS = ("source", "path", "time", "start", "end", "date", "score", "verified", "frame", "document")


@dataclass(frozen=True)
class Section:
    """One topic's work, or one search's hits."""

    name: str
    category: str = ""
    description: str = ""
    examples: Sequence[KeptExample] = ()
    rows: Sequence[Kept] = ()


def kept_section(table: FrameTable, topic: StoredTopic, user: str | None) -> Section:
    """What was saved or judged, by one user or by all: first the relevant, and last the rejected."""
    rows = [
        Kept(sighting, {name: vote for name, vote in kept.votes.items() if user in (None, name)}, kept.saved)
        for kept in topic.kept.values()
        if kept.saved or kept.verdict(user) is not None
        for sighting in copies_now(table, kept.sighting)
    ]
    rows.sort(key=lambda kept: (True, None, False).index(kept.verdict()))
    about = topic.about
    return Section(about.name, about.category, about.description, list(topic.examples.values()), rows)


def as_csv(sections: Sequence[Section]) -> bytes:
    def rows() -> Iterator[list[object]]:
        for section in sections:
            for rank, kept in enumerate(section.rows, 1):
                voters = [
                    "; ".join(name for name, vote in kept.votes.items() if vote is side) for side in (True, False)
                ]
                yield [
                    *(section.name, section.category, section.description, rank),
                    *(VERDICTS[kept.verdict()], *voters, kept.saved),
                    *(getattr(kept.sighting, column) for column in HIT_COLUMNS),
                    *(kept.sighting.box or NO_BOX),
                ]

    judging = ("judgement", "relevant_by", "not_relevant_by", "saved")
    return tables.as_csv(("topic", "category", "description", "rank", *judging, *HIT_COLUMNS, *BOX_COLUMNS), rows())


def _qrels(name: str, section: Section) -> str:
    """A shot is relevant if any of its frames is."""
    grades: dict[str, bool] = {}
    for kept in section.rows:
        if (verdict := kept.verdict()) is not None:
            grades[kept.sighting.document] = verdict or grades.get(kept.sighting.document, False)
    return "".join(f"{token(name)} 0 {document} {grade:d}\n" for document, grade in sorted(grades.items()))


def as_qrels(sections: Sequence[Section]) -> bytes:
    return "".join(_qrels(section.name, section) for section in sections).encode()


def as_run(sections: Sequence[Section], name: str) -> bytes:
    topics = {token(section.name): ranked([kept.sighting.hit() for kept in section.rows]) for section in sections}
    return Run(name, topics).as_trec().encode()


def searched_run(service: Service, sections: Sequence[Section], mode: Mode, name: str) -> bytes:
    """Each topic that has an example, searched now and refined by its judgements."""
    if len(sections := [section for section in sections if section.examples]) > MAX_SEARCHED:
        raise TooLarge(f"a run from here has at most {MAX_SEARCHED} topics: export the bundle, and use `resight run`")
    if not service.consistently(mode.is_built, True):
        raise BadInput(f"a run by {name} would take too long for a request: export the bundle, and use `resight run`")
    topics = {}
    for section in sections:
        relevant, rejected = (
            list(dict.fromkeys(kept.sighting.frame for kept in section.rows if kept.verdict() is side))[-MAX_JUDGED:]
            for side in (True, False)
        )
        examples = [example.open(service) for example in section.examples]
        question = Question(examples, RUN_DEPTH, group="shot", feedback=Feedback(relevant, rejected))
        topics[token(section.name)] = ranked(service.search(mode, question))
    return Run(name, topics).as_trec().encode()


def as_bundle(service: Service, sections: Sequence[Section]) -> bytes:
    """A ZIP of all that `resight compare` needs: topics.csv, qrels.txt, and the examples' images and masks."""
    if not (sections := [section for section in sections if section.examples]):
        raise BadInput("no topic has an example yet")
    buffer = io.BytesIO()
    names: dict[str | None, str] = {None: ""}
    with zipfile.ZipFile(buffer, "w") as archive:
        for id in dict.fromkeys(id for s in sections for e in s.examples for id in (e.image, e.mask) if id):
            names[id], data = _image_file(service, id)
            archive.writestr(names[id], data)
            if buffer.tell() > MAX_BUNDLE:
                raise TooLarge(f"the examples are past the limit of {MAX_BUNDLE >> 20} MB: export topic by topic")
        rows = [
            [s.name, names[e.image], *(e.box or NO_BOX), names[e.mask], s.category, s.description]
            for s in sections
            for e in s.examples
        ]
        archive.writestr(
            "topics.csv", tables.as_csv(("topic", "image", *BOX_COLUMNS, "mask", "category", "description"), rows)
        )
        archive.writestr("qrels.txt", "".join(_qrels(tables.inert(section.name), section) for section in sections))
    return buffer.getvalue()


def _image_file(service: Service, id: str) -> tuple[str, bytes]:
    """An upload as it came, and a frame without loss."""
    if FRAME_ID.fullmatch(id):
        Image.fromarray(service.media.original(id).read(None).pixels).save(
            buffer := io.BytesIO(), "PNG", compress_level=1
        )
        return f"images/{id}.png", buffer.getvalue()
    with opened(data := service.uploads.read(id)) as image:
        return f"images/{id}.{str(image.format).lower()}", data
