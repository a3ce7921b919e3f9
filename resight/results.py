"""What a collection answers. Boxes are x, y, width and height in pixels of the original, and times are in seconds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsIndex, TypeVar, overload

from search_api.client import notebook
from search_api.values import rows

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from search_api.client.backend import Backend, Json

T = TypeVar("T")


def _made(kind: type[T], json: Json, **replaced: Any) -> T:
    """Fields that a later release of the server has added are passed over."""
    names = {own.name for own in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in json.items() if name in names} | replaced)


@dataclass(frozen=True)
class Hit:
    """A photograph, or a stretch of a video, that a search has found. It can be an example in turn."""

    rank: int  # from 1
    source: str
    path: str  # below the source
    confidence: float | None  # the chance that it shows the object; only the default mode can tell
    score: float
    verified: bool  # whether geometry confirms it
    box: list[float] | None
    time: float | None  # of its best frame; the three times are None in a photograph
    start: float | None
    end: float | None
    frame: str  # the id of its best frame
    kind: str = field(repr=False)  # photo or video
    width: int = field(repr=False)  # of the original
    height: int = field(repr=False)
    date: str = field(repr=False)  # when it was taken, in ISO 8601
    document: str = field(repr=False)  # its name in run and judgement files
    thumbnail: str = field(repr=False)  # the route at which a server has it
    added: str | None = field(default=None, repr=False)  # when it entered the collection, in ISO 8601 and UTC
    metadata: dict[str, Any] = field(default_factory=dict)  # its file's own fields
    more: list[Hit] = field(default_factory=list, repr=False)  # with `group="video"`: the video's other hits

    @classmethod
    def from_json(cls, json: Json, rank: int) -> Hit:
        """From what the command prints and the server sends."""
        return _made(cls, json, rank=rank, more=[cls.from_json(other, rank) for other in json["more"]])


class TrackPoint(NamedTuple):
    """Where the object is at one moment. Between two points the box moves linearly."""

    time: float | None
    box: list[float]


@dataclass(frozen=True)
class Appearance:
    """One instance of an object, in a photograph or for an unbroken stretch of a video."""

    topic: str
    source: str
    path: str
    confidence: float
    start: float | None  # the three times are None in a photograph
    end: float | None  # when the object is gone
    time: float | None  # when it is seen best
    box: list[float]  # where it is then
    frame: str = field(repr=False)  # the id of the frame at `time`
    track: list[TrackPoint] = field(repr=False)
    width: int = field(repr=False)  # of the original
    height: int = field(repr=False)
    keyframes_only: bool = field(repr=False)  # the original could not be read, so times and boxes are rough
    metadata: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, json: Json) -> Appearance:
        """From what `resight find` writes and the server sends."""
        return _made(cls, json, track=[TrackPoint(point["time"], point["box"]) for point in json["track"]])


class _Pictured(list[T]):
    """A list that knows where its pictures are. A slice of it does too, and a pickled copy does not."""

    def __init__(self, items: Iterable[T] = (), backend: Backend | None = None) -> None:
        super().__init__(items)
        self._backend = backend

    @overload
    def __getitem__(self, place: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, place: slice) -> Self: ...
    def __getitem__(self, place: SupportsIndex | slice) -> T | Self:
        if isinstance(place, slice):
            return type(self)(super().__getitem__(place), self._backend)
        return super().__getitem__(place)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)


class Hits(_Pictured[Hit]):
    """A list of hits, best first. A notebook shows it as pictures."""

    def to_pandas(self) -> pd.DataFrame:
        """A row for each hit. The box is in `x`, `y`, `width` and `height`, and each own field has a column."""
        return rows.as_frame([rows.hit_row(vars(hit), hit.rank) for hit in self], rows.HIT_COLUMNS)

    def _repr_html_(self) -> str:
        return notebook.hits([vars(hit) for hit in self], self._backend)


class Appearances(_Pictured[Appearance]):
    """A list of appearances, file by file and in order of time. A notebook shows it as pictures."""

    def to_pandas(self) -> pd.DataFrame:
        """A row for each appearance, with its box at the moment when it is seen best."""
        return rows.as_frame([rows.appearance_row(vars(own)) for own in self], rows.APPEARANCE_COLUMNS)

    def _repr_html_(self) -> str:
        return notebook.appearances([vars(own) for own in self], self._backend)


class Batch(dict[str, Hits]):
    """Each topic's hits, by its name. A notebook shows the first few of each."""

    def to_pandas(self) -> pd.DataFrame:
        """The rows of all hits, with a column `topic`."""
        found = [{"topic": name, **rows.hit_row(vars(hit), hit.rank)} for name, hits in self.items() for hit in hits]
        return rows.as_frame(found, ("topic", *rows.HIT_COLUMNS))

    def _repr_html_(self) -> str:
        return notebook.batch({name: ([vars(hit) for hit in hits], hits._backend) for name, hits in self.items()})


@dataclass(frozen=True)
class Cutout:
    """An object's mask, which can be the `mask` of an example. `numpy.asarray` takes it, and a notebook shows it."""

    box: list[int] | None  # None if the mask is empty
    area: int  # in pixels
    rle: dict[str, Any] = field(repr=False)  # the mask as COCO run lengths
    alternatives: list[Cutout] = field(repr=False)  # other masks that the clicks may have meant, best first
    _preview: bytes = field(repr=False, compare=False)  # the image, as a small JPEG

    @classmethod
    def from_json(cls, json: Json, preview: bytes) -> Cutout:
        """From what the command prints and the server sends."""
        alternatives = [cls.from_json(other, preview) for other in json.get("alternatives", [])]
        return cls(json["box"], json["area"], json["mask"], alternatives, preview)

    @cached_property
    def mask(self) -> np.ndarray:
        """(height, width) bool."""
        from search_api.values.regions import decode_rle

        return decode_rle(self.rle["size"], self.rle["counts"])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.mask.astype(dtype or bool, copy=bool(copy))

    def _repr_html_(self) -> str:
        return notebook.cutout(self._preview, self.mask)


class Problem(NamedTuple):
    """A file or a row of metadata that was left out, in whole or in part."""

    path: str
    cause: str


@dataclass(frozen=True)
class Report:
    """What `index` or `describe` did. All numbers but `frames` count files."""

    indexed: int = 0
    frames: int = 0
    unchanged: int = 0
    removed: int = 0
    described: int = 0  # those whose metadata changed, or was sent along with them
    problems: list[Problem] = field(default_factory=list)  # files that could not be read
    unmatched: list[Problem] = field(default_factory=list)  # rows of metadata that name no file

    @classmethod
    def from_json(cls, json: Mapping[str, Any]) -> Report:
        """From the result of a server's job."""
        listed = {name: [Problem(*own) for own in json.get(name, [])] for name in ("problems", "unmatched")}
        return _made(cls, dict(json), **listed)
