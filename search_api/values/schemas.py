"""The shapes of JSON that requests and stored work share."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from search_api.values.regions import decode_rle

Id = Annotated[str, Field(max_length=64, description="The id of an uploaded image, or of a frame")]
BoxField = Annotated[list[float], Field(min_length=4, max_length=4, description="x, y, width, height in pixels")]
Count = Annotated[int, Field(ge=0, le=2**31)]


class Body(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Rle(Body):
    """A mask as COCO run lengths."""

    size: Annotated[list[Count], Field(min_length=2, max_length=2, description="height, width")]
    counts: str | Annotated[list[Count], Field(fail_fast=True)]  # a million faults would take gigabytes to report

    def decode(self) -> np.ndarray:
        """The mask as (height, width) bool."""
        return decode_rle((self.size[0], self.size[1]), self.counts)
