"""What a route can reach: the service, and a turn on the processor."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import ParamSpec, TypeVar

from flask import current_app

from indexer.errors import Busy
from indexer.parallel import cores
from search_api.http.access import Access
from search_api.http.bodies import pay_for_form
from search_api.monitoring.inbox import Inbox
from search_api.service.core import Service
from search_api.service.jobs import Jobs

P = ParamSpec("P")
R = TypeVar("R")

MAX_WAITING = 16  # requests that may wait for a turn; the next is refused
MAX_DOWNLOADS = 3  # that are being made or sent, for those who may write and as many for those who may only read


def turns() -> int:
    """How many requests may compute at once."""
    return max(2, cores())


def _download_places() -> dict[str, threading.Semaphore]:
    return {role: threading.Semaphore(MAX_DOWNLOADS) for role in ("read", "write")}


@dataclass
class Context:
    """What all requests to one application share."""

    service: Service
    access: Access
    inbox: Inbox
    jobs: Jobs = field(default_factory=Jobs)
    warm: threading.Event = field(default_factory=threading.Event)
    running: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(turns()))
    admitted: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(turns() + MAX_WAITING))
    downloads: dict[str, threading.Semaphore] = field(default_factory=_download_places)


def context() -> Context:
    """That of the request in hand."""
    return current_app.extensions["resight"]


def service() -> Service:
    """The open collection of the request in hand."""
    return context().service


def may_write() -> bool:
    """Whether the request in hand has the rights of a write token."""
    return context().access.caller() == "write"


@contextmanager
def admitted() -> Iterator[None]:
    """For work that keeps its thread for long. It is refused when too few threads would be left for light requests."""
    if not context().admitted.acquire(blocking=False):
        raise Busy("the server is busy: try again in a moment")
    try:
        yield
    finally:
        context().admitted.release()


def heavy(view: Callable[P, R]) -> Callable[P, R]:
    """For a view that decodes or computes: only a few run at once, and only a few wait."""

    @wraps(view)
    def in_turn(*arguments: P.args, **named: P.kwargs) -> R:
        with admitted(), context().running:
            pay_for_form()
            return view(*arguments, **named)

    return in_turn
