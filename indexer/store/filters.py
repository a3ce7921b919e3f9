"""Which files a search may find."""

from dataclasses import dataclass
from typing import NamedTuple

from indexer.store.records import EPOCH, File, encoded


class Facts(NamedTuple):
    """What filters look at."""

    source: str
    path: str  # percent-encoded
    kind: str
    date: int  # seconds since 1970

    @classmethod
    def of(cls, file: File) -> "Facts":
        assert file.content
        return cls(file.source, encoded(file.path), file.content.kind, int((file.date - EPOCH).total_seconds()))


@dataclass(frozen=True)
class Filter:
    """All conditions must hold; an empty one always does."""

    sources: tuple[str, ...] = ()
    path_prefix: str = ""  # percent-encoded
    kind: str = ""
    since: int | None = None  # both ends are included
    until: int | None = None

    def admits(self, facts: Facts) -> bool:
        named = (not self.sources or facts.source in self.sources) and self.kind in ("", facts.kind)
        dated = (self.since is None or facts.date >= self.since) and (self.until is None or facts.date <= self.until)
        return named and dated and facts.path.startswith(self.path_prefix)


EVERYTHING = Filter()
