"""`resight search`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from indexer.errors import BadInput
from indexer.store.metadata import as_lines
from search_api.commands import options
from search_api.commands.console import ConsoleProgress, print_table, tell
from search_api.commands.examples import GivenExamples

if TYPE_CHECKING:
    from search_api.retrieval.hits import Hit
    from search_api.retrieval.question import Question

COLUMNS = ("#", "score", "verified", "confidence", "source", "path", "time", "box")


class Group(StrEnum):
    """What one hit stands for."""

    appearance = "appearance"
    shot = "shot"
    video = "video"


def search(
    images: Annotated[list[str] | None, Argument(help=options.IMAGES_HELP)] = None,
    collection: options.Folder = options.DEFAULT_FOLDER,
    box: options.Boxes = None,
    mask: options.Masks = None,
    text: Annotated[str, Option(metavar="WORDS", help="Words to search by, with or without images.")] = "",
    mode: options.ModeName = "hybrid",
    top: Annotated[int, Option(help="How many hits.")] = 20,
    offset: Annotated[int, Option(help="How many hits to pass over.")] = 0,
    verified: Annotated[bool, Option("--verified", help="Only hits that geometry confirms.")] = False,
    min_confidence: options.MinConfidence = 0.0,
    group: Annotated[Group, Option(help="One hit for each of these.")] = Group.appearance,
    source: options.Sources = None,
    path_prefix: options.PathPrefix = "",
    kind: options.Kind = "",
    since: options.Since = "",
    until: options.Until = "",
    where: options.Where = None,
    added_since: options.AddedSince = "",
    added_until: options.AddedUntil = "",
    sheet: Annotated[Path | None, Option(help="Write the hits to this image, with their boxes drawn.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find where an object appears."""
    from search_api.retrieval.modes import parse_mode
    from search_api.retrieval.question import Conditions, Question
    from search_api.retrieval.where import parse_where
    from search_api.service.core import Service
    from search_api.service.sheet import check_sheet_name, contact_sheet

    given, chosen = GivenExamples.parse(images, box, mask), parse_mode(mode)
    if not images and not text.strip():
        raise BadInput("give an example image, or --text")
    if sheet:
        check_sheet_name(options.writable(sheet, *given.files))
    service = Service(collection, ConsoleProgress())
    examples = given.open(service)
    fields = parse_where(where or [])
    conditions = Conditions(source or [], path_prefix, kind, since, until, fields, added_since, added_until)
    question = Question(
        examples, top, offset, conditions, verified, group.value, text=text, min_confidence=min_confidence
    )
    hits = service.search(chosen, question, ConsoleProgress())
    if sheet:
        contact_sheet(service.collection, hits, offset + 1).save(sheet)
    if as_json:
        print(json.dumps({"hits": [hit.as_json() for hit in hits]}))
    elif hits:
        _print_hits(hits, offset + 1)
    if not len(service.table()):
        tell(options.EMPTY)
    elif chosen.gives_confidence and _seems_absent(question, hits):
        tell(f"no hit reaches a confidence of {options.LIKELY}: the object is probably absent")
    elif not hits and not as_json:
        tell("no hits")


def _seems_absent(question: "Question", hits: "list[Hit]") -> bool:
    """Only an answer from which no likely hit can have been left out tells that."""
    if question.offset or question.verified_only or question.min_confidence > options.LIKELY:
        return False
    if not hits:
        return question.min_confidence > 0
    return all(hit.confidence is not None and hit.confidence < options.LIKELY for hit in hits)


def _print_hits(hits: "list[Hit]", first_rank: int) -> None:
    """With a column for own metadata, if any hit has some."""
    rows = [_row(rank, hit) for rank, hit in enumerate(hits, first_rank)]
    fields = [", ".join(as_lines(hit.metadata)) for hit in hits]
    if any(fields):
        print_table((*COLUMNS, "metadata"), ((*row, own) for row, own in zip(rows, fields, strict=True)))
    else:
        print_table(COLUMNS, rows)


def _row(rank: int, hit: "Hit") -> tuple[object, ...]:
    from search_api.service.sheet import clock

    confidence = "" if hit.confidence is None else f"{hit.confidence:.2f}"
    time = "" if hit.time is None else f"{clock(hit.time)} in {clock(hit.start or 0)}–{clock(hit.end or 0)}"
    box = ",".join(f"{value:.0f}" for value in hit.box or ())
    return rank, f"{hit.score:.2f}", "yes" if hit.verified else "", confidence, hit.source, hit.path, time, box
