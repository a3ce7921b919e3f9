"""The other arguments of a Python call, checked and made plain. So a folder and a server are asked the very same."""

import os
import warnings
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from indexer.errors import BadInput
from indexer.media.locations import Location
from indexer.store.metadata import Entry
from indexer.store.sources import parse_location
from search_api.client.backend import Asked, Json, Shown, stated
from search_api.client.images import as_image, as_mask
from search_api.values.faults import explain
from search_api.values.regions import Box


class _Checked(BaseModel):
    """Only types are checked here. What the values may be is for the collection to say."""

    model_config = ConfigDict(extra="forbid")


class _Filter(_Checked):
    source: str | list[str] | None = None
    path_prefix: str | None = None
    kind: str | None = None
    since: str | None = None
    until: str | None = None
    added_since: str | None = None
    added_until: str | None = None
    where: dict[str, Any] | None = None


class _Options(_Checked):
    text: str = ""
    topic: str | None = None
    name: str = ""
    mode: str = ""
    top: int = 0
    offset: int = 0
    verified: bool = False
    group: Literal["appearance", "shot", "video"] = "appearance"
    min_confidence: float = Field(0, ge=0, le=1)
    engine: str | None = None
    preset: str | None = None
    fps: float | None = None
    confirm_deletions: bool = False
    longest: int | None = Field(None, ge=16, le=65_500)  # as the server has it


def options(**given: Any) -> Json:
    """Options as JSON. A value of the wrong type is refused."""
    return _checked(_Options, given)


def filters(where: Any, given: Mapping[str, Any]) -> Json:
    """The `filter` of a request. An unknown keyword is a `TypeError`, as in any other call."""
    if unknown := given.keys() - _Filter.model_fields.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; own metadata goes in `where`")
    return stated(_checked(_Filter, {**given, "where": where}))


def _checked(model: type[_Checked], given: Json) -> Json:
    try:
        return model.model_validate(plain(given)).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise BadInput(explain(error)) from None


def plain(value: Any) -> Any:
    """As JSON would carry it: dates as text, NumPy's and pandas' values as Python's, and what is missing as None."""
    try:
        return orjson.loads(orjson.dumps(value, _simpler, orjson.OPT_NON_STR_KEYS))
    except TypeError as error:
        raise BadInput(str(error.__cause__ or error)) from None


def _simpler(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas', which is not worth importing for this
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else value.astype("datetime64[s]").item()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset | range | tuple):
        return list(value)
    raise TypeError(f"{value!r:.80} is not text, a number, a date or a list of these")


def example(image: Any, box: Any, mask: Any) -> Shown:
    """An image, with perhaps a box and a mask."""
    return Shown(as_image(image), as_box(box), None if mask is None else as_mask(mask))


def as_box(given: Any) -> list[float] | None:
    """Four numbers, or their text as the command takes it."""
    if given is None:
        return None
    numbers = _numbers(Box.parse(given) if isinstance(given, str) else given)
    if numbers is None or numbers.shape != (4,):
        raise BadInput(f"a box is four finite numbers, x, y, width and height, not {given!r:.80}")
    return numbers.tolist()


def clicks(points: Any, foreground: bool) -> list[Json]:
    """One point, or several."""
    numbers = _numbers(points)
    if numbers is None or numbers.ndim not in (1, 2) or (numbers.size and numbers.shape[-1] != 2):
        raise BadInput(f"clicks are pairs of finite numbers, as in [(120, 40)], not {points!r:.80}")
    return [{"x": x, "y": y, "foreground": foreground} for x, y in numbers.reshape(-1, 2).tolist()]


def _numbers(given: Any) -> np.ndarray | None:
    try:
        numbers = np.asarray(given, float)
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def topics_in(file: str | os.PathLike[str]) -> list[Asked]:
    """Those of a topics file."""
    from search_api.evaluation.topics import beside, read_topics

    path, topics = Path(file).expanduser(), []
    for topic in read_topics(path):
        marked = zip(topic.images, topic.examples(), strict=True)
        examples = [example(beside(path, image), own.box, own.mask) for image, own in marked]
        topics.append(Asked(topic.id, examples, topic.text))
    return topics


def locations(sources: Any) -> list[Location]:
    """Folders, files and buckets."""
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise BadInput(f"a source is the path of a folder or a file, or s3://bucket/prefix, not {source!r:.80}")
    found = [parse_location(source) for source in sources]
    return [place.expanduser() if isinstance(place, Path) else place for place in found]


def entries(metadata: Any, source: str = "") -> list[Entry]:
    """From a table's file, a data frame with a column `path`, or each path's fields."""
    if metadata is None:
        return []
    if isinstance(metadata, str | os.PathLike):
        return [Entry(own.path, own.changes, source) for own in _table_entries(metadata)]
    if hasattr(metadata, "to_dict"):
        metadata = _by_path(metadata)
    if not isinstance(metadata, Mapping) or not all(isinstance(fields, Mapping) for fields in metadata.values()):
        raise BadInput("metadata is a table's file, a data frame, or each path's fields: {'a.mp4': {'channel': 'One'}}")
    return [Entry(str(path), plain(fields), source) for path, fields in metadata.items()]


def _table_entries(file: str | os.PathLike[str]) -> list[Entry]:
    from search_api.values.metadata_table import read_metadata

    table = read_metadata(*locations([file]))
    for note in table.notes:
        warnings.warn(note, stacklevel=4)
    return table.entries


def _by_path(frame: Any) -> Json:
    if "path" in getattr(frame, "columns", ()):
        frame = frame.set_index("path")
    if frame.ndim != 2 or frame.index.name != "path":
        raise BadInput("a data frame of metadata needs a column `path`, and a column for each field")
    if frame.index.has_duplicates:
        raise BadInput(f"the metadata has several rows for {frame.index[frame.index.duplicated()][0]}: keep one")
    return frame.to_dict("index")
