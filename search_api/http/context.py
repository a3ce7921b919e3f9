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
from search_api.service.core import Service
from search_api.service.jobs import Jobs

P = ParamSpec("P")
R = TypeVar("R")

MAX_WAITING = 16  # requests that may wait for a turn; the next is refused


def turns() -> int:
    return max(2, cores())


@dataclass
class Context:
    service: Service
    access: Access
    jobs: Jobs = field(default_factory=Jobs)
    warm: threading.Event = field(default_factory=threading.Event)
    running: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(turns()))
    admitted: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(turns() + MAX_WAITING))


def context() -> Context:
    return current_app.extensions["resight"]


def service() -> Service:
    return context().service


def heavy(view: Callable[P, R]) -> Callable[P, R]:
    """For a view that decodes or computes: only a few run at once, which bounds memory, and only a few wait."""

    @wraps(view)
    def in_turn(*arguments: P.args, **named: P.kwargs) -> R:
        if not context().admitted.acquire(blocking=False):
            raise Busy("the server is busy: try again in a moment")
        try:
            with context().running:
                return view(*arguments, **named)
        finally:
            context().admitted.release()

    return in_turn
