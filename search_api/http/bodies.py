"""The limits on a request's body, and what a large one costs the memory budget."""

from contextlib import ExitStack
from typing import IO, Any

from flask import Request, g, request

from indexer.errors import TooLarge
from search_api.values.budget import BUDGET, MB

MAX_BODY = 100 * MB
MAX_FILES = 1000  # of one form
MAX_FIELDS, MAX_FIELD_BYTES = 100, 500_000  # of a form's text, beside its files
TOO_LARGE = f"the request is past the limit of {MAX_BODY // MB} MB"
LIMITS = {
    "MAX_CONTENT_LENGTH": MAX_BODY,
    "MAX_FORM_PARTS": MAX_FILES + MAX_FIELDS,
    "MAX_FORM_MEMORY_SIZE": MAX_FIELD_BYTES,
}

FREE = MB // 4  # a smaller body is not worth counting
COPIES = 3  # of a body that exist at once: as it came, as text or on its way to a decoder, and parsed
VALUE_BYTES, KEY_BYTES = 100, 600  # that Python and pydantic spend on one value of JSON, and on one key


class CountingRequest(Request):
    """Werkzeug has one error for all of its limits, so the files of a form are counted here."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._streams: list[IO[bytes]] = []

    def _get_file_stream(self, *arguments: Any, **named: Any) -> IO[bytes]:
        if len(self._streams) == MAX_FILES:
            raise TooLarge(f"a request takes at most {MAX_FILES:,} files: send them in several requests")
        self._streams.append(super()._get_file_stream(*arguments, **named))
        return self._streams[-1]

    def close(self) -> None:
        """Also closes the files of a form that was refused halfway."""
        super().close()
        for stream in self._streams:
            stream.close()


def limit_passed() -> str:
    """Why Werkzeug found the request in hand too large."""
    if (request.content_length or MAX_BODY + 1) > MAX_BODY:
        return TOO_LARGE
    return f"a form takes at most {MAX_FIELDS} text fields of {MAX_FIELD_BYTES // 1000} kB each: send a file as a file"


def pay_for_json() -> None:
    """Before it is parsed. This thread has no turn yet and must stay free for light requests, so it does not wait."""
    if request.is_json and FREE < (request.content_length or 0) <= MAX_BODY:
        _pay(COPIES * (request.content_length or 0), patience=0)
        text = request.get_data()
        values = text.count(b",") + text.count(b"[") + text.count(b"{")
        _pay(VALUE_BYTES * values + KEY_BYTES * text.count(b":"), patience=0)


def pay_for_form() -> None:
    """Before its files are read into memory."""
    if not request.is_json and FREE < (request.content_length or 0) <= MAX_BODY:
        _pay(COPIES * (request.content_length or 0))


def give_back(_: BaseException | None) -> None:
    """When the request ends."""
    if payments := g.pop("payments", None):
        payments.close()


def _pay(amount: int, **waiting: float) -> None:
    g.setdefault("payments", ExitStack()).enter_context(BUDGET.inputs.taken(amount, "the request's body", **waiting))
