"""A collection's alerts, numbered in the order in which they were raised. docs/internals/work-format.md has the format.

The appearances of one topic in one content are stored together, once. So no second look at the same bytes, after a
crash or under another name, raises an alert again or changes an id.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from indexer.ids import content_id, frame_id
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.files import read_json, write_atomic, write_json
from indexer.store.records import readable
from indexer.store.spelling import utc_text
from indexer.store.table import FrameTable
from search_api.appearances.appearance import Appearance
from search_api.workbench.journal import now
from search_api.workbench.topic import StoredTopic

Alert = dict[str, Any]  # an appearance as JSON, with `id`, `number`, `raised` and `topic_id`

FOLDER_SIZE = 1000  # numbers
REMEMBERED = 100_000  # numbers of which a process keeps the subject


class Subject(NamedTuple):
    """What an alert is about."""

    content: str
    topic: str  # its id


class Alerts:
    """Any number of processes may read and add."""

    def __init__(self, collection: Collection) -> None:
        self._collection, self._numbers = collection, collection.folder / "monitoring" / "numbers"
        self.subject = lru_cache(REMEMBERED)(self._subject)  # of a number up to `last`, for which it never changes

    def last(self) -> int:
        """The number of the newest alert. They start at 1."""
        path = self._numbers / "last.json"
        return read_json(path) if path.exists() else 0

    def get(self, number: int) -> Alert | None:
        """An alert as it was raised. None if `resight remove` has erased it."""
        return next((alert for alert in self._stored(self.subject(number)) if alert["number"] == number), None)

    def has(self, subject: Subject) -> bool:
        """Whether its alerts have been raised. What a crash left stored but unnumbered was never seen by anyone."""
        stored = self._stored(subject)
        return bool(stored) and stored[0]["number"] <= self.last() and self.subject(stored[0]["number"]) == subject

    def add(self, topic: StoredTopic, appearances: Sequence[Appearance], keyframe: float) -> list[Alert]:
        """Raise those of one topic in one content, all or none. `keyframe` is the time of any of the content's."""
        subject = Subject(appearances[0].content, topic.id)
        with self._collection.lock("features"):  # under which `remove` erases, so that nothing is added after that
            if self.has(subject) or not frames.is_stored(self._collection, frame_id(subject.content, keyframe)):
                return []
            first, raised = self.last() + 1, utc_text(round(now().timestamp()))
            alerts: list[Alert] = [
                {"id": content_id(f"{subject.content}-{topic.id}-{place}".encode()), "number": first + place}
                | {"raised": raised, "topic_id": topic.id}
                | appearance.as_json()
                | {"topic": topic.about.name}
                for place, appearance in enumerate(appearances)
            ]
            write_atomic(self._record(subject), orjson.dumps(alerts, option=orjson.OPT_SERIALIZE_NUMPY))
            for alert in alerts:
                write_json(self._pointer(alert["number"]), subject)
            write_json(self._numbers / "last.json", alerts[-1]["number"])
        return alerts

    def _stored(self, subject: Subject) -> list[Alert]:
        try:
            return read_json(self._record(subject))
        except FileNotFoundError:
            return []

    def _subject(self, number: int) -> Subject:
        return Subject(*read_json(self._pointer(number)))

    def _record(self, subject: Subject) -> Path:
        return self._collection.folder / "alerts" / subject.content[:2] / f"{subject.content}-{subject.topic}.json"

    def _pointer(self, number: int) -> Path:
        return self._numbers / str(number // FOLDER_SIZE) / f"{number}.json"


def up_to_date(alert: Alert, table: FrameTable) -> Alert:
    """With the name and the metadata that its file has now. One whose file has left the collection stays as it was."""
    files = [table.entry(number)[0] for number in table.copies(alert["frame"].partition("-")[0])]
    facts = [
        {"source": table.sources[file.source].name, "path": readable(file.path), "metadata": dict(file.metadata)}
        for file in sorted(files, key=lambda file: utc_text(file.added) != alert["added"])
    ]
    unmoved = (own for own in facts if (own["source"], own["path"]) == (alert["source"], alert["path"]))
    return alert | next(unmoved, facts[0]) if facts else alert
