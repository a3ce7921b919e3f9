"""`resight serve`: the application under waitress."""

import json
import logging
import os
import resource
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from flask import Flask
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server
from waitress.task import ErrorTask

from indexer.errors import BadInput, ResightError
from indexer.parallel import pool
from indexer.store.collection import Collection
from search_api.http.access import Access
from search_api.http.app import create_app
from search_api.http.bodies import MAX_BODY, TOO_LARGE
from search_api.http.context import MAX_WAITING, turns
from search_api.http.observing import log
from search_api.monitoring.monitor import Monitor
from search_api.monitoring.outlets import Outlet
from search_api.monitoring.running import Teller
from search_api.service.core import Service
from search_api.service.uploads import DEFAULT_QUOTA_MB
from search_api.values.budget import DEFAULT_MB, MB
from search_api.values.decoding import isolated

LIGHT_THREADS = 16  # beyond those that heavy requests can hold, so that thumbnails and refusals never queue behind them
MAX_DECODERS = 8  # processes; the default memory budget holds no more photographs at once
MAX_CONNECTIONS, CROWDED = 500, 400
IDLE_SECONDS, CROWDED_IDLE_SECONDS = 120, 2  # then a connection is closed; a player asks for the rest when it goes on
SWEEP_SECONDS = 3600  # between two looks for expired uploads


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
    """waitress closes an idle connection only once its socket takes more bytes, which a paused player's never does."""

    error_task_class = _JsonErrorTask

    def writable(self) -> bool:
        crowded = len(self.server.active_channels) > CROWDED
        idle = time.time() - self.last_activity
        if not self.requests and idle > (CROWDED_IDLE_SECONDS if crowded else IDLE_SECONDS):
            self.will_close = True
            with suppress(OSError):  # the client has gone already
                self.socket.shutdown(socket.SHUT_RDWR)
        return super().writable()


def http_server(app: Flask, listener: socket.socket) -> BaseWSGIServer:
    """waitress, ready to `run`."""
    server = create_server(
        app,
        sockets=[listener],
        threads=turns() + MAX_WAITING + LIGHT_THREADS,
        max_request_body_size=MAX_BODY,
        connection_limit=MAX_CONNECTIONS,
        asyncore_use_poll=True,  # `select` fails once a file's number passes 1,023
        ident="Resight",
    )
    server.channel_class = _Channel
    return server


def serve(
    folder: Path, host: str, port: int, ready: Callable[[str], None], outlets: Sequence[Outlet], teller: Teller
) -> None:
    """Until interrupted. It listens at once, and calls `ready` with its URL when it is warm.

    Where it may write, it also checks new files for the standing topics, and sends the alerts to the `outlets`.
    """
    access = Access.from_environment(host)
    memory = _megabytes("RESIGHT_DECODE_MB", DEFAULT_MB, least=512)
    quota = _megabytes("RESIGHT_UPLOADS_MB", DEFAULT_QUOTA_MB, least=1)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S")
    log.setLevel(logging.INFO)
    _allow_open_files()
    with _listen(host, port) as listener, isolated(min(turns(), MAX_DECODERS), memory):
        pool()  # before the threads below each take a heap
        service = Service(Collection.create(folder).folder)
        if outlets:
            service.collection.check_writable()
        service.uploads.quota = quota
        app = create_app(service, access)
        loop = threading.Thread(target=http_server(app, listener).run, daemon=True)
        loop.start()
        service.warm()
        app.extensions["resight"].warm.set()
        shown_host = f"[{host}]" if ":" in host else host
        ready(f"http://{shown_host}:{listener.getsockname()[1]}")
        with Monitor(service, outlets, teller).running() if service.collection.is_writable else nullcontext():
            while loop.is_alive():
                _sweep_uploads(service)
                loop.join(SWEEP_SECONDS)


def _sweep_uploads(service: Service) -> None:
    try:
        service.uploads.sweep()
    except OSError as error:
        log.warning("expired uploads cannot be deleted: %s", error)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ResightError(
            f"cannot listen on {host}, port {port} ({error.strerror}): give another --port or --host"
        ) from error


def _megabytes(variable: str, default: int, least: int) -> int:
    """The bytes that an environment variable gives in MB."""
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or int(text) < least:
        raise BadInput(f"{variable} is a whole number of megabytes, at least {least}, not {text!r}")
    return int(text) * MB


def _allow_open_files() -> None:
    """Each connection may hold a file besides its socket, and the usual limit of 1,024 would not do for all."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 8 * MAX_CONNECTIONS if most == resource.RLIM_INFINITY else min(8 * MAX_CONNECTIONS, most)
    if 0 < allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
