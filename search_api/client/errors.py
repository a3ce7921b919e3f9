"""The failure that only a server can give."""

from indexer.errors import ResightError


class Denied(ResightError):
    """The server wants a token, or one with more rights. HTTP 401 and 403."""
