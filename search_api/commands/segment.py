"""`resight segment`."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from indexer.errors import BadInput
from search_api.commands.options import (
    DEFAULT_FOLDER,
    AsJson,
    BoxText,
    Folder,
    writable,
)


class ClickOrder(TyperCommand):
    """Lets one --on or --off take several points, and notes in which order the two came."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Repeat the option before each further point, which is the form that the parser knows."""
        spelt: list[str] = []
        for word in args:
            follows_point = spelt[-2:-1] in (["--on"], ["--off"])
            if follows_point and re.fullmatch(r"[-\d.]+,[-\d.]+", word):
                spelt.append(spelt[-2])
            spelt += word.split("=", 1) if word.startswith(("--on=", "--off=")) else [word]
        ctx.meta["kinds"] = [word == "--on" for word in spelt if word in ("--on", "--off")]
        return super().parse_args(ctx, spelt)


def segment(
    context: typer.Context,
    image: Annotated[str, Argument(help="An image file, or the id of a frame or an upload.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MASK.png", help="The mask to write.")],
    on: Annotated[list[str] | None, Option(metavar="X,Y...", help="Clicks on the object.")] = None,
    off: Annotated[list[str] | None, Option(metavar="X,Y...", help="Clicks off the object.")] = None,
    box: BoxText = None,
    method: Annotated[str, Option(help="auto, best-candidate, combine or grabcut. Only auto needs a model.")] = "auto",
    source: Annotated[str, Option(help="Candidates for best-candidate and combine: hierarchy or sam.")] = "hierarchy",
    coco: Annotated[Path | None, Option(help="Also write the mask as a COCO annotation file.")] = None,
    collection: Folder = DEFAULT_FOLDER,
    as_json: AsJson = False,
) -> None:
    """Cut an object out with a few clicks, a box, or both."""
    from search_api.crowds.files import images_in
    from search_api.segmentation import export, methods
    from search_api.segmentation.prompts import Click
    from search_api.values.regions import Box, mask_png

    if output.suffix.lower() != ".png":
        raise BadInput(f"the mask is a PNG: end {output} with .png")
    texts = {True: list(on or []), False: list(off or [])}
    clicks = [Click.parse(texts[kind].pop(0), kind) for kind in context.meta["kinds"] if texts[kind]]
    for path in filter(None, (output, coco)):
        writable(path, Path(image))
    original = images_in(Path(), collection).original(image)
    result = methods.segment(original, clicks, None if box is None else Box.parse(box), method, source)
    output.write_bytes(mask_png(result.mask.mask()))
    if coco:
        coco.write_text(json.dumps(export.coco([(image, "", result.mask)])))
    if as_json:
        print(json.dumps(result.as_json()))
    else:
        print(f"{result.mask.area():,} pixels, box {result.mask.box() or 'none'}")
