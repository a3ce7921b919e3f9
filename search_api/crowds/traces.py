"""The trace format. Coordinates are pixels of the original as a viewer shows it."""

import json
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from indexer.errors import BadInput, NotFound, TooLarge
from search_api.segmentation.prompts import Click
from search_api.values.faults import explain
from search_api.values.schemas import Body, BoxField, Rle

MAX_TRACES = 50_000
MAX_POINTS = 500  # clicks, and clues, of one trace
MAX_GOLD = 100
MAX_FILE = 100 << 20  # bytes

Relation = Literal["on", "partially-on", "above", "below", "left", "right", "none"]


def _printable(text: str) -> str:
    if any(unicodedata.category(letter) in ("Cc", "Cs") and not letter.isspace() for letter in text):
        raise ValueError("control characters are not allowed")
    return text.strip()


Text = Annotated[str, Field(max_length=1024), AfterValidator(_printable)]
Name = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(_printable)]


class Subject(NamedTuple):
    """One object in one image."""

    image: str
    object: str

    def __str__(self) -> str:
        return f"{self.object!r} in {self.image}" if self.object else self.image


class Point(Body):
    """A place in an image."""

    x: float
    y: float
    time: float | None = Field(default=None, description="Seconds since the worker saw the image. Kept, not used")


class TracedClick(Point):
    """A Click'n'Cut click, on the object or off it."""

    foreground: bool

    def click(self) -> Click:
        """As segmentation takes it."""
        return Click(self.x, self.y, self.foreground)


class Clue(Point):
    """An Ask'nSeek click. `left` says that the point is to the left of the object."""

    relation: Relation


class About(Body):
    """Names one object in one image."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # crowd platforms number their workers

    image: Name = Field(description="The id of an upload or a frame; for the command, also a file name")
    object: Text = Field(default="", description="Which object. Case and spacing do not matter")

    @property
    def subject(self) -> Subject:
        """The same for all spellings of the object."""
        return Subject(self.image, " ".join(unicodedata.normalize("NFC", self.object).lower().split()))


class Trace(About):
    """What one worker did for one object: Click'n'Cut's clicks or box, or the clues of a game of Ask'nSeek."""

    worker: Name
    clicks: list[TracedClick] = Field(default=[], max_length=MAX_POINTS)
    box: BoxField | None = None
    clues: list[Clue] = Field(default=[], max_length=MAX_POINTS)


class Gold(About):
    """An object whose true mask is known, on which workers are tested."""

    mask: Rle | Name = Field(description="COCO RLE, or a mask image named like `image`")


class Campaign(Body):
    """The traces of many workers, and the gold objects that test them."""

    version: Literal[1] = 1
    traces: list[Trace] = Field(default=[], max_length=MAX_TRACES)
    gold: list[Gold] = Field(default=[], max_length=MAX_GOLD)
    names: dict[Name, Name] = Field(default={}, max_length=MAX_TRACES, description="File names of images, by their ids")

    def as_json(self) -> dict:
        """Without the fields that are empty."""
        return {"version": self.version} | self.model_dump(exclude_defaults=True)


def read_campaign(paths: Iterable[Path]) -> Campaign:
    """The traces and the gold objects of all these JSON files together."""
    parts = [_read(path) for path in paths]
    traces, gold = [trace for part in parts for trace in part.traces], [one for part in parts for one in part.gold]
    if len(traces) > MAX_TRACES or len(gold) > MAX_GOLD:
        raise TooLarge(f"together the files are past the limit of {MAX_TRACES} traces or {MAX_GOLD} gold objects")
    names = {image: name for part in parts for image, name in part.names.items()}
    return Campaign(traces=traces, gold=gold, names=names)


def _read(path: Path) -> Campaign:
    try:
        if path.stat().st_size > MAX_FILE:
            raise TooLarge(f"{path} is past the limit of {MAX_FILE >> 20} MB")
        content = json.loads(path.read_bytes())
        return Campaign.model_validate({"traces": content} if isinstance(content, list) else content)
    except OSError as error:
        raise NotFound(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON in UTF-8: {error}") from error
