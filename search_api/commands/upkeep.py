"""The commands that look after a collection: `status`, `remove`, `rebuild`, `verify` and `repoint`."""

import json
import sys
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from indexer.store.collection import Collection
from search_api.commands.console import ConsoleProgress, plain, print_table, tell
from search_api.commands.index import Preset
from search_api.commands.options import (
    DEFAULT_FOLDER,
    FAILED,
    AsJson,
    Engine,
    Folder,
)


def status(collection: Folder = DEFAULT_FOLDER, as_json: AsJson = False) -> None:
    """Show what the collection holds."""
    from indexer.store.status import Watcher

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


def remove(
    paths: Annotated[list[str], Argument(help="Indexed files or folders, or a source's name or root.")],
    collection: Folder = DEFAULT_FOLDER,
    undo: Annotated[bool, Option("--undo", help="Let the next `index` take removed files again.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask at a terminal, even if people's work uses a file.")] = False,
) -> None:
    """Take files out of the collection and keep them out. The originals stay, except uploads to the library."""
    from indexer.pipeline import removal
    from indexer.pipeline.migration import open_collection

    opened = open_collection(collection, ConsoleProgress())
    if undo:
        print(f"{removal.readmit(opened, paths):,} files may be indexed again")
        return
    _warn_of_uses(opened, paths, ask=sys.stdin.isatty() and not yes)
    outcomes = removal.remove(opened, paths)  # the paths are text, since a `Path` would read ./2024 as 2024
    for removed in outcomes:
        what = f"the source {removed.source.name} at {removed.location}" if removed.source else removed.location
        if removed.uploads:
            way_back = f"{removed.uploads:,} uploads are deleted"
        else:
            way_back = "`resight index` adds it again" if removed.source else "--undo lets it in again"
        tell(f"removed {what}: {removed.files:,} files; {way_back}")
    print(f"{sum(removed.files for removed in outcomes):,} files removed")


def _warn_of_uses(collection: Collection, targets: list[str], ask: bool) -> None:
    from indexer.pipeline.targets import location_of
    from search_api.workbench.uses import work_using

    catalog = collection.catalog()
    uses = work_using(collection, catalog, [location_of(catalog, target) for target in targets])
    for use in uses:
        tell(f"warning: this removes {use}")
    if uses and ask and not typer.confirm("That work will go on without it. Remove all the same?", err=True):
        raise typer.Exit(FAILED)


def rebuild(collection: Folder = DEFAULT_FOLDER, engine: Engine = None, preset: Preset = None) -> None:
    """Build the search index anew from the stored features. Originals are read only for features that are missing."""
    from indexer.pipeline import repair

    repair.rebuild(Collection(collection), engine, ConsoleProgress(), preset)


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


def repoint(
    source: Annotated[str, Argument(help="The source's name, as `status` shows it.")],
    root: Annotated[str, Argument(help="Where it is now: a path, or s3://bucket/prefix.")],
    collection: Folder = DEFAULT_FOLDER,
) -> None:
    """Say where a source has moved to."""
    from indexer.pipeline import repair
    from indexer.pipeline.migration import open_collection
    from indexer.store.sources import parse_location

    location = parse_location(root)
    repair.repoint(open_collection(collection, ConsoleProgress()), source, location)
