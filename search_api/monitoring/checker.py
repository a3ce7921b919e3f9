"""Checks each file that arrives in a collection for the standing topics, however it came in."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError

from indexer.errors import ResightError, Unavailable
from indexer.progress import Progress
from indexer.store.collection import Published
from search_api.appearances.appearance import Appearance
from search_api.appearances.finder import Sweep
from search_api.monitoring.alerts import Alerts, Subject
from search_api.monitoring.arrivals import Arrival, Ledger
from search_api.monitoring.lookouts import Lookouts
from search_api.monitoring.running import Backoff, Duty, Teller
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service
from search_api.workbench.topic import Standing, StoredTopic
from search_api.workbench.topics import Topics

POLL = 0.5  # seconds between two looks at whether anything was published
REVIEW = 10.0  # and between two readings of the topics when nothing was
RETRY = 10.0, 3600.0  # the first and the longest wait for an original or an example that cannot be read
PATIENCE = 7 * 86_400  # seconds after a file's arrival for which it waits for them


class _Troubles(Progress):
    """Collects why an original could not be read."""

    def __init__(self) -> None:
        self.told: list[tuple[str, str]] = []

    def problem(self, path: str, cause: str) -> None:
        self.told.append((path, cause))


class Checker:
    """Of all that run on a collection, one does the work. It is safe to kill at any moment."""

    title = "checking new files"

    def __init__(self, service: Service, teller: Teller, stop: threading.Event) -> None:
        self._service, self._teller, self._stop = service, teller, stop
        self._alerts, self._ledger = Alerts(service.collection), Ledger(service.collection)
        self._lookouts = Lookouts(service, teller, stop)
        self.duty = Duty(service.collection.folder / "monitoring" / ".checker.lock")
        self.deferred: dict[Arrival, Backoff] = {}  # that could not be checked whole
        self._reviewed: tuple[Published, float] | None = None

    def step(self) -> float:
        """Check what is due, if anything may have changed."""
        published = self._service.collection.published()
        if not self._reviewed or self._reviewed[0] != published or time.monotonic() > self._reviewed[1] + REVIEW:
            self.check_due()
            self._reviewed = published, time.monotonic()
        return POLL

    def check_due(self) -> bool:
        """Check the files that wait, the oldest first. Gives False if some are left to another process."""
        table = self._service.table()
        if not (topics := self._standing()):  # after the table, so that none is missed that began before a file came
            self._lookouts.learn([])
            return True
        due = self._ledger.unchecked(table, min(_terms(topic).since.timestamp() for topic in topics))
        if not self.duty.take():
            return all(self._ledger.is_begun(arrival) for arrival in due)
        self.deferred = {arrival: self.deferred[arrival] for arrival in due if arrival in self.deferred}
        if self._lookouts.learn(topics):
            self.deferred = {}  # they may have waited for just that
        reviewed = time.monotonic()
        for arrival in due:
            if time.monotonic() > reviewed + REVIEW:  # a long backlog heeds a topic that is changed or ended
                topics, reviewed = self._standing(), time.monotonic()
                self._lookouts.learn(topics)
            if self._stop.is_set():
                raise CancelledError
            if arrival not in self.deferred or self.deferred[arrival].is_over:
                self._check(arrival, topics)
        return True

    def _standing(self) -> list[StoredTopic]:
        return [topic for topic in Topics(self._service.collection).all() if topic.standing]

    def _check(self, arrival: Arrival, topics: Sequence[StoredTopic]) -> None:
        done = self._ledger.topics_done(arrival)
        done |= {topic.id for topic in topics if self._alerts.has(Subject(arrival.content, topic.id))}
        owed = [topic for topic in topics if topic.id not in done and _terms(topic).since.timestamp() <= arrival.added]
        if ready := [topic for topic in owed if topic in self._lookouts]:
            done |= self._look_safely(arrival, ready)
        left = [topic.about.name for topic in owed if topic.id not in done]
        if left and time.time() < arrival.added + PATIENCE:
            self._ledger.note_topics_done(arrival, done)
            self.deferred.setdefault(arrival, Backoff(*RETRY)).fail()
            return
        if left:
            self._teller.say(f"gave up checking the file with the id {arrival.content} for: {', '.join(left)}")
        self._ledger.mark(arrival)
        self.deferred.pop(arrival, None)

    def _look_safely(self, arrival: Arrival, topics: Sequence[StoredTopic]) -> set[str]:
        """Gives the ids of the topics that are done. A file on which the work fails does not hold up the others."""
        try:
            return self._service.consistently(lambda snapshot: self._look(snapshot, arrival, topics), set())
        except (Unavailable, OSError, CancelledError):  # the engine, a network or the collection's disk: all must wait
            raise
        except ResightError as error:
            self._teller.say_once(f"the file with the id {arrival.content} cannot be checked yet: {error}")
        except Exception:
            logging.getLogger(__name__).exception("checking the file with the id %s failed", arrival.content)
        return set()

    def _look(self, snapshot: Snapshot, arrival: Arrival, topics: Sequence[StoredTopic]) -> set[str]:
        """Without the original, the keyframes raise what they can, and the other topics wait for it to come back."""
        if (row := arrival.first_row(snapshot.table)) is None:
            return set()
        evidence, troubles = self._lookouts.evidence(snapshot, row, topics), _Troubles()
        least = {topic.id: _terms(topic).min_confidence for topic in topics}
        hurried = {topic.id for topic in topics if not _terms(topic).thorough}
        sweep = Sweep(snapshot.collection, snapshot.table, evidence, min(least.values()), troubles, self._stop, hurried)
        found: dict[str, list[Appearance]] = defaultdict(list)
        for appearance in sweep.appearances([row]):
            if appearance.confidence >= least[appearance.topic]:
                found[appearance.topic].append(appearance)
        for topic in topics:
            if topic.id in found and (raised := self._alerts.add(topic, found[topic.id], snapshot.table.time(row))):
                times = f", {len(raised)} times" * (len(raised) > 1)
                self._teller.say(f"alert: {topic.about.name} in {raised[0]['source']}/{raised[0]['path']}{times}")
        for path, cause in troubles.told:
            self._teller.problem(path, cause)
        return set(found if troubles.told else least)


def _terms(topic: StoredTopic) -> Standing:
    assert topic.standing
    return topic.standing
