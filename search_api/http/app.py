"""The Flask application: its routes, its errors, and its OpenAPI document at /api/openapi.json."""

import errno
from importlib.metadata import version
from typing import Any, cast

from apiflask import APIFlask, HTTPError
from flask import Response, jsonify, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from indexer.errors import BadInput, Busy, Full, NotFound, ResightError, TooLarge, Unavailable
from search_api.http import (
    alerts,
    appearance_files,
    appearances,
    bodies,
    browse,
    collection,
    compare,
    crowds,
    exports,
    games,
    jobs,
    media,
    page,
    search,
    segment,
    workbench,
)
from search_api.http.access import Access
from search_api.http.context import Context
from search_api.http.observing import observe
from search_api.monitoring.inbox import Inbox
from search_api.service.core import Service
from search_api.values.faults import explain

BLUEPRINTS = (
    alerts,
    appearance_files,
    appearances,
    browse,
    collection,
    compare,
    crowds,
    exports,
    games,
    jobs,
    media,
    page,
    search,
    segment,
    workbench,
)
STATUSES = (
    (NotFound, 404),
    (TooLarge, 413),
    (BadInput, 400),
    (Busy, 429),
    (Full, 507),
    (Unavailable, 503),
    (ResightError, 500),
)
ERROR_SCHEMA = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
}


def create_app(service: Service, access: Access) -> APIFlask:
    """The application for one collection."""
    app = APIFlask(
        __name__,
        title="Resight",
        version=version("resight"),
        spec_path="/api/openapi.json",
        docs_path=None,
        static_folder=None,  # type: ignore[arg-type]
    )
    app.config.update(bodies.LIMITS, OPENAPI_VERSION="3.1.0", VALIDATION_ERROR_STATUS_CODE=400)
    app.config.update(HTTP_ERROR_SCHEMA=ERROR_SCHEMA, VALIDATION_ERROR_SCHEMA=ERROR_SCHEMA, AUTO_SERVERS=False)
    app.request_class = bodies.CountingRequest
    app.extensions["resight"] = Context(service, access, Inbox(service.collection))
    for module in BLUEPRINTS:
        app.register_blueprint(module.blueprint)
    observe(app)
    app.before_request(access.check)
    app.before_request(bodies.pay_for_json)
    app.teardown_request(bodies.give_back)
    app.after_request(_harden)
    app.after_request(_hand_range_to_server)
    app.spec_processor(_complete)
    for kind in (HTTPError, HTTPException, ResightError, ValidationError, RecursionError, OSError):
        app.register_error_handler(kind, _explain)
    return app


def _harden(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _hand_range_to_server(response: Response) -> Response:
    """Werkzeug reads a range of a file out in the request's thread, which a paused video player would then hold for
    good. Given the file itself, the server sends `Content-Length` bytes as the client takes them, in no thread."""
    if response.status_code == 206 and response.direct_passthrough and "wsgi.file_wrapper" in request.environ:
        file = cast(Any, response.response).iterable
        file.seek(response.content_range.start)
        response.response = file
    return response


def _explain(error: Exception) -> Response:
    headers: list[tuple[str, str]] = []
    if isinstance(error, ResightError):
        status, message = next(code for kind, code in STATUSES if isinstance(error, kind)), str(error)
    elif isinstance(error, HTTPError):  # APIFlask's report of a body or query that does not fit its model
        status, cause = error.status_code, error.__cause__
        message = explain(cause) if isinstance(cause, ValidationError) else error.message or ""
    elif isinstance(error, HTTPException):
        status = error.code or 500
        message = bodies.limit_passed() if isinstance(error, RequestEntityTooLarge) else str(error.description)
        headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    elif isinstance(error, OSError):
        status, message = 507 if error.errno == errno.ENOSPC else 503, f"the collection's disk failed: {error.strerror}"
    else:
        status, message = 400, explain(error) if isinstance(error, ValidationError) else "the JSON is nested too deeply"
    response = jsonify(error=message)
    response.status_code = status
    response.headers.extend([*headers, ("Retry-After", "1")] if status in (429, 503) else headers)
    if name := _python_name(error):
        response.headers["Resight-Error"] = name
    return response


def _python_name(error: Exception) -> str:
    """That of the class which the same failure has in Python, or empty if it is one of HTTP alone."""
    if isinstance(error, ResightError):
        return type(error).__name__
    misfit = error if isinstance(error, ValidationError) else error.__cause__
    if isinstance(misfit, ValidationError) and misfit.errors()[0]["type"] in ("too_long", "string_too_long"):
        return TooLarge.__name__
    return ""


def _complete(spec: Any) -> Any:
    """Adds what APIFlask cannot say: forms beside JSON, tokens, and the errors that any route can give."""
    spec.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{}, {"token": []}]
    for operation in (operation for path in spec["paths"].values() for operation in path.values()):
        if form := operation.pop("x-multipart", None):
            body = operation.setdefault("requestBody", {"required": True, "content": {}})
            body["content"]["multipart/form-data"] = form
        failure = {"description": "What went wrong", "content": {"application/json": {"schema": ERROR_SCHEMA}}}
        operation["responses"]["default"] = failure
    return spec
