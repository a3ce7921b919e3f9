"""Settings that come from environment variables."""

import os

from indexer.errors import BadInput


def whole_number(variable: str) -> int | None:
    """Its value, or None if it is not set or is empty."""
    chosen = os.environ.get(variable)
    if chosen and not chosen.isdecimal():
        raise BadInput(f"{variable} is a whole number, not {chosen!r}")
    return int(chosen) if chosen else None
