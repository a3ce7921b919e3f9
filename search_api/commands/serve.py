"""`resight serve`."""

from typing import Annotated

from typer import Option

from search_api.commands.console import tell
from search_api.commands.options import DEFAULT_FOLDER, Folder
from search_api.commands.watch import AlertsFile, WebhookUrl, log, outlets_of


def serve(
    collection: Folder = DEFAULT_FOLDER,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs tokens.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    alerts: AlertsFile = None,
    webhook: WebhookUrl = None,
) -> None:
    """Answer over HTTP, and raise alerts for the standing topics."""
    from search_api.http import server

    server.serve(
        collection, host, port, lambda url: tell(f"Resight is ready at {url}"), outlets_of(alerts, webhook), log()
    )
