"""Which files a search may find."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from indexer.store.records import EPOCH, File, composed, encoded


class Facts(NamedTuple):
    """What filters look at."""

    source: str
    path: str  # in NFC, and percent-encoded
    kind: str
    date: int  # seconds since 1970

    @classmethod
    def of(cls, file: File) -> "Facts":
        """Those of an indexed file."""
        assert file.content
        seconds = int((file.date - EPOCH).total_seconds())
        return cls(file.source, encoded(composed(file.path)), file.content.kind, seconds)


@dataclass(frozen=True)
class Filter:
    """All conditions must hold; an empty one always does."""

    sources: tuple[str, ...] = ()
    path_prefix: str = ""  # percent-encoded
    kind: str = ""
    since: int | None = None  # both ends are included
    until: int | None = None

    def __post_init__(self) -> None:
        """Engines hold paths in NFC, so the prefix is brought to that form too."""
        prefix = unquote(self.path_prefix, errors="surrogateescape")
        object.__setattr__(self, "path_prefix", encoded(composed(prefix)))

    def admits(self, facts: Facts) -> bool:
        """Whether a file with these facts may be found."""
        named = (not self.sources or facts.source in self.sources) and self.kind in ("", facts.kind)
        dated = (self.since is None or facts.date >= self.since) and (self.until is None or facts.date <= self.until)
        return named and dated and facts.path.startswith(self.path_prefix)


EVERYTHING = Filter()
