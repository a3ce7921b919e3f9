"""Multipart forms and files, as routes take them and as the OpenAPI document describes them."""

from typing import Any

from flask import request

from indexer.errors import BadInput


def uploaded_file(name: str) -> bytes:
    """The contents of a form's file."""
    if name not in request.files:
        raise BadInput(f"send the file as the multipart field `{name}`, as in curl -F {name}=@FILE")
    return request.files[name].read()


def multipart(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    """For `doc(extensions=...)`: the form that a route takes, alone or beside JSON."""
    return {"x-multipart": {"schema": {"type": "object", "required": required, "properties": properties}}}


def media(kind: str, description: str) -> dict[int | str, dict[str, Any]]:
    """For `doc(responses=...)`: an answer that is not JSON."""
    return {200: {"description": description, "content": {kind: {"schema": FILE}}}}


FILE = {"type": "string", "format": "binary"}
