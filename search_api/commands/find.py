"""`resight find`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from indexer.errors import BadInput, Unavailable, Unreadable
from indexer.store.files import write_atomic
from indexer.store.records import readable
from search_api.commands import options
from search_api.commands.console import ConsoleProgress, tell
from search_api.commands.examples import GivenExamples

if TYPE_CHECKING:
    from search_api.appearances.appearance import Sought
    from search_api.appearances.exports.findings import Findings


class _FindingProgress(ConsoleProgress):
    """A file with a problem is not skipped here, but answered from its keyframes."""

    def problem(self, path: str, cause: str) -> None:
        with self.lock:
            tell(f"{path}: {cause}")


def find(
    output: Annotated[
        Path, Option("--output", "-o", help="The file to write: .json, .csv, .vtt, .edl, .otio or .html.")
    ],
    images: Annotated[list[str] | None, Argument(help=options.IMAGES_HELP)] = None,
    collection: options.Folder = options.DEFAULT_FOLDER,
    box: options.Boxes = None,
    mask: options.Masks = None,
    name: Annotated[str, Option(help="What to call the object. The default is the first image's name.")] = "",
    topics: Annotated[Path | None, Option(help="A topics file, to find many objects in one pass.")] = None,
    source: options.Sources = None,
    path_prefix: options.PathPrefix = "",
    kind: options.Kind = "",
    since: options.Since = "",
    until: options.Until = "",
    where: options.Where = None,
    added_since: options.AddedSince = "",
    added_until: options.AddedUntil = "",
    min_confidence: options.MinConfidence = options.LIKELY,
    clips: Annotated[Path | None, Option(metavar="DIR", help="Also cut a clip of each appearance into here.")] = None,
) -> None:
    """List every appearance of an object, with its times and its moving box."""
    from search_api.appearances import finder
    from search_api.appearances.appearance import Sought
    from search_api.appearances.exports.findings import Findings
    from search_api.appearances.exports.formats import format_of
    from search_api.retrieval.question import Conditions
    from search_api.retrieval.where import parse_where
    from search_api.service.core import Service

    if bool(images) == bool(topics):
        raise BadInput("give example images or --topics" + (", not both" if images else ""))
    if topics and (box or mask or name):
        raise BadInput("--box, --mask and --name go with images: a topics file has its own")
    given, chosen = GivenExamples.parse(images, box, mask), format_of(output)
    if clips and output.resolve() in (clips.resolve(), *clips.resolve().parents):
        raise BadInput(f"{output} cannot be both the file to write and a folder for the clips")
    options.writable(output, topics, *given.files)
    for folder in filter(None, (output.resolve().parent, clips)):
        options.writable_folder(folder)

    service = Service(collection, ConsoleProgress())
    if topics:
        sought = _read_topics(topics)
    else:
        sought = [Sought(readable(name.strip() or Path(given.images[0]).stem), given.open(service))]
    fields = parse_where(where or [])
    conditions = Conditions(source or [], path_prefix, kind, since, until, fields, added_since, added_until)
    found = list(finder.find(service, sought, conditions, min_confidence, _FindingProgress()))
    findings = Findings(service, [topic.name for topic in sought], found)
    write_atomic(output.resolve(), chosen.write(findings))
    for line in (*_summary(findings, output), *chosen.notes(findings)):
        tell(line)
    if clips and not _cut_clips(findings, clips):
        raise Exit(options.SKIPPED)


def _read_topics(path: Path) -> "list[Sought]":
    from search_api.appearances.appearance import Sought
    from search_api.evaluation.topics import read_topics

    return [Sought(topic.id, topic.examples(), topic.text) for topic in read_topics(path)]


def _summary(findings: "Findings", output: Path) -> list[str]:
    from search_api.appearances.exports.findings import counted, file_of

    appearances = findings.appearances
    files = set(map(file_of, appearances))
    lines = [f"{counted(len(appearances), 'appearance')} in {counted(len(files), 'file')}: see {output}"]
    found = {each.topic for each in appearances}
    if not len(findings.service.table()):
        lines.append(options.EMPTY)
    elif absent := [topic for topic in findings.topics if topic not in found]:
        lines.append(f"not found: {', '.join(absent)}")
    if rough := sum(each.keyframes_only for each in appearances):
        lines.append(f"{counted(rough, 'appearance')} came from keyframes only, with rough times and boxes")
    return lines


def _cut_clips(findings: "Findings", folder: Path) -> bool:
    """Returns whether all could be cut."""
    from search_api.appearances.exports.clips import named_clips, write_clip
    from search_api.appearances.exports.findings import counted

    progress, written = ConsoleProgress(), 0
    if findings.in_video:
        progress.stage("Cutting clips", sum(each.seconds for each in findings.in_video))
    for name, appearance in named_clips(findings):
        try:
            write_clip(findings.footage(appearance.content), appearance, folder / name)
            written += 1
        except (Unavailable, Unreadable) as error:
            progress.problem(name, str(error))
        progress.advance(appearance.seconds)
    tell(f"{counted(written, 'clip')} in {folder}")
    return written == len(findings.in_video)
