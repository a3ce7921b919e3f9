"""What a search is asked, and its limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import time
from typing import Literal

from indexer.engines.base import MAX_RESULTS
from indexer.errors import BadInput, TooLarge
from indexer.store.catalog import Source, source_named
from indexer.store.filters import Filter, Period
from indexer.store.records import encoded
from indexer.store.spelling import seconds_in
from indexer.store.table import FrameTable
from search_api.retrieval.examples import Example
from search_api.retrieval.where import Where, check_fields, term_ranges

MAX_EXAMPLES = 32
MAX_JUDGED = 1000
MAX_TEXT = 1000  # characters. The network reads only the first 63 tokens, which is about 50 words
KINDS = ("photo", "video")

Group = Literal["appearance", "shot", "video"]
FeedbackMethod = Literal["auto", "expansion", "linear-svm", "rbf-svm"]


@dataclass(frozen=True)
class Conditions:
    """A filter in the user's terms."""

    sources: Sequence[str] = ()  # names
    path_prefix: str = ""
    kind: str = ""
    since: str = ""  # ISO 8601. Both ends are included, and a day without a time is all of that day
    until: str = ""
    where: Where = field(default_factory=dict)  # on own metadata
    added_since: str = ""  # when a file entered the collection, in UTC unless an offset is given
    added_until: str = ""

    def resolve(self, sources: Sequence[Source]) -> Filter:
        """The same in the engine's terms. What makes no sense is refused."""
        if self.kind and self.kind not in KINDS:
            raise BadInput(f"a kind is {' or '.join(KINDS)}, not {self.kind!r}")
        taken, added = _period(self.since, self.until), _period(self.added_since, self.added_until)
        ids = tuple(source_named(sources, name).id for name in self.sources)
        return Filter(ids, encoded(self.path_prefix), self.kind, *taken, *added, term_ranges(self.where))

    def checked(self, table: FrameTable) -> Filter:
        """As `resolve`, but a condition on a field that no file of the collection has is refused too."""
        resolved = self.resolve(list(table.sources.values()))
        if self.where:
            check_fields(self.where, table.fields)
        return resolved


def _period(since: str, until: str) -> Period:
    first, last = _seconds(since, time.min), _seconds(until, time.max)
    if first is not None and last is not None and first > last:
        raise BadInput(f"no date is both since {since} and until {until}")
    return first, last


def _seconds(text: str, default: time) -> int | None:
    if not text:
        return None
    if (seconds := seconds_in(text, default)) is None:
        raise BadInput(f"a date is written 2024-12-31 or 2024-12-31T18:30:00, not {text!r}")
    return seconds


@dataclass(frozen=True)
class Feedback:
    """Ids of frames. One that has left the collection since it was judged is passed over."""

    relevant: Sequence[str] = ()
    not_relevant: Sequence[str] = ()
    method: FeedbackMethod = "auto"

    def __post_init__(self) -> None:
        if max(len(self.relevant), len(self.not_relevant)) > MAX_JUDGED:
            raise TooLarge(f"a search takes at most {MAX_JUDGED:,} relevant frames, and as many that are not")
        if both := set(self.relevant) & set(self.not_relevant):
            raise BadInput(f"the frame {min(both)} is given as both relevant and not relevant")


@dataclass(frozen=True)
class Question:
    """What to look for, by examples or words or both, and which hits to give."""

    examples: Sequence[Example]
    top: int = 20
    offset: int = 0  # hits to pass over, for paging
    conditions: Conditions = field(default_factory=Conditions)
    verified_only: bool = False
    group: Group = "appearance"
    feedback: Feedback = field(default_factory=Feedback)
    text: str = ""
    min_confidence: float = 0.0

    def __post_init__(self) -> None:
        if not self.examples and not self.text.strip():
            raise BadInput("a search needs at least one example, or a text")
        if len(self.text) > MAX_TEXT:
            raise TooLarge(f"a text has at most {MAX_TEXT:,} characters, not {len(self.text):,}")
        if not 0 <= self.min_confidence <= 1:
            raise BadInput(f"a confidence is from 0 to 1, not {self.min_confidence:g}")
        if len(self.examples) > MAX_EXAMPLES:
            raise TooLarge(f"a search takes at most {MAX_EXAMPLES} examples, not {len(self.examples)}")
        if self.top < 1 or self.offset < 0 or self.top + self.offset > MAX_RESULTS:
            raise BadInput(f"top is at least 1 and offset at least 0, and together they are at most {MAX_RESULTS:,}")

    @property
    def wants_likely_hits(self) -> bool:
        """Whether it leaves out weak hits, so that a deeper shortlist seldom adds any."""
        return self.verified_only or self.min_confidence > 0
