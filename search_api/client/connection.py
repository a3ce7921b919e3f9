"""Requests to a Resight server: its token, its errors as exceptions, and its jobs."""

import time
import weakref
from contextlib import suppress
from typing import Any

import httpx2

from indexer import errors
from indexer.errors import BadInput, Busy, Full, NotFound, ResightError, TooLarge, Unavailable
from indexer.progress import Progress
from search_api.client.backend import Json
from search_api.client.errors import Denied

KINDS = {kind.__name__: kind for kind in vars(errors).values() if isinstance(kind, type)}
BY_STATUS = {400: BadInput, 401: Denied, 403: Denied, 404: NotFound, 409: BadInput, 413: TooLarge, 429: Busy, 507: Full}
CONNECT_SECONDS = 10.0
FIRST_POLL, LONGEST_POLL = 0.02, 1.0  # seconds between two questions about a job
BUSY_PAUSE = 1.0  # seconds, which is what the server's `Retry-After` asks for
ALL_KNOWN = {"after": 2**31}  # asks for a job's state without the result that grows


class Connection:
    """Safe for many threads. `timeout` bounds the wait for one answer, and the wait for a busy server."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._url, self._timeout = _checked_url(url), timeout
        token = (token or "").strip()
        if not token.isascii() or not token.isprintable():
            raise BadInput("the token holds characters that no token has")
        self._http = httpx2.Client(
            base_url=self._url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
        )
        self.close = weakref.finalize(self, self._http.close)

    def request(self, method: str, route: str, **content: Any) -> httpx2.Response:
        """An answer that is no error. A busy server has done nothing yet, so it is asked again."""
        if self._http.is_closed:
            raise BadInput("the connection was closed: call resight.connect again")
        deadline = time.monotonic() + self._timeout
        try:
            while (answer := self._http.request(method, route, **content)).status_code == 429:
                if time.monotonic() + BUSY_PAUSE > deadline:
                    break
                time.sleep(BUSY_PAUSE)
        except httpx2.HTTPError as error:
            raise Unavailable(f"{self._url} does not answer: {str(error) or type(error).__name__}") from error
        if not answer.is_success:
            raise self._failure(answer)
        return answer

    def json(self, method: str, route: str, **content: Any) -> Json:
        """The object that a route answers with."""
        answer = self.request(method, route, **content)
        if (body := _object_in(answer)) is None:
            raise self._failure(answer)
        return body

    def result(self, method: str, route: str, progress: Progress, **content: Any) -> Json:
        """What a route answers, or the result of the job that it starts."""
        answer = self.json(method, route, **content)
        return self.awaited(answer["job"], progress) if "job" in answer else answer

    def awaited(self, job: Json, progress: Progress) -> Json:
        """A job's result, once it is done."""
        route, pause, step, done = f"/api/jobs/{job['id']}", FIRST_POLL, "", 0.0
        while job["state"] in ("queued", "running"):
            time.sleep(pause)
            pause, job = min(LONGEST_POLL, 1.5 * pause), self.json("GET", route, params=ALL_KNOWN)
            if job["step"] != step or job["done"] < done:
                step, done = job["step"], 0.0
                progress.stage(step, job["total"])
            progress.advance(job["done"] - done)
            done = job["done"]
        if job["state"] == "failed":
            raise KINDS.get(job.get("error_kind", ""), ResightError)(job["error"])
        return self.json("GET", route)["result"]

    def _failure(self, answer: httpx2.Response) -> ResightError:
        message = (_object_in(answer) or {}).get("error")
        if not isinstance(message, str):
            moved = f", and points to {answer.headers['Location']}" if answer.has_redirect_location else ""
            kind = BY_STATUS[answer.status_code] if answer.status_code in (401, 403, 413, 429) else Unavailable
            return kind(f"{self._url} answers with status {answer.status_code}, but not as Resight does{moved}")
        if answer.status_code == 401:
            return Denied(f"{self._url} needs a token that it knows: give it to resight.connect")
        by_status = BY_STATUS.get(answer.status_code, Unavailable if answer.status_code == 503 else ResightError)
        return KINDS.get(answer.headers.get("Resight-Error", ""), by_status)(message)


def _object_in(answer: httpx2.Response) -> Json | None:
    with suppress(ValueError):
        if isinstance(body := answer.json(), dict):
            return body
    return None


def _checked_url(text: str) -> httpx2.URL:
    """No refusal repeats the address, which may hold a secret."""
    with suppress(httpx2.InvalidURL, TypeError):
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and not (url.userinfo or url.query or url.fragment):
            return url
    raise BadInput("a server's address is written like http://127.0.0.1:8000, and the token is given apart from it")
