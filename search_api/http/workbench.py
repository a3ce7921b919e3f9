"""Routes for topics, judgements and exports."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from apiflask import APIBlueprint
from flask import Response, request
from pydantic import BaseModel, Field

from indexer.errors import BadInput
from search_api.evaluation.runs import RUN_DEPTH
from search_api.http.access import writes
from search_api.http.context import heavy, service
from search_api.http.forms import FILE, media, multipart, uploaded_file
from search_api.http.search import ExampleBody
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.values.schemas import Body, Id
from search_api.workbench import exports
from search_api.workbench.exports import Section
from search_api.workbench.importing import import_topics
from search_api.workbench.journal import Name, now
from search_api.workbench.report import as_report
from search_api.workbench.sightings import ReportedHit, Sighting, copies_now, sighted
from search_api.workbench.topics import (
    About,
    Deleted,
    Described,
    ExamplesChanged,
    Judged,
    Kept,
    KeptExample,
    Saved,
    StoredTopic,
    Timed,
    TimerAction,
    Topics,
)

blueprint = APIBlueprint("workbench", __name__, url_prefix="/api")

FILES = {  # by format: the file's name and type
    "csv": ("hits.csv", "text/csv"),
    "run": ("run.txt", "text/plain"),
    "qrels": ("qrels.txt", "text/plain"),
    "report": ("report.html", "text/html"),
    "bundle": ("topics.zip", "application/zip"),
}

Examples = Annotated[list[ExampleBody], Field(max_length=MAX_EXAMPLES)]
Hits = Annotated[list[ReportedHit], Field(max_length=RUN_DEPTH)]


class ByUser(Body):
    user: Name = Field(description="Who does this. It is taken on trust")


class TopicChange(ByUser, About):
    def about(self) -> dict[str, Any]:
        return self.model_dump(include=set(About.model_fields))


class NewTopic(TopicChange):
    name: Name = Field(description="As run and judgement files call it")
    examples: Examples = Field(default=[])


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


class ExampleView(KeptExample):
    key: str = Field(description="Its id in the topic")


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
    description: str
    category: str
    minutes: int
    examples: list[ExampleView]
    relevant: int
    not_relevant: int
    saved: int
    users: list[str] = Field(description="Who has judged")


class TopicView(TopicSummary):
    kept: list[KeptView]
    timers: dict[str, TimerView] = Field(description="By user")


class TopicList(BaseModel):
    topics: list[TopicSummary]


class WorkExport(BaseModel):
    format: Literal["csv", "run", "qrels", "report", "bundle"]
    topic: Id | None = Field(None, description="One topic's id, or else all topics")
    user: Name | None = Field(None, description="One user's judgements, or else everyone's")
    mode: Name = Field(DEFAULT_MODE, description="What searches for a run")


class HitsExport(Body):
    format: Literal["csv", "run", "report"]
    hits: Hits
    examples: Examples = Field(default=[])
    topic: Id | None = Field(None, description="The topic whose name and judgements go with the hits")
    mode: Name = Field(DEFAULT_MODE, description="The name of the run")


def _topics() -> Topics:
    return Topics(service())


def _kept(examples: list[ExampleBody]) -> list[KeptExample]:
    return [KeptExample.of(service(), example.open()) for example in examples]


def _sightings(id: str, hits: list[ReportedHit]) -> list[Sighting]:
    """A frame that the topic holds can be judged again, even if it has left the collection."""
    kept, table = _topics().get(id).kept, service().table()
    return [kept[seen.frame].sighting if seen.frame in kept else sighted(table, seen) for seen in hits]


def _summary(topic: StoredTopic) -> TopicSummary:
    return TopicSummary(
        id=topic.id,
        **topic.about.model_dump(include={"name", *About.model_fields}),
        examples=[ExampleView(key=key, **example.model_dump()) for key, example in topic.examples.items()],
        relevant=len(topic.judged(True)),
        not_relevant=len(topic.judged(False)),
        saved=sum(kept.saved for kept in topic.kept.values()),
        users=sorted({user for kept in topic.kept.values() for user in kept.votes}),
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
    examples, user = _kept(json_data.examples), json_data.user
    topic = _topics().create(user, json_data.name, About(**json_data.about()))
    return _view(_topics().change(topic.id, ExamplesChanged(user=user, added=examples)) if examples else topic)


IMPORT_FORM = multipart(["user", "topics"], user={"type": "string"}, topics=FILE, file={"type": "array", "items": FILE})


@blueprint.post("/topic-imports")
@blueprint.output(TopicList)
@blueprint.doc(extensions=IMPORT_FORM)
@writes
@heavy
def import_table() -> TopicList:
    """Topics from the CSV file that `resight run` reads. Send each image and mask that it names as a `file`."""
    user, data = ByUser.model_validate({"user": request.form.get("user")}).user, uploaded_file("topics")
    files: dict[str, bytes] = {}
    for file in request.files.getlist("file"):
        if files.setdefault(file.filename or "", content := file.read()) != content:
            raise BadInput(f"several images are named {file.filename}: give each a name of its own")
    imported = import_topics(service(), user, request.files["topics"].filename or "the table", data, files)
    return TopicList(topics=list(map(_summary, imported)))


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
    """Change a topic's description, category or time. What is left out stays."""
    before = _topics().get(id).about.model_dump(include={"name", *About.model_fields})
    return _view(_topics().change(id, Described(**before | json_data.model_dump(exclude_unset=True))))


@blueprint.delete("/topics/<id>")
@blueprint.input(ByUser, location="query")
@blueprint.output({}, status_code=204)
@writes
def delete_topic(id: str, query_data: ByUser) -> str:
    """Take a topic out of all lists and exports. Its files stay in the collection's folder."""
    _topics().change(id, Deleted(user=query_data.user))
    return ""


@blueprint.post("/topics/<id>/examples")
@blueprint.input(ExamplesBody)
@blueprint.output(TopicView)
@writes
@heavy
def change_examples(id: str, json_data: ExamplesBody) -> TopicView:
    """Add and remove examples."""
    change = ExamplesChanged(user=json_data.user, added=_kept(json_data.add), removed=json_data.remove)
    return _view(_topics().change(id, change))


@blueprint.post("/topics/<id>/judgements")
@blueprint.input(JudgementsBody)
@blueprint.output(TopicView)
@writes
def judge(id: str, json_data: JudgementsBody) -> TopicView:
    """Judge hits in this user's name. Other users' judgements stay."""
    change = Judged(user=json_data.user, hits=_sightings(id, json_data.hits), relevant=json_data.relevant)
    return _view(_topics().change(id, change))


@blueprint.post("/topics/<id>/saved")
@blueprint.input(SavedBody)
@blueprint.output(TopicView)
@writes
def save(id: str, json_data: SavedBody) -> TopicView:
    """Put hits on the topic's saved list, or take them off."""
    change = Saved(user=json_data.user, hits=_sightings(id, json_data.hits), saved=json_data.saved)
    return _view(_topics().change(id, change))


@blueprint.post("/topics/<id>/timer")
@blueprint.input(TimerBody)
@blueprint.output(TopicView)
@writes
def time(id: str, json_data: TimerBody) -> TopicView:
    """Start, pause or reset this user's timer."""
    return _view(_topics().change(id, Timed(user=json_data.user, action=json_data.action)))


def _download(format: str, sections: Sequence[Section], run: Callable[[Sequence[Section]], bytes]) -> Response:
    writers: dict[str, Callable[[Sequence[Section]], bytes]] = {
        "csv": exports.as_csv,
        "run": run,
        "qrels": exports.as_qrels,
        "report": partial(as_report, service()),
        "bundle": partial(exports.as_bundle, service()),
    }
    name, kind = FILES[format]
    disposition = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(writers[format](sections), mimetype=kind, headers=disposition)


@blueprint.get("/exports")
@blueprint.input(WorkExport, location="query")
@blueprint.doc(responses=media("*/*", "The file"))
@heavy
def export_work(query_data: WorkExport) -> Response:
    """The judged and saved hits of topics. A run searches each topic now, refined by its judgements."""
    opened, mode = service(), parse_mode(query_data.mode)
    chosen = _topics().all() if query_data.topic is None else [_topics().get(query_data.topic)]
    sections = [exports.kept_section(opened.table(), topic, query_data.user) for topic in chosen]
    run = partial(exports.searched_run, opened, mode=mode, name=query_data.mode)
    return _download(query_data.format, sections, run)


@blueprint.post("/exports")
@blueprint.input(HitsExport)
@blueprint.doc(responses=media("*/*", "The file"))
@heavy
def export_hits(json_data: HitsExport) -> Response:
    """A search's hits, in the order given."""
    unnamed = StoredTopic("", Described(user="", name="search", **About().model_dump()))
    topic, table = unnamed if json_data.topic is None else _topics().get(json_data.topic), service().table()
    rows = []
    for sighting in (sighted(table, seen) for seen in json_data.hits):
        known = topic.kept.get(sighting.frame, Kept(sighting))
        rows.append(Kept(sighting, known.votes, known.saved))
    about = topic.about
    section = Section(about.name, about.category, about.description, _kept(json_data.examples), rows)
    return _download(json_data.format, [section], partial(exports.as_run, name=json_data.mode))
