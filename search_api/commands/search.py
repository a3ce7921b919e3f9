"""`resight search`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from search_api.commands import options
from search_api.commands.console import ConsoleProgress, print_table, tell
from search_api.commands.examples import GivenExamples


class Group(StrEnum):
    """What one hit stands for."""

    appearance = "appearance"
    shot = "shot"
    video = "video"


def search(
    images: Annotated[list[str], Argument(help=options.IMAGES_HELP)],
    collection: options.Folder = options.DEFAULT_FOLDER,
    box: options.Boxes = None,
    mask: options.Masks = None,
    mode: options.ModeName = "hybrid",
    top: Annotated[int, Option(help="How many hits.")] = 20,
    offset: Annotated[int, Option(help="How many hits to pass over.")] = 0,
    verified: Annotated[bool, Option("--verified", help="Only hits that geometry confirms.")] = False,
    group: Annotated[Group, Option(help="One hit for each of these.")] = Group.appearance,
    source: options.Sources = None,
    path_prefix: options.PathPrefix = "",
    kind: options.Kind = "",
    since: options.Since = "",
    until: options.Until = "",
    sheet: Annotated[Path | None, Option(help="Write the hits to this image, with their boxes drawn.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find where an object appears."""
    from search_api.retrieval.modes import parse_mode
    from search_api.retrieval.question import Conditions, Question
    from search_api.service.core import Service
    from search_api.service.sheet import check_sheet_name, clock, contact_sheet

    given = GivenExamples.parse(images, box, mask)
    if sheet:
        check_sheet_name(options.writable(sheet, *given.files))
    service = Service(collection, ConsoleProgress())
    examples = given.open(service)
    conditions = Conditions(source or [], path_prefix, kind, since, until)
    question = Question(examples, top, offset, conditions, verified, group.value)
    hits = service.search(parse_mode(mode), question, ConsoleProgress())
    if sheet:
        contact_sheet(service.collection, hits, offset + 1).save(sheet)
    if as_json:
        print(json.dumps({"hits": [hit.as_json() for hit in hits]}))
    elif not hits:
        tell("no hits" if len(service.table()) else options.EMPTY)
    else:
        rows = [
            (
                rank,
                f"{hit.score:.2f}",
                "yes" * hit.verified,
                hit.source,
                hit.path,
                "" if hit.time is None else f"{clock(hit.time)} in {clock(hit.start or 0)}–{clock(hit.end or 0)}",
                ",".join(f"{value:.0f}" for value in hit.box or ()),
            )
            for rank, hit in enumerate(hits, offset + 1)
        ]
        print_table(("#", "score", "verified", "source", "path", "time", "box"), rows)
