"""Which files of a watched source may be read now: those that have stopped growing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from indexer.store.originals import Signature
from indexer.store.records import File
from search_api.monitoring.running import Backoff

# What browsers, FTP clients and copying tools call a file until it is whole, however long they stall.
UNFINISHED = re.compile(r"\.(part|partial|filepart|crdownload|download|tmp|temp|!qb)$", re.I)
RETRY = 30.0, 3600.0  # the first and the longest wait before an unchanged file that could not be read is tried again


@dataclass
class Verdict:
    """The paths of a listing that the collection does not have as they are."""

    ready: list[str] = field(default_factory=list)  # the most recently modified first
    renamed: list[str] = field(default_factory=list)
    growing: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)  # unfinished by their names, or lately found unreadable


class Settling:
    """Goes by what it has seen itself, since a file's own times may be set back or come from another clock."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._seen: dict[str, tuple[Signature, float]] = {}  # each changed file, and since when it has been so
        self._unreadable: dict[tuple[str, Signature], Backoff] = {}

    def judge(
        self, listed: Mapping[str, Signature], known: Mapping[str, File], vanished: set[tuple[int, int]], now: float
    ) -> Verdict:
        """`vanished` has the size and the modification time of each indexed file that is no longer where it was."""
        verdict, seen, unreadable = Verdict(), {}, {}
        for path, signature in listed.items():
            old = known.get(path)
            if old and old.signature == signature:
                if old.problem:
                    unreadable[path, signature] = backoff = self._unreadable.get((path, signature), Backoff(*RETRY))
                    (verdict.ready.append if backoff.is_over else verdict.held.add)(path)
            elif UNFINISHED.search(path):
                verdict.held.add(path)
            elif (signature.size, signature.modified) in vanished:
                verdict.renamed.append(path)
            else:
                before, since = self._seen.get(path, (None, now))
                seen[path] = signature, since if before == signature else now
                (verdict.ready.append if now - seen[path][1] >= self._seconds else verdict.growing.add)(path)
        self._seen, self._unreadable = seen, unreadable
        verdict.ready.sort(key=lambda path: -listed[path].modified)
        return verdict

    def note_read(self, path: str, signature: Signature) -> None:
        """If the file turns out to be unreadable as it is, it waits for its next try."""
        self._unreadable.setdefault((path, signature), Backoff(*RETRY)).fail()
