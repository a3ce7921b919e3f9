"""One topic: the changes that people make to it, and the state that those add up to."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

from indexer.ids import content_id
from search_api.appearances.finder import LIKELY
from search_api.crowds.traces import TracedClick
from search_api.retrieval.examples import Example
from search_api.service.core import Service
from search_api.values.regions import Box, bounds, mask_png, read_mask
from search_api.values.schemas import Body
from search_api.workbench.journal import Deleted, Entry, Line, Name
from search_api.workbench.sightings import Sighting

MINUTES = 15  # what TRECVID gave an interactive search

TimerAction = Literal["start", "pause", "reset"]
Description = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)]
Minutes = Annotated[int, Field(ge=1, le=24 * 60, description="Each person's time for the topic")]


class About(Body):
    """What a topic's form holds."""

    name: Name = Field(description="As run and judgement files call it")
    text: Line = Field(default="", description="Words to search by, alone or with the examples")
    description: Description = ""
    category: Line = Field(default="", description="Such as object, location or person")
    minutes: Minutes = MINUTES


class KeptExample(BaseModel):
    """An example as a topic stores it."""

    image: str
    box: list[float] | None
    mask: str | None = Field(description="The id of an uploaded mask image")
    width: int
    height: int
    clicks: list[TracedClick] = Field(default=[], description="Those that made the mask, for marking it again")

    @property
    def id(self) -> str:
        """Its key in the topic."""
        return content_id(json.dumps([self.image, self.box, self.mask], separators=(",", ":")).encode())

    @classmethod
    def of(cls, service: Service, example: Example, clicks: Sequence[TracedClick] = ()) -> "KeptExample":
        """Keeps the mask as an upload."""
        box, mask, original = example.box, None, example.original
        if example.mask is not None:
            box = box or bounds(example.mask)
            mask = service.uploads.keep(mask_png(example.mask)).id
        size = {"width": original.width, "height": original.height}
        return cls(image=original.id, box=list(box) if box else None, mask=mask, clicks=list(clicks), **size)

    def open(self, service: Service) -> Example:
        """For searching."""
        mask = read_mask(service.uploads.read(self.mask)) if self.mask else None
        return Example(service.media.original(self.image), Box(*self.box) if self.box else None, mask)


class Described(Entry):
    """Starts a topic, or replaces what its form holds."""

    kind: Literal["described"] = "described"
    name: str
    text: str = ""
    description: str
    category: str
    minutes: int

    @classmethod
    def of(cls, user: str, about: About) -> "Described":
        """The entry that stores a form."""
        return cls(user=user, **about.model_dump())

    def about(self) -> About:
        """The form that the entry stores."""
        return About.model_construct(**self.model_dump(include=set(About.model_fields)))


class ExamplesChanged(Entry):
    """Examples came or went."""

    kind: Literal["examples"] = "examples"
    added: list[KeptExample] = Field(default=[])
    removed: list[str] = Field(default=[])


class Judged(Entry):
    """One user's judgement of some hits."""

    kind: Literal["judged"] = "judged"
    hits: list[Sighting]
    relevant: bool | None  # None takes the user's judgement back
    replaces: list[str] = Field(default=[])  # frames on which the user had judged the same appearances


class Saved(Entry):
    """Hits joined or left the saved list."""

    kind: Literal["saved"] = "saved"
    hits: list[Sighting]
    saved: bool


class Timed(Entry):
    """A user pressed a button of their timer."""

    kind: Literal["timer"] = "timer"
    action: TimerAction


class Terms(BaseModel):
    """How new files are checked for a standing topic."""

    min_confidence: float = Field(default=LIKELY, ge=0, le=1, description="From which an appearance raises an alert")
    thorough: bool = Field(default=False, description="Follow every appearance frame by frame, which takes far longer")


class Stood(Entry):
    """A topic became standing, so that each new file is checked for it, or it stopped being so."""

    kind: Literal["standing"] = "standing"
    terms: Terms | None  # None ends the standing


Step = Described | ExamplesChanged | Judged | Saved | Timed | Stood


class Together(Entry):
    """Changes that are stored all or not at all."""

    kind: Literal["together"] = "together"
    changes: list[Annotated[Step, Field(discriminator="kind")]]


Change = Step | Together | Deleted
CHANGES: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="kind")])


class Standing(Terms):
    """The terms of a topic that stands."""

    since: datetime = Field(description="The files that were added from this moment on are checked")


@dataclass
class Timer:
    """One user's time on a topic."""

    spent: float = 0.0  # seconds, before `started`
    started: datetime | None = None

    def elapsed(self, moment: datetime) -> float:
        """The seconds for which it has run."""
        running = (moment - self.started).total_seconds() if self.started else 0.0
        return self.spent + max(0.0, running)

    def after(self, action: TimerAction, moment: datetime) -> "Timer":
        """The timer once a button is pressed."""
        return Timer(0.0 if action == "reset" else self.elapsed(moment), moment if action == "start" else None)


@dataclass
class Kept:
    """An appearance that someone judged or saved."""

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
    """What a topic's changes add up to."""

    id: str
    described: Described
    examples: dict[str, KeptExample] = field(default_factory=dict)
    kept: dict[str, Kept] = field(default_factory=dict)  # by frame
    timers: dict[str, Timer] = field(default_factory=dict)  # by user
    standing: Standing | None = None

    @property
    def about(self) -> About:
        """What its form holds now."""
        return self.described.about()

    def judged(self, relevant: bool) -> list[Kept]:
        """The appearances on which this is the majority's verdict."""
        return [kept for kept in self.kept.values() if kept.verdict() is relevant]

    def judgement(self, user: str, hits: Sequence[Sighting], relevant: bool | None) -> Judged:
        """The change that replaces all that the user has said of these appearances.

        Where others have judged or saved an appearance, the vote joins theirs, so that it stays one row.
        """
        judged, replaced = [], []
        for hit, same in zip(hits, self._same_appearances(hits), strict=True):
            shared = [kept.sighting for kept in same if kept.saved or kept.votes.keys() - {user}]
            judged.append(shared[0] if shared else hit)
            replaced += [kept.sighting.frame for kept in same if user in kept.votes]
        return Judged(user=user, hits=judged, relevant=relevant, replaces=replaced)

    def saving(self, user: str, hits: Sequence[Sighting], saved: bool) -> Saved:
        """The change that puts these appearances on the saved list, or takes them off."""
        changed = []
        for hit, same in zip(hits, self._same_appearances(hits), strict=True):
            known = [kept.sighting for kept in same]
            changed += (known[:1] or [hit]) if saved else known
        return Saved(user=user, hits=changed, saved=saved)

    def marked(self, hits: Sequence[Sighting]) -> list[Kept]:
        """Each hit with what was said of its appearance. One that spans several is relevant if any of them is."""
        rows = []
        for hit, same in zip(hits, self._same_appearances(hits), strict=True):
            votes: dict[str, bool] = {}
            for kept in same:
                votes |= {user: vote or votes.get(user, False) for user, vote in kept.votes.items()}
            rows.append(Kept(hit, votes, any(kept.saved for kept in same)))
        return rows

    def _same_appearances(self, hits: Sequence[Sighting]) -> list[list[Kept]]:
        """For each hit, what is kept of its appearance, the nearest in time first."""
        by_content = defaultdict(list)
        for kept in self.kept.values():
            by_content[kept.sighting.content].append(kept)

        def same_as(hit: Sighting) -> list[Kept]:
            same = [kept for kept in by_content[hit.content] if kept.sighting.is_appearance_of(hit)]
            return sorted(same, key=lambda kept: abs((kept.sighting.time or 0) - (hit.time or 0)))

        return [same_as(hit) for hit in hits]

    def apply(self, change: Step) -> None:
        """Take in one change."""
        match change:
            case Described():
                self.described = change
            case ExamplesChanged():
                staying = {id: example for id, example in self.examples.items() if id not in change.removed}
                self.examples = staying | {example.id: example for example in change.added}
            case Timed():
                self.timers[change.user] = self.timers.get(change.user, Timer()).after(change.action, change.at)
            case Stood():
                since = self.standing.since if self.standing else change.at
                self.standing = Standing(since=since, **dict(change.terms)) if change.terms else None
            case Judged():
                for frame in change.replaces:
                    if frame in self.kept:
                        self._vote(self.kept[frame].sighting, change.user, None)
                for sighting in change.hits:
                    self._vote(sighting, change.user, change.relevant)
            case Saved():
                for sighting in change.hits:
                    self.kept.setdefault(sighting.frame, Kept(sighting)).saved = change.saved
                    self._forget_if_bare(sighting.frame)

    def _vote(self, sighting: Sighting, user: str, relevant: bool | None) -> None:
        votes = self.kept.setdefault(sighting.frame, Kept(sighting)).votes
        votes.pop(user, None)
        if relevant is not None:
            votes[user] = relevant
        self._forget_if_bare(sighting.frame)

    def _forget_if_bare(self, frame: str) -> None:
        if not self.kept[frame].votes and not self.kept[frame].saved:
            del self.kept[frame]
