"""Where alerts are sent: a file of JSON lines, and a webhook that is signed as the Standard Webhooks scheme says."""

import base64
import binascii
import hmac
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

import orjson
import urllib3
from urllib3.exceptions import HTTPError, LocationParseError

from indexer.errors import BadInput, ResightError, Unavailable
from search_api.monitoring.alerts import Alert

SECRET_VARIABLE = "RESIGHT_WEBHOOK_SECRET"
SECRET_PREFIX, SHORTEST_SECRET = "whsec_", 24  # bytes, as the scheme asks
MAKE_SECRET = f'make one with `export {SECRET_VARIABLE}="{SECRET_PREFIX}$(openssl rand -base64 32)"`'
TIMEOUT = 15.0  # seconds for a receiver to answer
AWAY = frozenset((408, 429, 502, 503, 504))  # statuses that say nothing about the alert that was sent
EVENT = "alert.raised"


class Refused(ResightError):
    """A receiver is there, and did not take this alert. It may take others."""


class Outlet(Protocol):
    """Somewhere that takes alerts."""

    name: str  # for the log, so with nothing secret in it
    address: str  # what tells it from other outlets

    def send(self, alert: Alert) -> None:
        """Returns only once the alert is safe there. Raises `Refused`, or `Unavailable` or `OSError` if it is away."""


class Lines:
    """A file to which each alert is added as a line. It is opened for each, so it may be rotated at any time."""

    def __init__(self, path: Path) -> None:
        self.name = self.address = str(path.resolve())

    def send(self, alert: Alert) -> None:
        """A line that a crash or a full disk cut short is ended first, so that it spoils no other."""
        with Path(self.address).open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            is_cut_short = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * is_cut_short + orjson.dumps(alert) + b"\n")
            file.flush()
            os.fsync(file.fileno())


class StandardOutput:
    """JSON lines for a pipe."""

    name = address = "the standard output"

    def send(self, alert: Alert) -> None:
        """In UTF-8, whatever the terminal's encoding."""
        sys.stdout.buffer.write(orjson.dumps(alert) + b"\n")
        sys.stdout.buffer.flush()


class Webhook:
    """An address of the operator's choice, to which each alert is posted. No redirect is followed."""

    def __init__(self, url: str, secret: str) -> None:
        """No refusal repeats the address or the secret, since many an address is a secret too."""
        try:
            parts = urllib3.util.parse_url(url)
        except LocationParseError:
            parts = urllib3.util.Url()
        if parts.scheme not in ("http", "https") or not parts.host:
            raise BadInput("a webhook's address is written https://HOST/PATH, or with http://")
        self.name, self.address = f"the webhook at {parts.netloc}", parts._replace(auth=None).url
        self._key = _key_of(secret)
        self._headers = urllib3.make_headers(
            user_agent=f"Resight/{version('resight')}", basic_auth=parts.auth and unquote(parts.auth)
        )

    def send(self, alert: Alert) -> None:
        """Any status from 200 to 299 takes it. The answer's body is not read."""
        body, sent = orjson.dumps({"type": EVENT, "timestamp": alert["raised"], "data": alert}), str(int(time.time()))
        headers = self._headers | {
            "content-type": "application/json",
            "webhook-id": alert["id"],
            "webhook-timestamp": sent,
            "webhook-signature": signature(self._key, alert["id"], sent, body),
        }
        try:
            with urllib3.PoolManager(retries=False, timeout=urllib3.Timeout(total=TIMEOUT)) as pool:
                answer = pool.request(
                    "POST", self.address, body, headers=headers, redirect=False, preload_content=False
                )
                answer.close()
        except HTTPError as error:
            raise Unavailable(f"it gave no answer ({error.__cause__ or type(error).__name__})") from error
        if answer.status in AWAY:
            raise Unavailable(f"it answered {answer.status}")
        if not 200 <= answer.status < 300:
            raise Refused(
                f"it answered {answer.status}" + ", and no redirect is followed" * (answer.status // 100 == 3)
            )


def signature(key: bytes, id: str, timestamp: str, body: bytes) -> str:
    """The header `webhook-signature`: HMAC-SHA256 of the id, the time of sending and the body."""
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def _key_of(secret: str) -> bytes:
    if not secret:
        raise BadInput(f"a webhook is signed, and so needs a secret: {MAKE_SECRET}")
    try:
        key = base64.b64decode(secret.removeprefix(SECRET_PREFIX).encode(errors="replace"), validate=True)
    except binascii.Error:
        key = b""
    if len(key) < SHORTEST_SECRET:
        raise BadInput(f"a webhook's secret is at least {SHORTEST_SECRET} bytes in base64: {MAKE_SECRET}")
    return key
