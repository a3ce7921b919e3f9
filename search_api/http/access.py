"""Who is let in.

Without tokens the server listens on loopback only, and answers only under a loopback name, so that a web site cannot
reach it by rebinding its own. With tokens it may listen anywhere. Either way no other site's page can drive it.
A caller whose token does not suffice may still hold an invitation to one task list or game.
"""

import hmac
import ipaddress
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from flask import current_app, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from indexer.errors import BadInput
from search_api.http.invitations import check_invitation, given_invitation

F = TypeVar("F", bound=Callable)

MIN_TOKEN = 16  # characters
COOKIE = "resight-token"


def is_loopback(host: str) -> bool:
    """Whether a name or address means this machine alone."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def public(view: F) -> F:
    """A view that needs no token."""
    view.access = "public"  # type: ignore[attr-defined]
    return view


def writes(view: F) -> F:
    """A view that changes the collection, and so needs a write token."""
    view.access = "write"  # type: ignore[attr-defined]
    return view


@dataclass(frozen=True)
class Access:
    """The tokens that a server knows."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls, host: str) -> "Access":
        """For a server that is to listen on `host`."""
        read, write = (
            os.environ.get(f"RESIGHT_{kind}_TOKENS", "").replace(",", " ").split() for kind in ("READ", "WRITE")
        )
        if any(len(token) < MIN_TOKEN for token in read + write):
            raise BadInput(f"a token needs at least {MIN_TOKEN} characters: make one with `openssl rand -hex 16`")
        if not read and not write and not is_loopback(host):
            raise BadInput(
                f"others can reach {host}: set RESIGHT_READ_TOKENS or RESIGHT_WRITE_TOKENS, or leave --host out"
            )
        return cls(tuple(read), tuple(write))

    def role(self, token: str) -> str:
        """`write`, `read`, or empty."""
        given = token.encode(errors="replace")
        if not (self.read or self.write) or any(hmac.compare_digest(given, known.encode()) for known in self.write):
            return "write"
        return "read" if any(hmac.compare_digest(given, known.encode()) for known in self.read) else ""

    def caller(self) -> str:
        """The role of the request in hand."""
        given = request.authorization
        return self.role((given and given.token) or request.cookies.get(COOKIE, ""))

    def check(self) -> None:
        """Refuse the request in hand, unless its caller may make it."""
        if not (self.read or self.write) and not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
            raise Forbidden("without tokens this server answers only as localhost")
        needed = getattr(current_app.view_functions.get(request.endpoint or ""), "access", "read")
        if _from_another_site() and not (needed == "public" and request.method == "GET"):
            raise Forbidden("requests from other web sites are refused")
        role = self.caller()
        if needed == "public" or role in (needed, "write"):
            return
        if given_invitation():
            check_invitation(current_app.extensions["resight"].service.collection)
        elif role:
            raise Forbidden("this needs a write token")
        else:
            challenge = WWWAuthenticate("bearer")
            raise Unauthorized("send a token: `Authorization: Bearer TOKEN`", www_authenticate=challenge)


def _from_another_site() -> bool:
    """Browsers say so in one of two headers, which a page cannot forge. Other clients send neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    return bool(request.origin) and (request.origin or "").partition("://")[2] != request.host
