"""Multipart forms and files, as routes take them and as the OpenAPI document describes them."""

import json
from collections.abc import Sequence
from typing import Any

from flask import request

from indexer.errors import BadInput
from search_api.retrieval.where import parse_where


def uploaded_file(name: str) -> bytes:
    """The contents of a form's file."""
    if name not in request.files:
        raise BadInput(f"send the file as the multipart field `{name}`, as in curl -F {name}=@FILE")
    return request.files[name].read()


def json_object(name: str, text: str) -> dict[str, Any]:
    """What the field `name` of a form or a query holds as JSON."""
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise BadInput(f'`{name}` is a JSON object such as {{"channel": "BBC1"}}, not {text[:100]!r}')
    return value


def where_in(fields: Sequence[str]) -> dict[str, Any]:
    """The fields `where` of a form or a query: conditions as on the command line, or one JSON object."""
    given = [text for text in fields if text]
    if len(given) == 1 and given[0].lstrip().startswith("{"):
        return json_object("where", given[0])
    return parse_where(given)


def multipart(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    """For `doc(extensions=...)`: the form that a route takes, alone or beside JSON."""
    return {"x-multipart": {"schema": {"type": "object", "required": required, "properties": properties}}}


def media(kind: str, description: str) -> dict[int | str, dict[str, Any]]:
    """For `doc(responses=...)`: an answer that is not JSON."""
    return {200: {"description": description, "content": {kind: {"schema": FILE}}}}


FILE = {"type": "string", "format": "binary"}
WHERE = "FIELD=VALUE, FIELD=FROM..TO, FIELD>=VALUE or FIELD<=VALUE, and may be repeated; or one JSON object"
