"""`resight serve`."""

from typing import Annotated

from typer import Option

from search_api.commands.console import tell
from search_api.commands.options import DEFAULT_FOLDER, Folder


def serve(
    collection: Folder = DEFAULT_FOLDER,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs tokens.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Answer over HTTP."""
    from search_api.http import server

    server.serve(collection, host, port, lambda url: tell(f"Resight is ready at {url}"))
