"""How people's work is stored: each topic, task list or game is a folder of entries that are never changed.

An entry's name starts with a counter, so no server's clock has to be right, and ends in random digits, so no entry
replaces another even where locks fail. docs/internals/work-format.md has the format.
"""

import hashlib
import os
import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

from cachetools import LRUCache, cached
from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from indexer.errors import NotFound, ResightError, TooLarge
from indexer.ids import ID_LENGTH
from indexer.store.collection import Collection
from indexer.store.files import read_json, write_json
from search_api.values.faults import explain

FORMAT = 2  # only adds kinds and optional fields to 1
MAX_ENTRIES = 50_000  # of one journal
REMEMBERED = 200_000  # entries that a server keeps parsed
ENTRY_NAME = re.compile(r"\d{10}-[0-9a-f]{12}\.json")
ID = re.compile(f"[0-9a-f]{{{ID_LENGTH}}}")
ONE_LINE = r"^[^\x00-\x1f\x7f-\x9f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=ONE_LINE)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000, pattern=ONE_LINE)]


def now() -> datetime:
    """The time in UTC."""
    return datetime.now(UTC)


def new_id() -> str:
    """Ids sort by age."""
    return f"{int(now().timestamp() * 1000):012x}{uuid.uuid4().hex}"[:ID_LENGTH]


def digest(key: str) -> str:
    """What is stored of a secret key."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Entry(BaseModel):
    """One change: who made it, and when."""

    format: int = FORMAT
    at: AwareDatetime = Field(default_factory=now)
    user: str


class Deleted(Entry):
    """Voids all entries before it."""

    kind: Literal["deleted"] = "deleted"


E = TypeVar("E", bound=Entry)


@cached(LRUCache(REMEMBERED), lock=threading.Lock())
def _read(folder: Path, name: str, kinds: TypeAdapter) -> Any:
    fields = read_json(path := folder / name)
    if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
        raise ResightError(f"{path} has format {fields['format']}, and this Resight reads up to {FORMAT}: upgrade it")
    try:
        return kinds.validate_python(fields)
    except ValidationError as error:
        raise ResightError(f"{path} is damaged ({explain(error)}): restore it from a backup") from error


def _listed(folder: Path, pattern: re.Pattern) -> list[str]:
    with suppress(FileNotFoundError):
        return sorted(filter(pattern.fullmatch, os.listdir(folder)))  # noqa: PTH208
    return []


class Journals(Generic[E]):
    """All journals of one sort, such as `topics`."""

    def __init__(self, collection: Collection, sort: str, kinds: TypeAdapter[E]) -> None:
        self._folder, self._kinds, self._noun = collection.folder / "work" / sort, kinds, sort[:-1].replace("-", " ")

    def ids(self) -> list[str]:
        """In order, also of what was deleted."""
        return _listed(self._folder, ID)

    def missing(self, id: str) -> NotFound:
        """The error for an id that names nothing."""
        return NotFound(f"there is no {self._noun} with the id {id[:80]!r}")

    def read(self, id: str) -> list[E]:
        """Oldest first; none if there is no such journal."""
        if not ID.fullmatch(id):
            return []
        folder = self._folder / id
        return [_read(folder, name, self._kinds) for name in _listed(folder, ENTRY_NAME)]

    @contextmanager
    def locked(self, id: str, create: bool = False) -> Iterator[None]:
        """Held, across servers, from reading a journal to adding the entry that depends on what was read."""
        if not create and not (ID.fullmatch(id) and (self._folder / id).is_dir()):
            raise self.missing(id)
        (self._folder / id).mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / id / ".lock"):
            yield

    def append(self, id: str, entry: E) -> None:
        """Add an entry, atomically."""
        names = _listed(self._folder / id, ENTRY_NAME)
        if len(names) >= MAX_ENTRIES:
            raise TooLarge(f"this {self._noun} has reached the limit of {MAX_ENTRIES:,} changes: start another")
        counter = int(names[-1].partition("-")[0]) + 1 if names else 1
        write_json(self._folder / id / f"{counter:010d}-{uuid.uuid4().hex[:12]}.json", entry.model_dump(mode="json"))

    def note_visit(self, id: str, visitor: str) -> None:
        """Let all servers know that someone is looking at this journal. It is no part of the work."""
        (self._folder / id / f".{visitor}.seen").touch()

    def last_visit(self, id: str, visitor: str) -> datetime | None:
        """When `note_visit` was last called, if ever."""
        with suppress(FileNotFoundError):
            return datetime.fromtimestamp((self._folder / id / f".{visitor}.seen").stat().st_mtime, UTC)
        return None
