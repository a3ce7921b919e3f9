"""The web page's own files, and signing in to it."""

from pathlib import Path
from typing import Annotated

from apiflask import APIBlueprint
from flask import Response, jsonify, request, send_from_directory
from pydantic import BaseModel, Field
from werkzeug.exceptions import Forbidden, NotFound

from search_api.http.access import COOKIE, public
from search_api.http.context import context
from search_api.http.forms import media
from search_api.values.schemas import Body

blueprint = APIBlueprint("page", __name__)

FOLDER = Path(__file__).parent.parent / "page"
# Stated here, since on Windows any installer can change the type that Python guesses, and modules need the right one.
TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class SignIn(Body):
    token: Annotated[str, Field(max_length=1024)]


class Session(BaseModel):
    role: str = Field(description="`write`, `read`, or empty for a caller who must sign in")
    tokens: bool = Field(description="Whether this server asks for tokens at all")


def _session(role: str) -> Response:
    return jsonify(Session(role=role, tokens=not context().access.role("")).model_dump())


@blueprint.get("/")
@blueprint.doc(responses=media("text/html", "The page"))
@public
def page() -> Response:
    """The workbench."""
    return send_from_directory(FOLDER, "index.html")


@blueprint.get("/static/<path:name>")
@blueprint.doc(responses=media("*/*", "A script, style sheet or icon"))
@public
def static_file(name: str) -> Response:
    """A part of the page."""
    if not (kind := TYPES.get(Path(name).suffix)):
        raise NotFound
    return send_from_directory(FOLDER / "static", name, mimetype=kind)


@blueprint.get("/api/session")
@blueprint.output(Session)
@public
def session() -> Response:
    """What the caller may do."""
    return _session(context().access.caller())


@blueprint.post("/api/session")
@blueprint.input(SignIn)
@blueprint.output(Session)
@public
def sign_in(json_data: SignIn) -> Response:
    """Keep a token in a cookie that scripts cannot read, so that a browser also sends it for pictures and video."""
    if not (role := context().access.role(token := json_data.token.strip())):
        raise Forbidden("this server does not know that token")
    secure = request.is_secure or (request.origin or "").startswith("https:")  # also behind a proxy that ends TLS
    response = _session(role)
    response.set_cookie(COOKIE, token, httponly=True, samesite="Strict", secure=secure)
    return response


@blueprint.delete("/api/session")
@blueprint.output(Session)
@public
def sign_out() -> Response:
    """Forget the cookie."""
    response = _session(context().access.role(""))
    response.delete_cookie(COOKIE, httponly=True, samesite="Strict")
    return response
