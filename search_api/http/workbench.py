"""Routes for topics and the work in them."""

from typing import Annotated

from apiflask import APIBlueprint
from flask import request
from pydantic import BaseModel, Field

from indexer.errors import BadInput
from search_api.crowds.traces import TracedClick
from search_api.evaluation.runs import RUN_DEPTH
from search_api.http.access import writes
from search_api.http.context import heavy, service
from search_api.http.forms import FILE, multipart, uploaded_file
from search_api.http.search import ExampleBody
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.segmentation.prompts import MAX_CLICKS
from search_api.values.schemas import Body, Id
from search_api.workbench.importing import import_topics
from search_api.workbench.journal import Line, Name, now
from search_api.workbench.pictures import why_missing
from search_api.workbench.sightings import ReportedHit, Sighting, copies_now, sighted, still_sighted
from search_api.workbench.topic import (
    MINUTES,
    About,
    Described,
    Description,
    ExamplesChanged,
    Judged,
    KeptExample,
    Minutes,
    Standing,
    Step,
    StoredTopic,
    Terms,
    Timed,
    TimerAction,
)
from search_api.workbench.topics import MAX_KEPT, Topics

blueprint = APIBlueprint("workbench", __name__, url_prefix="/api")


class MarkedExample(ExampleBody):
    clicks: list[TracedClick] = Field([], max_length=MAX_CLICKS, description="Those that made the mask")

    def kept(self) -> KeptExample:
        """As a topic stores it."""
        return KeptExample.of(service(), self.open(), self.clicks)


Examples = Annotated[list[MarkedExample], Field(max_length=MAX_EXAMPLES)]
Hits = Annotated[list[ReportedHit], Field(max_length=RUN_DEPTH)]


class ByUser(Body):
    user: Name = Field(description="Who does this. It is taken on trust")


class SearchWork(Body):
    """What was done in a search outside any topic."""

    examples: Examples = Field(default=[])
    relevant: list[ReportedHit] = Field(default=[], max_length=MAX_KEPT)
    not_relevant: list[ReportedHit] = Field(default=[], max_length=MAX_KEPT)

    def judgements(self, user: str) -> list[Judged]:
        """Hits whose files have left the collection are passed over."""
        table = service().table()
        sides = ((True, self.relevant), (False, self.not_relevant))
        return [Judged(user=user, hits=still_sighted(table, hits), relevant=side) for side, hits in sides if hits]


class NewTopic(ByUser, About, SearchWork):
    pass


class Fields(Body):
    """Any of a topic's fields."""

    name: Name | None = None
    text: Line = ""
    description: Description = ""
    category: Line = ""
    minutes: Minutes = MINUTES

    def given(self) -> dict[str, object]:
        """Those that the request names."""
        return self.model_dump(include=set(Fields.model_fields), exclude_unset=True, exclude_none=True)


class TopicChange(ByUser, Fields):
    was: Fields = Field(default_factory=Fields, description="The change is refused if a field no longer has this value")


class ExamplesBody(ByUser):
    add: Examples = Field(default=[])
    remove: list[Id] = Field([], max_length=MAX_EXAMPLES, description="The ids of examples of this topic")


class JudgementsBody(ByUser):
    hits: Hits
    relevant: bool | None = Field(description="null takes this user's judgements back")


class SavedBody(ByUser):
    hits: Hits
    saved: bool


class TimerBody(ByUser):
    action: TimerAction


class StandingBody(ByUser, Terms):
    pass


class ExampleView(KeptExample):
    key: str = Field(description="Its id in the topic")
    missing: str | None = Field(description="Why it cannot be searched with, if it cannot")


class KeptView(BaseModel):
    hit: Sighting
    indexed: bool = Field(description="Whether the collection still has this frame")
    votes: dict[str, bool] = Field(description="Each user's judgement")
    relevant: bool | None = Field(description="The majority's judgement; in a tie, the latest")
    saved: bool


class TimerView(BaseModel):
    elapsed: float = Field(description="Seconds")
    running: bool


class TopicSummary(BaseModel):
    id: str
    name: str
    text: str
    description: str
    category: str
    minutes: int
    examples: list[ExampleView]
    relevant: int
    not_relevant: int
    saved: int
    users: list[str] = Field(description="Who has judged")
    standing: Standing | None = Field(description="Null unless each new file is checked for the topic")


class TopicView(TopicSummary):
    kept: list[KeptView]
    timers: dict[str, TimerView] = Field(description="By user")


class TopicList(BaseModel):
    topics: list[TopicSummary]


class Imported(TopicList):
    notes: list[str] = Field(description="Where the table's wording differs from that of a topic that exists")


def _topics() -> Topics:
    return Topics(service().collection)


def _sightings(topic: StoredTopic, hits: list[ReportedHit]) -> list[Sighting]:
    """A frame that the topic holds can be judged again, even if it has left the collection."""
    table = service().table()

    def sighting(seen: ReportedHit) -> Sighting:
        is_bare = seen.model_fields_set == {"frame"}
        if seen.frame in topic.kept and (is_bare or not len(table.rows_of([seen.frame]))):
            return topic.kept[seen.frame].sighting
        return sighted(table, seen)

    return [sighting(seen) for seen in hits]


def _summary(topic: StoredTopic) -> TopicSummary:
    examples = [
        ExampleView(key=key, missing=why_missing(service(), example.image), **dict(example))
        for key, example in topic.examples.items()
    ]
    return TopicSummary(
        id=topic.id,
        **topic.about.model_dump(),
        examples=examples,
        relevant=len(topic.judged(True)),
        not_relevant=len(topic.judged(False)),
        saved=sum(kept.saved for kept in topic.kept.values()),
        users=sorted({user for kept in topic.kept.values() for user in kept.votes}),
        standing=topic.standing,
    )


def _view(topic: StoredTopic) -> TopicView:
    table = service().table()
    kept = [
        KeptView(
            hit=copies_now(table, each.sighting)[0],
            indexed=len(table.rows_of([frame])) > 0,
            votes=each.votes,
            relevant=each.verdict(),
            saved=each.saved,
        )
        for frame, each in topic.kept.items()
    ]
    timers = {name: TimerView(elapsed=t.elapsed(now()), running=bool(t.started)) for name, t in topic.timers.items()}
    return TopicView(**dict(_summary(topic)), kept=kept, timers=timers)


@blueprint.get("/topics")
@blueprint.output(TopicList)
def topics() -> TopicList:
    """All topics, by name."""
    return TopicList(topics=list(map(_summary, _topics().all())))


@blueprint.post("/topics")
@blueprint.input(NewTopic)
@blueprint.output(TopicView, status_code=201)
@writes
@heavy
def create_topic(json_data: NewTopic) -> TopicView:
    """Start a topic."""
    user, work = json_data.user, list[Step]()
    if json_data.examples:
        work.append(ExamplesChanged(user=user, added=[example.kept() for example in json_data.examples]))
    about = About(**json_data.model_dump(include=set(About.model_fields)))
    return _view(_topics().create(Described.of(user, about), work + json_data.judgements(user)))


class ImportOptions(ByUser):
    replace: bool = False


IMPORT_FORM = multipart(
    ["user", "topics"],
    user={"type": "string"},
    topics=FILE,
    file={"type": "array", "items": FILE},
    replace={"type": "boolean", "description": "Let the table's wording replace that of topics that exist"},
)


@blueprint.post("/topic-imports")
@blueprint.output(Imported)
@blueprint.doc(extensions=IMPORT_FORM)
@writes
@heavy
def import_table() -> Imported:
    """Topics from a bundle, or from the CSV file that `resight run` reads, with each image and mask as a `file`."""
    options = ImportOptions.model_validate(
        {name: request.form[name] for name in request.form.keys() & ImportOptions.model_fields}
    )
    data, name = uploaded_file("topics"), request.files["topics"].filename or "the table"
    files: dict[str, bytes] = {}
    for file in request.files.getlist("file"):
        content = file.read()
        if files.setdefault(file.filename or "", content) != content:
            raise BadInput(f"several images are named {file.filename}: give each a name of its own")
    imported, notes = import_topics(service(), options.user, name, data, files, options.replace)
    return Imported(topics=[_summary(topic) for topic in imported], notes=notes)


@blueprint.get("/topics/<id>")
@blueprint.output(TopicView)
def topic(id: str) -> TopicView:
    """A topic with everyone's work on it."""
    return _view(_topics().get(id))


@blueprint.patch("/topics/<id>")
@blueprint.input(TopicChange)
@blueprint.output(TopicView)
@writes
def describe_topic(id: str, json_data: TopicChange) -> TopicView:
    """Rename a topic, or change its words, description, category or time. What is left out stays."""
    return _view(_topics().describe(id, json_data.user, json_data.given(), json_data.was.given()))


@blueprint.delete("/topics/<id>")
@blueprint.input(ByUser, location="query")
@blueprint.output({}, status_code=204)
@writes
def delete_topic(id: str, query_data: ByUser) -> str:
    """Take a topic out of all lists and exports. Its files stay in the collection's folder."""
    _topics().delete(id, query_data.user)
    return ""


@blueprint.post("/topics/<id>/examples")
@blueprint.input(ExamplesBody)
@blueprint.output(TopicView)
@writes
@heavy
def change_examples(id: str, json_data: ExamplesBody) -> TopicView:
    """Add and remove examples."""
    added = [example.kept() for example in json_data.add]
    change = ExamplesChanged(user=json_data.user, added=added, removed=json_data.remove)
    return _view(_topics().change(id, lambda _: [change]))


@blueprint.post("/topics/<id>/judgements")
@blueprint.input(JudgementsBody)
@blueprint.output(TopicView)
@writes
def judge(id: str, json_data: JudgementsBody) -> TopicView:
    """Judge hits. This replaces the user's judgements of the same appearances. Other users' judgements stay."""

    def steps_for(topic: StoredTopic) -> list[Step]:
        return [topic.judgement(json_data.user, _sightings(topic, json_data.hits), json_data.relevant)]

    return _view(_topics().change(id, steps_for))


@blueprint.post("/topics/<id>/saved")
@blueprint.input(SavedBody)
@blueprint.output(TopicView)
@writes
def save(id: str, json_data: SavedBody) -> TopicView:
    """Put hits on the topic's saved list, or take them off."""

    def steps_for(topic: StoredTopic) -> list[Step]:
        return [topic.saving(json_data.user, _sightings(topic, json_data.hits), json_data.saved)]

    return _view(_topics().change(id, steps_for))


@blueprint.put("/topics/<id>/standing")
@blueprint.input(StandingBody)
@blueprint.output(TopicView)
@writes
def stand(id: str, json_data: StandingBody) -> TopicView:
    """Check each file that is added from now on for this topic, and raise an alert for each appearance."""
    return _view(_topics().stand(id, json_data.user, Terms(**json_data.model_dump())))


@blueprint.delete("/topics/<id>/standing")
@blueprint.input(ByUser, location="query")
@blueprint.output(TopicView)
@writes
def stand_down(id: str, query_data: ByUser) -> TopicView:
    """Stop checking new files for this topic. Its alerts stay."""
    return _view(_topics().stand(id, query_data.user, None))


@blueprint.post("/topics/<id>/timer")
@blueprint.input(TimerBody)
@blueprint.output(TopicView)
@writes
def time(id: str, json_data: TimerBody) -> TopicView:
    """Start, pause or reset this user's timer."""
    return _view(_topics().change(id, lambda _: [Timed(user=json_data.user, action=json_data.action)]))
