"""Every appearance of some objects in a collection."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from indexer.errors import BadInput, Unavailable, Unreadable
from indexer.media.content import Content
from indexer.parallel import cores, each
from indexer.progress import SILENT, Progress
from indexer.store.collection import Collection
from indexer.store.filters import Filter
from indexer.store.records import readable
from indexer.store.spelling import utc_text
from indexer.store.table import FrameTable
from search_api.appearances.appearance import Appearance, Sought, TrackPoint
from search_api.appearances.background import Background, backdrops_of
from search_api.appearances.evidence import Evidence
from search_api.appearances.inquiry import Finding, Inquiry
from search_api.appearances.scouting import scout
from search_api.appearances.screening import screen
from search_api.retrieval.question import Conditions
from search_api.service.core import Service
from search_api.values.regions import Box

LIKELY = 0.5  # the default cut: what is more likely there than not
ANYWHERE = Conditions()
FILES_AHEAD = 8  # for each core: files that may be done before a long one that comes first


def find(
    service: Service,
    sought: Sequence[Sought],
    conditions: Conditions = ANYWHERE,
    min_confidence: float = LIKELY,
    progress: Progress = SILENT,
) -> Iterator[Appearance]:
    """The appearances of all topics, file by file in order of source and path, and within a file in order of time.

    Each original is read once for all topics. One that cannot be read is told to `progress`, and answered from its
    keyframes. Closing the iterator ends the work.
    """
    if not 0 <= min_confidence <= 1:
        raise BadInput(f"a confidence is from 0 to 1, not {min_confidence:g}")
    table = service.table()
    copies = _copies(table, conditions.checked(table))
    if not copies or not sought:
        return
    progress.stage("Learning the topics", len(sought))
    background, backdrops = Background.of(service.collection, table), backdrops_of(service.collection, table)

    def gather(topic: Sought) -> Evidence:
        evidence = Evidence.gather(service, topic, conditions, background, backdrops)
        progress.advance(1)
        return evidence

    sweep = Sweep(service.collection, table, each(gather, sought), min_confidence, progress)
    progress.stage("Finding", sum(_work(table.content(rows[0])) for rows in copies))
    waiting: deque[Future[list[Appearance]]] = deque()
    with ThreadPoolExecutor(cores(), thread_name_prefix="resight-find") as workers:
        try:
            for rows in copies:
                waiting.append(workers.submit(sweep.appearances, rows))
                if len(waiting) >= FILES_AHEAD * cores():
                    yield from waiting.popleft().result()
            while waiting:
                yield from waiting.popleft().result()
        finally:
            sweep.ended.set()


def _copies(table: FrameTable, where: Filter) -> list[list[int]]:
    """The first rows of the files that pass a filter, with those of one content together."""
    rows = table.firsts[table.admitted(where)[table.firsts]].tolist() if len(table) else []
    by_content = defaultdict(list)
    for row in sorted(rows, key=lambda row: _name(table, row)):
        by_content[table.content(row).id, table.content(row).fps].append(row)
    return list(by_content.values())


def _work(content: Content) -> float:
    """Progress is counted in seconds of footage, and a photograph is as one."""
    return max(1.0, content.end)


def _name(table: FrameTable, row: int) -> tuple[str, str]:
    file = table.file(row)
    return table.sources[file.source].name, readable(file.path)


@dataclass(frozen=True)
class Sweep:
    """A pass over files, for topics that have been learnt. Setting `ended` cancels it."""

    collection: Collection
    table: FrameTable
    topics: Sequence[Evidence]
    least: float
    progress: Progress
    ended: threading.Event = field(default_factory=threading.Event)
    hurried: Container[str] = ()  # the names of the topics for which video is only scouted

    def appearances(self, rows: Sequence[int]) -> list[Appearance]:
        """In the copies of one content, given by their first rows."""
        content = self.table.content(rows[0])
        remaining = _work(content)

        def tick(seconds: float) -> None:
            nonlocal remaining
            if self.ended.is_set():
                raise CancelledError
            remaining -= seconds
            self.progress.advance(seconds)

        findings = [found for found in self._findings(rows[0], content, tick) if found.confidence >= self.least]
        findings.sort(key=lambda found: (found.start or 0, found.topic, found.track[0].box))
        self.progress.advance(remaining, len(content.times))
        return [_spelled_out(found, self.table, row) for row in rows for found in findings]

    def _findings(self, row: int, content: Content, tick: Callable[[float], None]) -> list[Finding]:
        tick(0)
        given = [topic.leads.get(content.id, {}) for topic in self.topics]
        leads = []
        screened = screen(self.collection, content, [topic.target for topic in self.topics], given)
        for topic, own in zip(self.topics, screened, strict=True):
            if kept := [lead for lead in own if lead.time not in topic.refused.get(content.id, ())]:
                leads.append((topic, kept))
        if not leads:
            return []
        inquiry = Inquiry(self.collection, content, self.least, tick)
        try:
            path = self.table.locate(content.id)
            hurried = [(topic, own) for topic, own in leads if content.fps and topic.name in self.hurried]
            thorough = [(topic, own) for topic, own in leads if not content.fps or topic.name not in self.hurried]
            found = inquiry.in_original(path, thorough) if thorough else []
            return found + scout(inquiry, path, hurried) if hurried else found
        except (Unavailable, Unreadable, OSError) as error:
            self.progress.problem(_name(self.table, row)[1], f"only its keyframes were looked at: {error}")
            return inquiry.in_keyframes(leads)


def _spelled_out(found: Finding, table: FrameTable, row: int) -> Appearance:
    file, content, (source, path) = table.file(row), table.content(row), _name(table, row)
    width, height = content.size(found.start or 0)
    return Appearance(
        topic=found.topic,
        source=source,
        path=path,
        start=found.start,
        end=found.end,
        confidence=round(found.confidence, 4),
        track=tuple(TrackPoint(point.time, Box(*np.round(point.box, 1).tolist())) for point in found.track),
        content=content.id,
        width=width,
        height=height,
        time=found.time,
        keyframes_only=found.keyframes_only,
        metadata=file.metadata,
        added=utc_text(file.added),
    )
