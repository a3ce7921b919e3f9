"""`resight search`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from indexer.errors import BadInput
from search_api.commands.console import ConsoleProgress, print_table, tell
from search_api.commands.options import (
    DEFAULT_FOLDER,
    AsJson,
    Folder,
    ModeName,
    writable,
)


class Group(StrEnum):
    appearance = "appearance"
    shot = "shot"
    video = "video"


def search(
    images: Annotated[list[str], Argument(help="Examples of the object: image files, or ids of frames.")],
    collection: Folder = DEFAULT_FOLDER,
    box: Annotated[list[str] | None, Option(metavar="X,Y,W,H", help="The object's box; one for each image.")] = None,
    mask: Annotated[
        list[Path] | None, Option(help="An image that is non-zero on the object; one for each image.")
    ] = None,
    mode: ModeName = "hybrid",
    top: Annotated[int, Option(help="How many hits.")] = 20,
    offset: Annotated[int, Option(help="How many hits to pass over.")] = 0,
    verified: Annotated[bool, Option("--verified", help="Only hits that geometry confirms.")] = False,
    group: Annotated[Group, Option(help="One hit for each of these.")] = Group.appearance,
    source: Annotated[list[str] | None, Option(help="Only this source; may be repeated.")] = None,
    path_prefix: Annotated[str, Option(help="Only paths that start so, below their source.")] = "",
    kind: Annotated[str, Option(metavar="photo|video", help="Only this kind of file.")] = "",
    since: Annotated[str, Option(metavar="DATE", help="Only files from this day or moment on.")] = "",
    until: Annotated[str, Option(metavar="DATE", help="Only files up to this day or moment.")] = "",
    sheet: Annotated[Path | None, Option(help="Write the hits to this image, with their boxes drawn.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find where an object appears."""
    from search_api.retrieval.examples import Example
    from search_api.retrieval.modes import parse_mode
    from search_api.retrieval.question import Conditions, Question
    from search_api.service.core import Service
    from search_api.service.sheet import check_sheet_name, clock, contact_sheet
    from search_api.values.regions import Box, read_mask

    boxes, masks = [Box.parse(text) for text in box or []], [read_mask(path) for path in mask or []]
    if boxes and masks:
        raise BadInput("give --box or --mask, not both")
    if len(boxes or masks or images) != len(images):
        raise BadInput(f"give one --{'box' if boxes else 'mask'} for each of the {len(images)} images, in their order")
    if sheet:
        check_sheet_name(writable(sheet, *map(Path, images), *mask or []))
    service = Service(collection, ConsoleProgress())
    examples = [
        Example(service.media.named(image), boxes[place] if boxes else None, masks[place] if masks else None)
        for place, image in enumerate(images)
    ]
    conditions = Conditions(source or [], path_prefix, kind, since, until)
    question = Question(examples, top, offset, conditions, verified, group.value)
    hits = service.search(parse_mode(mode), question, ConsoleProgress())
    if sheet:
        contact_sheet(service.collection, hits, offset + 1).save(sheet)
    if as_json:
        print(json.dumps({"hits": [hit.as_json() for hit in hits]}))
    elif not hits:
        tell("no hits" if len(service.table()) else "the collection is empty: fill it with `resight index`")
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
