"""`resight index`."""

import re
from typing import Annotated

import typer
from typer import Argument, Option

from indexer.errors import BadInput
from search_api.commands.console import ConsoleProgress, tell
from search_api.commands.options import DEFAULT_FOLDER, SKIPPED, Engine, Folder

Preset = Annotated[
    str | None, Option(metavar="fast|default|accurate", help="Which networks to use. The collection remembers it.")
]
Table = Annotated[
    str | None,
    Option(metavar="TABLE", help="Own fields: a CSV or .xlsx file with a column `path`, and one for each field."),
]


def index(
    sources: Annotated[
        list[str], Argument(help="Folders or files of photographs and video, on disk or as s3://bucket/prefix.")
    ],
    collection: Folder = DEFAULT_FOLDER,
    engine: Engine = None,
    fps: Annotated[float | None, Option(help="Frames a second to take from video.  [default: 1]")] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Take only the I-th of N parts of the files, from 1.")] = "1/1",
    confirm_deletions: Annotated[
        bool, Option("--confirm-deletions", help="Take missing files for deleted, even from an emptied folder.")
    ] = False,
    preset: Preset = None,
    metadata: Table = None,
) -> None:
    """Bring these sources up to date; others are left alone."""
    from indexer.pipeline.metadata import index_described
    from indexer.pipeline.run import Options
    from indexer.store.sources import parse_location
    from search_api.values.metadata_table import MetadataTable, read_metadata

    if not (parts := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)):
        raise BadInput(f"a shard is written I/N, such as 2/4, not {shard!r}")
    options = Options(engine, fps, (int(parts[1]), int(parts[2])), confirm_deletions, preset)
    roots = [parse_location(source) for source in sources]
    table = MetadataTable([], []) if metadata is None else read_metadata(parse_location(metadata))
    for note in table.notes:
        tell(note)
    report = index_described(collection, roots, options, table.entries, ConsoleProgress())
    print(
        f"{report.indexed:,} files indexed ({report.frames:,} frames), {report.unchanged:,} unchanged, "
        f"{report.removed:,} removed, {len(report.problems):,} skipped"
    )
    if metadata is not None:
        print(f"the metadata of {report.described:,} files changed, {len(report.unmatched):,} rows skipped")
    if report.problems or report.unmatched:
        raise typer.Exit(SKIPPED)
