"""Which files a search may find."""

from dataclasses import dataclass
from urllib.parse import unquote

from indexer.store.records import EPOCH, File, composed, encoded
from indexer.store.terms import TermRange, terms_of

Period = tuple[int | None, int | None]  # the first and the last second since 1970; None leaves that end open


@dataclass(frozen=True, slots=True)
class Facts:
    """What filters look at."""

    source: str
    path: str  # in NFC, and percent-encoded
    kind: str
    date: int  # seconds since 1970
    added: int = 0  # likewise: when the file entered the collection
    terms: tuple[str, ...] = ()  # of its own metadata, in ascending order

    @classmethod
    def of(cls, file: File) -> "Facts":
        """Those of an indexed file."""
        assert file.content
        path, date = encoded(composed(file.path)), int((file.date - EPOCH).total_seconds())
        return cls(file.source, path, file.content.kind, date, int(file.added), terms_of(file.metadata))


@dataclass(frozen=True)
class Filter:
    """All conditions must hold; an empty one always does."""

    sources: tuple[str, ...] = ()
    path_prefix: str = ""  # percent-encoded
    kind: str = ""
    since: int | None = None  # both ends are included
    until: int | None = None
    added_since: int | None = None
    added_until: int | None = None
    metadata: tuple[tuple[TermRange, ...], ...] = ()  # for each field: a file must have a term in one of these ranges

    def __post_init__(self) -> None:
        """Engines hold paths in NFC, so the prefix is brought to that form too."""
        prefix = unquote(self.path_prefix, errors="surrogateescape")
        object.__setattr__(self, "path_prefix", encoded(composed(prefix)))

    @property
    def periods(self) -> dict[str, Period]:
        """What is asked of each of the facts that are times, by that fact's name."""
        return {"date": (self.since, self.until), "added": (self.added_since, self.added_until)}

    def admits(self, facts: Facts) -> bool:
        """Whether a file with these facts may be found."""
        named = (not self.sources or facts.source in self.sources) and self.kind in ("", facts.kind)
        dated = all(_is_within(getattr(facts, name), period) for name, period in self.periods.items())
        described = all(_holds_any(facts.terms, alternatives) for alternatives in self.metadata)
        return named and dated and described and facts.path.startswith(self.path_prefix)


def _is_within(seconds: int, period: Period) -> bool:
    first, last = period
    return (first is None or seconds >= first) and (last is None or seconds <= last)


def _holds_any(terms: tuple[str, ...], ranges: tuple[TermRange, ...]) -> bool:
    return any(first <= term <= last for first, last in ranges for term in terms)


EVERYTHING = Filter()
