"""The shapes that several routes share."""

from typing import Annotated, Any

import numpy as np
from flask import request
from pydantic import BaseModel, ConfigDict, Field

from indexer.errors import BadInput
from search_api.regions import decode_rle

Id = Annotated[str, Field(max_length=64, description="The id of an uploaded image, or of a frame")]
BoxField = Annotated[list[float], Field(min_length=4, max_length=4, description="x, y, width, height in pixels")]
Count = Annotated[int, Field(ge=0, le=2**31)]


class Body(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Rle(Body):
    """A mask as COCO run lengths."""

    size: Annotated[list[Count], Field(min_length=2, max_length=2, description="height, width")]
    counts: str | list[Count]

    def decode(self) -> np.ndarray:
        return decode_rle((self.size[0], self.size[1]), self.counts)


def uploaded_file(name: str) -> bytes:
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
