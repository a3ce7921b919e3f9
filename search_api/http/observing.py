"""A log line for each request, and Prometheus metrics at /metrics."""

import logging
import time
from urllib.parse import quote

from apiflask import APIFlask
from flask import Response, g, request
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from search_api.http.context import service
from search_api.http.forms import media

log = logging.getLogger("resight.requests")


def observe(app: APIFlask) -> None:
    """Neither holds a header, a query or a body, so neither can hold a token."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    seconds = Histogram("resight_request_seconds", "Time to answer", ["route", "status"], registry=registry)
    Gauge("resight_frames", "Searchable frames", registry=registry).set_function(lambda: len(service().table()))

    @app.before_request
    def start() -> None:
        g.started = time.perf_counter()

    @app.after_request
    def finish(response: Response) -> Response:
        taken = time.perf_counter() - g.started
        route = f"{request.method} {request.url_rule.rule}" if request.url_rule else "unknown"
        seconds.labels(route, response.status_code).observe(taken)
        facts = (request.remote_addr, quote(request.method), quote(request.path), response.status_code, 1000 * taken)
        log.info("%s %s %s %d %.0f ms", *facts)
        return response

    @app.get("/metrics")
    @app.doc(responses=media("text/plain", "In Prometheus's format"))
    def metrics() -> Response:
        """Requests by route and status, frames, and the process's memory and processor time."""
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
