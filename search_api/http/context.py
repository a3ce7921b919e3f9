"""What a route can reach: the service, and a turn on the processor."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import ParamSpec, TypeVar

from flask import current_app

from indexer.errors import Busy
from indexer.parallel import cores
from search_api.http.access import Access
from search_api.http.bodies import pay_for_form
from search_api.service.core import Service
from search_api.service.jobs import Jobs

P = ParamSpec("P")
R = TypeVar("R")

MAX_WAITING = 16  # requests that may wait for a turn; the next is refused


def turns() -> int:
    """How many requests may compute at once."""
    return max(2, cores())


@dataclass
class Context:
    """What all requests to one application share."""

    service: Service
    access: Access
    jobs: Jobs = field(default_factory=Jobs)
    warm: threading.Event = field(default_factory=threading.Event)
    running: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(turns()))
    admitted: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(turns() + MAX_WAITING))


def context() -> Context:
    """That of the request in hand."""
    return current_app.extensions["resight"]


def service() -> Service:
    """The open collection of the request in hand."""
    return context().service


def may_write() -> bool:
    """Whether the request in hand has the rights of a write token."""
    return context().access.caller() == "write"


def heavy(view: Callable[P, R]) -> Callable[P, R]:
    """For a view that decodes or computes: only a few run at once, and only a few wait."""

    @wraps(view)
    def in_turn(*arguments: P.args, **named: P.kwargs) -> R:
        if not context().admitted.acquire(blocking=False):
            raise Busy("the server is busy: try again in a moment")
        try:
            with context().running:
                pay_for_form()
                return view(*arguments, **named)
        finally:
            context().admitted.release()

    return in_turn
