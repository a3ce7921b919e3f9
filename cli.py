"""The `resight` command: parse, call, print. Each command imports what it needs, so light ones start at once."""

import atexit
import gc
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from indexer.errors import BadInput, ResightError
from indexer.store.collection import Collection
from indexer.store.records import readable
from search_api.console import ConsoleProgress, plain, print_table, tell
from search_api.crowds.defaults import MAX_ERROR, THRESHOLD

FAILED, WRONG_CALL, SKIPPED = 1, 2, 3

app = typer.Typer(
    help="Find an object, a logo or a place in your photographs and video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DEFAULT_FOLDER = Path("resight-data")
Folder = Annotated[Path, Option("--collection", "-c", envvar="RESIGHT_COLLECTION", help="The collection's folder.")]
Engine = Annotated[str | None, Option(help="An Elasticsearch URL, or `embedded`. The collection remembers it.")]
ModeName = Annotated[str, Option("--mode", help="hybrid, bow, cnn, ebow, sift, or a variant such as ebow:polar=0.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
BoxText = Annotated[str | None, Option("--box", metavar="X,Y,W,H", help="The object's box, in pixels.")]
Topics = Annotated[Path, Argument(help="A CSV file with topic, image, x, y, width, height.")]


class Group(StrEnum):
    appearance = "appearance"
    shot = "shot"
    video = "video"


def command(group: typer.Typer = app, **settings: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Registers a command whose failures are one line and an exit status."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def explained(**arguments: Any) -> None:
            try:
                function(**arguments)
            except BrokenPipeError:
                raise
            except (ResightError, OSError) as error:
                cause = f"{error.filename or 'the disk'}: {error.strerror}" if isinstance(error, OSError) else error
                tell(f"resight: {cause}")
                raise typer.Exit(WRONG_CALL if isinstance(error, BadInput) else FAILED) from error

        return group.command(**settings)(explained)

    return register


def writable(path: Path, *inputs: Path | None) -> Path:
    """Refuses a bad place for a result before the work, not after it."""
    if path.is_dir():
        raise BadInput(f"{path} is a folder: name a file")
    if any(given and given.resolve() == path.resolve() for given in inputs):
        raise BadInput(f"{path} is an input, and would be overwritten: name another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@command()
def index(
    sources: Annotated[list[Path], Argument(help="Folders or files of photographs and video.")],
    collection: Folder = DEFAULT_FOLDER,
    engine: Engine = None,
    fps: Annotated[float | None, Option(help="Frames a second to take from video.  [default: 1]")] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Take only the I-th of N parts of the files, from 1.")] = "1/1",
) -> None:
    """Bring these sources up to date; others are left alone."""
    from indexer.pipeline.update import Options, update

    if not (parts := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)):
        raise BadInput(f"a shard is written I/N, such as 2/4, not {shard!r}")
    report = update(collection, sources, Options(engine, fps, (int(parts[1]), int(parts[2]))), ConsoleProgress())
    print(
        f"{report.indexed:,} files indexed ({report.frames:,} frames), {report.unchanged:,} unchanged, "
        f"{report.removed:,} removed, {len(report.problems):,} skipped"
    )
    if report.problems:
        raise typer.Exit(SKIPPED)


@command()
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
    from search_api.regions import Box, read_mask
    from search_api.retrieval.examples import Example
    from search_api.retrieval.modes import parse_mode
    from search_api.retrieval.question import Conditions, Question
    from search_api.service import Service
    from search_api.sheet import check_sheet_name, clock, contact_sheet

    boxes, masks = [Box.parse(text) for text in box or []], [read_mask(path) for path in mask or []]
    if boxes and masks:
        raise BadInput("give --box or --mask, not both")
    if len(boxes or masks or images) != len(images):
        raise BadInput(f"give one --{'box' if boxes else 'mask'} for each of the {len(images)} images, in their order")
    if sheet:
        check_sheet_name(writable(sheet, *map(Path, images), *mask or []))
    service = Service(collection)
    examples = [
        Example(service.named(image), boxes[place] if boxes else None, masks[place] if masks else None)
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


@command()
def run(
    topics: Topics,
    output: Annotated[Path, Option("--output", "-o", help="The TREC run file to write.")],
    collection: Folder = DEFAULT_FOLDER,
    mode: ModeName = "hybrid",
    videos: Annotated[bool, Option("--videos", help="Rank whole videos, not shots.")] = False,
) -> None:
    """Search for every topic, and write the top 1,000 as a TREC run."""
    from search_api.evaluation.runs import run_topics
    from search_api.evaluation.topics import read_topics
    from search_api.retrieval.modes import parse_mode
    from search_api.service import Service

    writable(output, topics)
    asked = Service(collection), mode, parse_mode(mode), read_topics(topics)
    output.write_text(run_topics(*asked, "video" if videos else "shot", ConsoleProgress()).as_trec(), "utf-8")


@command()
def compare(
    topics: Topics,
    judgements: Annotated[Path, Argument(help="TREC judgements (qrels), or a table with topic, document, grade.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the runs, tables, plots and report.")],
    collection: Folder = DEFAULT_FOLDER,
    modes: Annotated[
        str, Option(help="Modes, presets or NAME=variant, by commas. `tno` and `thesis` are all of theirs.")
    ] = "hybrid,bow,cnn",
    runs: Annotated[list[Path] | None, Option("--run", help="Another system's TREC run; may be repeated.")] = None,
) -> None:
    """Run several methods on the same topics, and score them."""
    from search_api.evaluation import comparison, report
    from search_api.evaluation.judgements import parse_judgements, parse_run
    from search_api.evaluation.tables import read_text
    from search_api.evaluation.topics import read_topics
    from search_api.retrieval.modes import named_modes
    from search_api.service import Service

    service, chosen = Service(collection), named_modes(modes.split(","))
    for name in report.file_names([*chosen, *(readable(path.stem) for path in runs or [])]):
        writable(output / name, topics, judgements, *runs or [])
    grades = parse_judgements(read_text(judgements), str(judgements))
    others = [parse_run(read_text(path), str(path), readable(path.stem)) for path in runs or []]
    result = comparison.compare(service, read_topics(topics), grades, chosen, others, ConsoleProgress())
    report.write_report(service, result, output)
    if result.unjudged:
        tell(f"left out, since they have no relevant document: {', '.join(result.unjudged)}")
    if result.unknown:
        tell(f"{result.unknown} relevant documents are not in the collection, and count as missed")
    summary, forms = result.summary(), ("{:.1f}", "{:.1f}", "{:.1f}", "{:.0f}", "{:.4f}")
    rows = [
        (name, *("" if v != v else form.format(v) for form, v in zip(forms, row, strict=True)))
        for name, *row in summary.itertuples()
    ]
    print_table(("run", *summary.columns), rows)
    tell(f"the report is {output / 'report.html'}")


@command()
def serve(
    collection: Folder = DEFAULT_FOLDER,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs tokens.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Answer over HTTP."""
    from search_api.http import server

    server.serve(collection, host, port, lambda url: tell(f"Resight is ready at {url}"))


@command()
def status(collection: Folder = DEFAULT_FOLDER, as_json: AsJson = False) -> None:
    """Show what the collection holds."""
    from indexer.status import Watcher

    state = Watcher(Collection(collection)).status()
    if as_json:
        print(json.dumps(asdict(state)))
        return
    behind = "" if state.searchable else "; not all are searchable yet: let `resight index` finish, or run it again"
    print(f"{state.frames:,} frames, engine {state.engine}, format {state.format}{behind}")
    counts = ("photos", "videos", "shots", "frames", "removed")
    print_table(
        ("source", *counts, "root"), [(s.name, *(getattr(s, c) for c in counts), s.root) for s in state.sources]
    )
    for activity in state.indexing:
        print(f"a writer is at work: {activity.step}, {activity.done / (activity.total or 1):.0%}")
    for file in state.skipped:
        print(plain(f"skipped {file.source}/{file.path}: {file.cause}"))


@command()
def remove(
    paths: Annotated[list[Path], Argument(help="Indexed files or folders, or a source's name or root.")],
    collection: Folder = DEFAULT_FOLDER,
    undo: Annotated[bool, Option("--undo", help="Let the next `index` take removed files again.")] = False,
) -> None:
    """Take files out of the collection and keep them out. The originals stay."""
    from indexer.pipeline import removal

    count = (removal.readmit if undo else removal.remove)(Collection(collection), paths)
    print(f"{count:,} files {'may be indexed again' if undo else 'removed'}")


@command()
def rebuild(collection: Folder = DEFAULT_FOLDER, engine: Engine = None) -> None:
    """Build the search index anew from the stored features. No original is read."""
    from indexer.pipeline import repair

    repair.rebuild(Collection(collection), engine, ConsoleProgress())


@command()
def verify(collection: Folder = DEFAULT_FOLDER) -> None:
    """Find damaged files in the collection, and repair what the sources allow."""
    from indexer.pipeline import repair

    findings = repair.verify(Collection(collection), ConsoleProgress())
    for line in findings.repaired + findings.unrepaired:
        print(plain(line))
    print(
        f"{findings.checked:,} frames checked, {len(findings.repaired)} repairs, {len(findings.unrepaired)} faults left"
    )
    if findings.unrepaired:
        raise typer.Exit(FAILED)


@command()
def repoint(
    source: Annotated[str, Argument(help="The source's name, as `status` shows it.")],
    root: Annotated[Path, Argument(help="Where it is now.")],
    collection: Folder = DEFAULT_FOLDER,
) -> None:
    """Say where a source has moved to."""
    from indexer.pipeline import repair

    repair.repoint(Collection(collection), source, root)


Traces = Annotated[list[Path], Argument(help="JSON files of traces and gold objects.")]
ImageFolder = Annotated[
    Path | None, Option("--images", help="Where the traces' file names start.  [default: the first file's folder]")
]
MaxError = Annotated[float, Option(help="Drop a worker with a larger share of wrong clicks on the gold objects.")]
Clean = Annotated[bool, Option("--clean/--raw", help="Drop the Ask'nSeek clues that contradict an `on` clue.")]

crowd = typer.Typer(help="Make masks from the traces of many workers.", no_args_is_help=True)
app.add_typer(crowd, name="crowd")


class ClickOrder(TyperCommand):
    """Lets one --on or --off take several points, and notes in which order the two came."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt: list[str] = []
        for word in args:
            if spelt[-2:-1] in (["--on"], ["--off"]) and re.fullmatch(r"[-\d.]+,[-\d.]+", word):
                spelt.append(spelt[-2])
            spelt += word.split("=", 1) if word.startswith(("--on=", "--off=")) else [word]
        ctx.meta["kinds"] = [word == "--on" for word in spelt if word in ("--on", "--off")]
        return super().parse_args(ctx, spelt)


@command(cls=ClickOrder)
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
    from search_api.regions import Box, mask_png
    from search_api.segmentation import export, methods
    from search_api.segmentation.prompts import Click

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
    print(
        json.dumps(result.as_json()) if as_json else f"{result.mask.area():,} pixels, box {result.mask.box() or 'none'}"
    )


def open_crowd(traces: list[Path], images: Path | None, collection: Path, max_error: float, clean: bool = True) -> Any:
    from search_api.crowds.crowd import Crowd
    from search_api.crowds.files import images_in
    from search_api.crowds.traces import read_campaign

    return Crowd(read_campaign(traces), images_in(images or traces[0].parent, collection), max_error, clean)


@command(crowd)
def clean(traces: Traces) -> None:
    """Print the traces without the Ask'nSeek clues that contradict an `on` clue."""
    from search_api.crowds.crowd import cleaned
    from search_api.crowds.traces import read_campaign

    print(json.dumps(cleaned(read_campaign(traces)).as_json()))


@command(crowd)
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


@command(crowd)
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


@command(crowd)
def fuse(
    traces: Traces,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the PNG masks and coco.json.")],
    images: ImageFolder = None,
    collection: Folder = DEFAULT_FOLDER,
    method: Annotated[str, Option(help="map, best-candidate or grabcut.")] = "map",
    threshold: Annotated[float, Option(help="The chance above which the map is the object.")] = THRESHOLD,
    maps: Annotated[bool, Option("--maps", help="Also write the probability maps.")] = False,
    max_error: MaxError = MAX_ERROR,
    clean: Clean = True,
) -> None:
    """Make one mask for each object from all trusted workers."""
    from search_api.crowds.files import write_masks

    writable(output / "coco.json", *traces)
    written = write_masks(open_crowd(traces, images, collection, max_error, clean), method, threshold, output, maps)
    for subject, path in written.items():
        if path:
            print(plain(f"{path}: {subject}"))
        else:
            tell(f"skipped {subject}: no trusted worker showed where it is")
    if not all(written.values()):
        raise typer.Exit(SKIPPED)


def main() -> None:
    gc.set_threshold(50_000)  # torch and a large catalog are millions of objects, which the default scans over and over
    atexit.register(gc.freeze)  # and would scan once more on the way out
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    os.environ.setdefault("HF_HUB_VERBOSITY", "critical")  # its retries and hints would bury our one line
    app()


if __name__ == "__main__":
    main()
