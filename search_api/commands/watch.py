"""`resight watch`, and the options by which it and `resight serve` send alerts."""

import os
import threading
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from indexer.errors import BadInput
from search_api.commands import options
from search_api.commands.console import tell
from search_api.commands.index import Preset, Table

if TYPE_CHECKING:
    from search_api.monitoring.outlets import Outlet
    from search_api.monitoring.running import Teller

SETTLE = 10.0  # seconds. A copy over a network seldom stalls for longer, and an alert still comes within a minute
DAY = 86_400

AlertsFile = Annotated[
    str | None, Option("--alerts", metavar="FILE", help="Add each alert to this file as a line of JSON; - is stdout.")
]
WebhookUrl = Annotated[
    str | None,
    Option(
        "--webhook",
        metavar="URL",
        envvar="RESIGHT_WEBHOOK_URL",
        help="Post each alert to this address, signed with RESIGHT_WEBHOOK_SECRET.",
    ),
]


def watch(
    sources: Annotated[
        list[str] | None, Argument(help="Folders, on disk or as s3://bucket/prefix. With none, it only checks.")
    ] = None,
    collection: options.Folder = options.DEFAULT_FOLDER,
    alerts: AlertsFile = None,
    webhook: WebhookUrl = None,
    metadata: Table = None,
    settle: Annotated[
        float, Option(metavar="SECONDS", help="How long a file must stay as it is before it is read.")
    ] = SETTLE,
    interval: Annotated[
        float | None, Option(metavar="SECONDS", help="Between two listings.  [default: 2, and 10 with a bucket]")
    ] = None,
    once: Annotated[bool, Option("--once", help="Deal with what is there now, and end.")] = False,
    engine: options.Engine = None,
    fps: Annotated[float | None, Option(help="Frames a second to take from video.  [default: 1]")] = None,
    preset: Preset = None,
    confirm_deletions: Annotated[
        bool, Option("--confirm-deletions", help="Take missing files for deleted, even from an emptied folder.")
    ] = False,
) -> None:
    """Index what arrives in these sources, and raise alerts for the standing topics."""
    from indexer.pipeline.run import Options
    from indexer.store.sources import parse_location
    from search_api.monitoring import watch as watching
    from search_api.monitoring.watcher import Watcher, Watching

    if not 0 <= settle <= DAY or (interval is not None and not 0 < interval <= DAY):
        raise BadInput(f"--settle is from 0 to {DAY:,} seconds, and --interval too, but more than 0")
    if not sources and (metadata or engine or fps or preset or confirm_deletions):
        raise BadInput("--metadata, --engine, --fps, --preset and --confirm-deletions need a source to watch")
    roots, outlets, teller = [parse_location(source) for source in sources or []], outlets_of(alerts, webhook), log()
    how = Watching(settle, interval, None if metadata is None else parse_location(metadata))
    indexing = Options(engine, fps, confirm_deletions=confirm_deletions, preset=preset)
    opener = partial(Watcher, collection, roots, indexing, how, teller) if roots else None
    if not once:
        watching.watch(collection, opener, outlets, teller, threading.Event())
    elif not watching.watch_once(collection, opener, settle, outlets, teller):
        raise Exit(options.SKIPPED)


def outlets_of(alerts: str | None, webhook: str | None) -> "list[Outlet]":
    """Those that the options name. What cannot work is refused now, and not at the first alert."""
    from search_api.monitoring.outlets import SECRET_VARIABLE, Lines, StandardOutput, Webhook

    outlets: list[Outlet] = [Webhook(webhook, os.environ.get(SECRET_VARIABLE, "").strip())] if webhook else []
    if alerts in ("-", "/dev/stdout"):
        outlets.append(StandardOutput())
    elif alerts is not None:
        path = options.writable(Path(alerts))
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is no plain file: to write to a pipe, give --alerts - and redirect the output")
        outlets.append(Lines(path))
    return outlets


def log() -> "Teller":
    """Lines on stderr, each with its time."""
    from search_api.monitoring.running import Teller

    return Teller(lambda line: tell(f"{datetime.now().isoformat(timespec='seconds')} {line}"))
