"""What a collection can be asked with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from PIL import Image

    from resight.results import Appearance, Cutout, Hit

FilePath: TypeAlias = str | PathLike[str]
Picture: TypeAlias = "FilePath | bytes | Image.Image | np.ndarray | Hit | Appearance"
Box: TypeAlias = "Sequence[float] | np.ndarray"
Mask: TypeAlias = "FilePath | bytes | Image.Image | np.ndarray | Cutout"
Points: TypeAlias = "Sequence[Sequence[float]] | Sequence[float] | np.ndarray"
Examples: TypeAlias = "Picture | Example | Sequence[Picture | Example]"
Topics: TypeAlias = "Mapping[str, Examples | Topic] | FilePath | Sequence[str]"
Metadata: TypeAlias = "Mapping[str, Mapping[str, Any]] | pd.DataFrame | FilePath"
Group: TypeAlias = Literal["appearance", "shot", "video"]


@dataclass(frozen=True, eq=False)
class Example:
    """A picture of the object, and where in it the object is.

    `image` is a file's path or its bytes, a Pillow image, an RGB array, the id of a frame, or a hit or an appearance,
    which brings its own box. `box` is x, y, width and height in pixels of the picture as a viewer shows it. `mask` is
    as large as the picture and not zero on the object. With neither, all of the picture is the object.
    """

    image: Picture
    box: Box | None = None
    mask: Mask | None = None


@dataclass(frozen=True, eq=False)
class Topic:
    """One of many things to look for, when it has words: by them alone, or by examples as well."""

    examples: Examples = ()
    text: str = ""


class Filters(TypedDict, total=False):
    """Which files to look in, beside `where`. A span includes both of its ends, and a day is all of that day."""

    source: str | Sequence[str]  # names of sources
    path_prefix: str  # below the source
    kind: Literal["photo", "video"]
    since: str | date  # when it was taken
    until: str | date
    added_since: str | date  # when it entered the collection, in UTC unless it has an offset
    added_until: str | date
