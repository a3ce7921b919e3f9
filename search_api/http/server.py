"""`resight serve`: the application under waitress."""

import json
import logging
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask

from indexer.errors import ResightError
from indexer.parallel import pool
from indexer.store.collection import Collection
from search_api.http.access import Access
from search_api.http.app import MAX_BODY, TOO_LARGE, create_app
from search_api.http.context import MAX_WAITING, turns
from search_api.http.observing import log
from search_api.service.core import Service

LIGHT_THREADS = 16  # beyond those that heavy requests can hold, so that thumbnails and refusals never queue behind them


class _JsonErrorTask(ErrorTask):
    """waitress itself refuses a request that is too large or malformed, before the body is read, and in plain text."""

    def execute(self) -> None:
        error = self.request.error
        body = json.dumps({"error": TOO_LARGE if error.code == 413 else error.body}).encode()
        self.status, self.content_length = f"{error.code} {error.reason}", len(body)
        self.response_headers.append(("Content-Type", "application/json"))
        self.set_close_on_finish()
        self.write(body)


class _Channel(HTTPChannel):
    error_task_class = _JsonErrorTask


def serve(folder: Path, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Until interrupted. It listens at once, and calls `ready` with its URL when it is warm."""
    access = Access.from_environment(host)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S")
    log.setLevel(logging.INFO)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ResightError(
            f"cannot listen on {host}, port {port} ({error.strerror}): give another --port or --host"
        ) from error
    pool()  # before the threads below each take a heap
    service = Service(Collection.create(folder).folder)
    app = create_app(service, access)
    threads = turns() + MAX_WAITING + LIGHT_THREADS
    server = create_server(
        app, sockets=[listener], threads=threads, max_request_body_size=MAX_BODY, connection_limit=500, ident="Resight"
    )
    server.channel_class = _Channel
    loop = threading.Thread(target=server.run, daemon=True)
    loop.start()
    service.warm()
    app.extensions["resight"].warm.set()
    ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    loop.join()
