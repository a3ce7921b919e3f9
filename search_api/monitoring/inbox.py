"""The alerts as people go through them: the newest first, each read or not. Everyone shares one inbox."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from indexer.errors import NotFound
from indexer.store.collection import Collection
from indexer.store.files import read_json, write_json
from search_api.monitoring.alerts import Alert, Alerts


@dataclass
class Reading:
    """Which alerts are read: those up to a number, apart from the exceptions on either side of it."""

    through: int = 0
    exceptions: set[int] = field(default_factory=set)

    def is_read(self, number: int) -> bool:
        """Whether someone has marked this alert as read."""
        return (number <= self.through) != (number in self.exceptions)

    def mark(self, number: int, read: bool) -> None:
        """Change one alert."""
        if self.is_read(number) != read:
            self.exceptions ^= {number}
        while self.through + 1 in self.exceptions:
            self.through += 1
            self.exceptions.remove(self.through)

    def mark_read_through(self, last: int) -> None:
        """Mark all up to a number as read."""
        self.through = max(self.through, last)
        self.exceptions = {number for number in self.exceptions if number > last}


class Inbox:
    """It holds no state but a cache, so each call sees what other servers have stored."""

    def __init__(self, collection: Collection) -> None:
        self._collection, self.alerts = collection, Alerts(collection)
        self._path = collection.folder / "monitoring" / "read.json"

    def reading(self) -> Reading:
        """What is read now."""
        stored = read_json(self._path) if self._path.exists() else {}
        return Reading(stored.get("through", 0), set(stored.get("exceptions", ())))

    def among(self, numbers: Iterable[int], topic: str | None = None, unread: bool = False) -> Iterator[Alert]:
        """The alerts with these numbers, each with `read`. `topic` is an id. Those that were erased are left out."""
        reading = self.reading()
        for number in numbers:
            is_read = reading.is_read(number)
            if (unread and is_read) or (topic and self.alerts.subject(number).topic != topic):
                continue
            if alert := self.alerts.get(number):
                yield alert | {"read": is_read}

    def mark(self, numbers: Iterable[int], read: bool, through: int = 0) -> None:
        """Mark all alerts up to `through` as read, and then some as read or unread."""
        with self._collection.lock("inbox"):
            reading, last = self.reading(), self.alerts.last()
            reading.mark_read_through(min(through, last))
            for number in numbers:
                if not 1 <= number <= last:
                    raise NotFound(f"there is no alert with the number {number}")
                reading.mark(number, read)
            write_json(self._path, {"through": reading.through, "exceptions": sorted(reading.exceptions)})
