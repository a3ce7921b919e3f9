"""Topics: what is looked for, its examples, and each person's judgements and time on it."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal
from unicodedata import normalize

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

from indexer.errors import BadInput, TooLarge
from indexer.ids import content_id
from search_api.evaluation.runs import token
from search_api.retrieval.examples import Example
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.service.core import Service
from search_api.values.regions import Box, bounds, mask_png, read_mask
from search_api.values.schemas import Body
from search_api.workbench.journal import Entry, Journals, Line
from search_api.workbench.sightings import Sighting

MAX_TOPICS = 2_000
MAX_KEPT = 10_000  # frames that one topic has judged or saved
MINUTES = 15  # what TRECVID gave an interactive search

TimerAction = Literal["start", "pause", "reset"]


class About(Body):
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)] = ""
    category: Line = Field(default="", description="Such as object, location or person")
    minutes: int = Field(default=MINUTES, ge=1, le=24 * 60, description="Each person's time for the topic")


class KeptExample(BaseModel):
    image: str
    box: list[float] | None
    mask: str | None = Field(description="The id of an uploaded mask image")
    width: int
    height: int

    @property
    def id(self) -> str:
        return content_id(json.dumps([self.image, self.box, self.mask], separators=(",", ":")).encode())

    @classmethod
    def of(cls, service: Service, example: Example) -> "KeptExample":
        """Keeps the mask as an upload."""
        box = example.box or (None if example.mask is None else bounds(example.mask))
        mask = None if example.mask is None else service.uploads.keep(mask_png(example.mask)).id
        original = example.original
        return cls(
            image=original.id, box=list(box) if box else None, mask=mask, width=original.width, height=original.height
        )

    def open(self, service: Service) -> Example:
        mask = read_mask(service.uploads.read(self.mask)) if self.mask else None
        return Example(service.media.original(self.image), Box(*self.box) if self.box else None, mask)


class Described(Entry):
    kind: Literal["described"] = "described"
    name: str
    description: str
    category: str
    minutes: int


class ExamplesChanged(Entry):
    kind: Literal["examples"] = "examples"
    added: list[KeptExample] = Field(default=[])
    removed: list[str] = Field(default=[])


class Judged(Entry):
    kind: Literal["judged"] = "judged"
    hits: list[Sighting]
    relevant: bool | None  # None takes the user's judgement back


class Saved(Entry):
    kind: Literal["saved"] = "saved"
    hits: list[Sighting]
    saved: bool


class Timed(Entry):
    kind: Literal["timer"] = "timer"
    action: TimerAction


class Deleted(Entry):
    kind: Literal["deleted"] = "deleted"


Change = Described | ExamplesChanged | Judged | Saved | Timed | Deleted
CHANGES: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="kind")])


@dataclass
class Timer:
    spent: float = 0.0  # seconds, before `started`
    started: datetime | None = None

    def elapsed(self, moment: datetime) -> float:
        return self.spent + (max(0.0, (moment - self.started).total_seconds()) if self.started else 0.0)

    def after(self, action: TimerAction, moment: datetime) -> "Timer":
        return Timer(0.0 if action == "reset" else self.elapsed(moment), moment if action == "start" else None)


@dataclass
class Kept:
    sighting: Sighting
    votes: dict[str, bool] = field(default_factory=dict)  # by user, the latest last
    saved: bool = False

    def verdict(self, user: str | None = None) -> bool | None:
        """One user's judgement; or else the majority's, with a tie going to the latest."""
        if user is not None or not self.votes:
            return self.votes.get(user or "")
        votes = list(self.votes.values())
        return votes[-1] if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)


@dataclass
class StoredTopic:
    id: str
    about: Described
    examples: dict[str, KeptExample] = field(default_factory=dict)
    kept: dict[str, Kept] = field(default_factory=dict)  # by frame
    timers: dict[str, Timer] = field(default_factory=dict)  # by user

    def apply(self, change: Change) -> None:
        match change:
            case Described():
                self.about = change
            case ExamplesChanged():
                staying = {id: example for id, example in self.examples.items() if id not in change.removed}
                self.examples = staying | {example.id: example for example in change.added}
            case Timed():
                self.timers[change.user] = self.timers.get(change.user, Timer()).after(change.action, change.at)
            case Judged() | Saved():
                for sighting in change.hits:
                    self._keep(sighting, change)

    def _keep(self, sighting: Sighting, change: Judged | Saved) -> None:
        kept = self.kept.setdefault(sighting.frame, Kept(sighting))
        if isinstance(change, Saved):
            kept.saved = change.saved
        else:
            kept.votes.pop(change.user, None)
            if change.relevant is not None:
                kept.votes[change.user] = change.relevant
        if not kept.votes and not kept.saved:
            del self.kept[sighting.frame]

    def judged(self, relevant: bool, user: str | None = None) -> list[Kept]:
        return [kept for kept in self.kept.values() if kept.verdict(user) is relevant]


def topic_id(name: str) -> str:
    """Names that a reader or a TREC file could not tell apart are one topic."""
    return content_id(token(normalize("NFC", name)).encode())


class Topics:
    def __init__(self, service: Service) -> None:
        self._journals = Journals(service.collection, "topics", CHANGES)

    def find(self, id: str) -> StoredTopic | None:
        topic = None
        for change in self._journals.read(id):
            if isinstance(change, Deleted):
                topic = None
            elif topic:
                topic.apply(change)
            elif isinstance(change, Described):
                topic = StoredTopic(id, change)
        return topic

    def get(self, id: str) -> StoredTopic:
        if not (topic := self.find(id)):
            raise self._journals.missing(id)
        return topic

    def all(self) -> list[StoredTopic]:
        return sorted(filter(None, map(self.find, self._journals.ids())), key=lambda topic: topic.about.name.casefold())

    def check_room(self, more: int) -> None:
        if len(self._journals.ids()) + more > MAX_TOPICS and len(self.all()) + more > MAX_TOPICS:
            raise TooLarge(f"a collection holds at most {MAX_TOPICS:,} topics: delete some first")

    def create(self, user: str, name: str, about: About) -> StoredTopic:
        self.check_room(1)
        with self._journals.locked(id := topic_id(name), create=True):
            if self.find(id):
                raise BadInput(f"there is a topic named {name!r} already")
            self._journals.append(id, described := Described(user=user, name=name, **about.model_dump()))
        return StoredTopic(id, described)

    def change(self, id: str, change: Change) -> StoredTopic:
        with self._journals.locked(id):
            topic = self.get(id)
            topic.apply(change)
            if len(topic.examples) > MAX_EXAMPLES:
                raise TooLarge(f"a topic has at most {MAX_EXAMPLES} examples")
            if len(topic.kept) > MAX_KEPT:
                raise TooLarge(f"a topic has at most {MAX_KEPT:,} judged or saved frames")
            self._journals.append(id, change)
        return topic
