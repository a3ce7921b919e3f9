"""`resight crowd` and its steps."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from search_api.commands.console import plain, print_table, tell
from search_api.commands.options import (
    DEFAULT_FOLDER,
    SKIPPED,
    AsJson,
    Folder,
    writable,
)
from search_api.crowds.defaults import MAX_ERROR, METHOD, THRESHOLD

if TYPE_CHECKING:
    from search_api.crowds.crowd import Crowd

Traces = Annotated[list[Path], Argument(help="JSON files of traces and gold objects.")]
ImageFolder = Annotated[
    Path | None, Option("--images", help="Where the traces' file names start.  [default: the first file's folder]")
]
MaxError = Annotated[float, Option(help="Drop a worker with a larger share of wrong clicks on the gold objects.")]
Clean = Annotated[bool, Option("--clean/--raw", help="Drop the Ask'nSeek clues that contradict an `on` clue.")]


def open_crowd(
    traces: list[Path], images: Path | None, collection: Path, max_error: float, clean: bool = True
) -> "Crowd":
    """The campaign in these files, with its workers judged."""
    from search_api.crowds.crowd import Crowd
    from search_api.crowds.files import images_in
    from search_api.crowds.traces import read_campaign

    return Crowd(read_campaign(traces), images_in(images or traces[0].parent, collection), max_error, clean)


def clean(traces: Traces) -> None:
    """Print the traces without the Ask'nSeek clues that contradict an `on` clue."""
    from search_api.crowds.crowd import cleaned
    from search_api.crowds.traces import read_campaign

    print(json.dumps(cleaned(read_campaign(traces)).as_json()))


def workers(
    traces: Traces,
    images: ImageFolder = None,
    collection: Folder = DEFAULT_FOLDER,
    max_error: MaxError = MAX_ERROR,
    as_json: AsJson = False,
) -> None:
    """Show each worker's error on the gold objects, and who is kept, flipped or dropped."""
    judged = open_crowd(traces, images, collection, max_error).workers.values()
    if as_json:
        print(json.dumps({"workers": [worker.model_dump() for worker in judged]}))
    else:
        rows = [(w.worker, w.gold_clicks, "" if w.error is None else f"{w.error:.0%}", w.verdict) for w in judged]
        print_table(("worker", "gold clicks", "error", "verdict"), rows)


def boxes(
    traces: Traces,
    images: ImageFolder = None,
    collection: Folder = DEFAULT_FOLDER,
    max_error: MaxError = MAX_ERROR,
    clean: Clean = True,
    as_json: AsJson = False,
) -> None:
    """Show each object's box, from drawn boxes and Ask'nSeek clues."""
    found = open_crowd(traces, images, collection, max_error, clean).boxes()
    if as_json:
        print(json.dumps({"boxes": found}))
    else:
        print_table(("image", "object", "box"), [(row["image"], row["object"], row["box"] or "") for row in found])


def fuse(
    traces: Traces,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the PNG masks and coco.json.")],
    images: ImageFolder = None,
    collection: Folder = DEFAULT_FOLDER,
    method: Annotated[str, Option(help="seen, or the thesis's map, best-candidate or grabcut.")] = METHOD,
    threshold: Annotated[
        float, Option(help="For the method map: the chance above which it is the object.")
    ] = THRESHOLD,
    maps: Annotated[bool, Option("--maps", help="Also write the probability maps.")] = False,
    max_error: MaxError = MAX_ERROR,
    clean: Clean = True,
) -> None:
    """Make one mask for each object from all trusted workers."""
    from search_api.crowds.files import write_masks

    writable(output / "coco.json", *traces)
    written = write_masks(open_crowd(traces, images, collection, max_error, clean), method, threshold, output, maps)
    for subject, result in written.items():
        if isinstance(result, Path):
            print(plain(f"{result}: {subject}"))
        else:
            tell(f"skipped {subject}: {result.cause}")
    if not all(isinstance(result, Path) for result in written.values()):
        raise typer.Exit(SKIPPED)
