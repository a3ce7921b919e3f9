"""Hits and judgements as files for other programs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from indexer.errors import BadInput, TooLarge
from indexer.store.table import FrameTable
from search_api.evaluation.runs import RUN_DEPTH, Run, ranked, token
from search_api.evaluation.topics import BOX_COLUMNS
from search_api.retrieval.mode import Mode
from search_api.retrieval.question import MAX_JUDGED, Feedback, Question
from search_api.service.core import Service
from search_api.values import spreadsheet
from search_api.workbench.pictures import why_missing
from search_api.workbench.sightings import copies_now
from search_api.workbench.topic import About, Kept, KeptExample, StoredTopic

MAX_SEARCHED = 50  # topics in one run, at about a second each. `resight run` has no such limit
VERDICTS = {True: "relevant", False: "not relevant", None: ""}
NO_BOX = (None,) * 4
JUDGING_COLUMNS = ("judgement", "relevant_by", "not_relevant_by", "saved")
HIT_COLUMNS = ("source", "path", "time", "start", "end", "date", "score", "verified", "frame", "document")


@dataclass(frozen=True)
class Section:
    """One topic's work, or one search's hits."""

    about: About
    examples: Sequence[KeptExample] = ()
    rows: Sequence[Kept] = ()

    @property
    def is_searchable(self) -> bool:
        """Whether it has anything to search by."""
        return bool(self.examples or self.about.text)


def kept_section(table: FrameTable, topic: StoredTopic, user: str | None) -> Section:
    """What was saved or judged, by one user or by all: first the relevant, and last the rejected."""
    rows = []
    for kept in topic.kept.values():
        votes = {name: vote for name, vote in kept.votes.items() if user in (None, name)}
        if kept.saved or votes:
            rows += [Kept(sighting, votes, kept.saved) for sighting in copies_now(table, kept.sighting)]
    rows.sort(key=lambda kept: (True, None, False).index(kept.verdict()))
    return Section(topic.about, list(topic.examples.values()), rows)


def without_missing_examples(service: Service, sections: Sequence[Section]) -> tuple[list[Section], list[str]]:
    """The sections with only those examples whose pixels can be had, and a note on each of the others."""
    usable, notes = [], []
    for section in sections:
        examples = []
        for place, example in enumerate(section.examples, 1):
            if cause := why_missing(service, example.image):
                notes.append(f"Example {place} of “{section.about.name}” is left out: {cause}.")
            else:
                examples.append(example)
        usable.append(replace(section, examples=examples))
    return usable, notes


def as_csv(sections: Sequence[Section]) -> bytes:
    """A row for each hit."""

    def voters(kept: Kept, side: bool) -> str:
        return "; ".join(name for name, vote in kept.votes.items() if vote is side)

    def cells(about: About, rank: int, kept: Kept) -> list[object]:
        return [
            *(about.name, about.category, about.description, rank),
            *(VERDICTS[kept.verdict()], voters(kept, True), voters(kept, False), kept.saved),
            *(getattr(kept.sighting, column) for column in HIT_COLUMNS),
            *(kept.sighting.box or NO_BOX),
            *(kept.sighting.confidence, kept.sighting.added),
        ]

    header = ("topic", "category", "description", "rank", *JUDGING_COLUMNS, *HIT_COLUMNS, *BOX_COLUMNS)
    rows = (
        (cells(section.about, rank, kept), kept.sighting.metadata)
        for section in sections
        for rank, kept in enumerate(section.rows, 1)
    )
    return spreadsheet.as_csv_with_fields((*header, "confidence", "added"), rows)


def qrels_lines(name: str, rows: Sequence[Kept]) -> str:
    """One topic's TREC judgements. A shot is relevant if any appearance in it is."""
    grades: dict[str, bool] = {}
    for kept in rows:
        if (verdict := kept.verdict()) is not None:
            grades[kept.sighting.document] = verdict or grades.get(kept.sighting.document, False)
    return "".join(f"{token(name)} 0 {document} {grade:d}\n" for document, grade in sorted(grades.items()))


def as_qrels(sections: Sequence[Section]) -> bytes:
    """TREC judgements."""
    return "".join(qrels_lines(section.about.name, section.rows) for section in sections).encode()


def as_run(sections: Sequence[Section], name: str) -> bytes:
    """The rows in their order, as a TREC run."""
    topics = {token(each.about.name): ranked([kept.sighting.hit() for kept in each.rows]) for each in sections}
    return Run(name, topics).as_trec().encode()


def searched_run(service: Service, sections: Sequence[Section], mode: Mode, name: str) -> bytes:
    """Each topic that has something to search by, searched now and refined by its judgements."""
    searchable = [section for section in sections if section.examples or (mode.takes_text and section.about.text)]
    if len(searchable) > MAX_SEARCHED:
        raise TooLarge(f"a run from here has at most {MAX_SEARCHED} topics: export the bundle, and use `resight run`")
    if not service.consistently(mode.is_built, True):
        raise BadInput(f"a run by {name} would take too long for a request: export the bundle, and use `resight run`")
    topics = {}
    for section in searchable:
        examples = [example.open(service) for example in section.examples]
        feedback = Feedback(_frames(section, True), _frames(section, False))
        text = section.about.text if mode.takes_text else ""
        question = Question(examples, RUN_DEPTH, group="shot", feedback=feedback, text=text)
        topics[token(section.about.name)] = ranked(service.search(mode, question))
    return Run(name, topics).as_trec().encode()


def _frames(section: Section, verdict: bool) -> list[str]:
    frames = dict.fromkeys(kept.sighting.frame for kept in section.rows if kept.verdict() is verdict)
    return list(frames)[-MAX_JUDGED:]
