"""`resight index`."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from indexer.errors import BadInput
from search_api.commands.console import ConsoleProgress
from search_api.commands.options import DEFAULT_FOLDER, SKIPPED, Engine, Folder

Preset = Annotated[
    str | None, Option(metavar="fast|default|accurate", help="Which networks to use. The collection remembers it.")
]


def index(
    sources: Annotated[list[Path], Argument(help="Folders or files of photographs and video.")],
    collection: Folder = DEFAULT_FOLDER,
    engine: Engine = None,
    fps: Annotated[float | None, Option(help="Frames a second to take from video.  [default: 1]")] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Take only the I-th of N parts of the files, from 1.")] = "1/1",
    confirm_deletions: Annotated[
        bool, Option("--confirm-deletions", help="Take missing files for deleted, even from an emptied folder.")
    ] = False,
    preset: Preset = None,
) -> None:
    """Bring these sources up to date; others are left alone."""
    from indexer.pipeline.update import Options, update

    if not (parts := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)):
        raise BadInput(f"a shard is written I/N, such as 2/4, not {shard!r}")
    options = Options(engine, fps, (int(parts[1]), int(parts[2])), confirm_deletions, preset)
    report = update(collection, sources, options, ConsoleProgress())
    print(
        f"{report.indexed:,} files indexed ({report.frames:,} frames), {report.unchanged:,} unchanged, "
        f"{report.removed:,} removed, {len(report.problems):,} skipped"
    )
    if report.problems:
        raise typer.Exit(SKIPPED)
