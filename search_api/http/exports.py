"""Routes that give hits and people's work as files."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from apiflask import APIBlueprint
from flask import Response
from pydantic import BaseModel, Field

from indexer.engines.base import MAX_RESULTS
from search_api.http.context import heavy, service
from search_api.http.forms import media
from search_api.http.workbench import SearchWork
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.values.schemas import Id
from search_api.workbench import exports
from search_api.workbench.bundle import as_bundle
from search_api.workbench.exports import Section
from search_api.workbench.journal import Line, Name
from search_api.workbench.report import as_report
from search_api.workbench.sightings import ReportedHit, still_sighted
from search_api.workbench.topic import About, Described, StoredTopic
from search_api.workbench.topics import Topics

blueprint = APIBlueprint("exports", __name__, url_prefix="/api")

Format = Literal["csv", "run", "qrels", "report", "bundle"]
FILES = {  # by format: the file's name and type
    "csv": ("hits.csv", "text/csv"),
    "run": ("run.txt", "text/plain"),
    "qrels": ("qrels.txt", "text/plain"),
    "report": ("report.html", "text/html"),
    "bundle": ("topics.zip", "application/zip"),
}
NOTES = "X-Notes"  # the header that says, as a JSON list, what the file leaves out
MAX_NOTES = 2_000  # characters of that header, since proxies allow all headers only 4 kB


class WorkExport(BaseModel):
    format: Format
    topic: Id | None = Field(None, description="One topic's id, or else all topics")
    user: Name | None = Field(None, description="One user's judgements, or else everyone's")
    mode: Name = Field(DEFAULT_MODE, description="What searches for a run")


class SearchExport(SearchWork):
    format: Format
    hits: list[ReportedHit] | None = Field(None, max_length=MAX_RESULTS, description="Or else the judged hits")
    text: Line = ""
    user: Name = Field("anonymous", description="Who judged `relevant` and `not_relevant`")
    topic: Id | None = Field(None, description="The topic whose name and judgements go with the hits")
    mode: Name = Field(DEFAULT_MODE, description="The name of the run")


def _download(format: Format, sections: Sequence[Section], run: Callable[[Sequence[Section]], bytes]) -> Response:
    writers: dict[str, Callable[[Sequence[Section]], bytes]] = {
        "csv": exports.as_csv,
        "run": run,
        "qrels": exports.as_qrels,
        "report": partial(as_report, service()),
        "bundle": partial(as_bundle, service()),
    }
    name, kind = FILES[format]
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    if format in ("run", "report", "bundle"):
        sections, notes = exports.without_missing_examples(service(), sections)
        headers[NOTES] = _as_header(notes)
    return Response(writers[format](sections), mimetype=kind, headers=headers)


def _as_header(notes: list[str]) -> str:
    shown: list[str] = []
    for note in notes:
        if len(json.dumps([*shown, note])) > MAX_NOTES:
            return json.dumps([*shown, f"{len(notes) - len(shown)} more examples are left out."])
        shown.append(note)
    return json.dumps(shown)


@blueprint.get("/exports")
@blueprint.input(WorkExport, location="query")
@blueprint.doc(responses=media("*/*", "The file"))
@heavy
def export_work(query_data: WorkExport) -> Response:
    """The judged and saved hits of topics. A run searches each topic now, refined by its judgements."""
    topics, table = Topics(service().collection), service().table()
    chosen = topics.all() if query_data.topic is None else [topics.get(query_data.topic)]
    sections = [exports.kept_section(table, topic, query_data.user) for topic in chosen]
    run = partial(exports.searched_run, service(), mode=parse_mode(query_data.mode), name=query_data.mode)
    return _download(query_data.format, sections, run)


@blueprint.post("/exports")
@blueprint.input(SearchExport)
@blueprint.doc(responses=media("*/*", "The file"))
@heavy
def export_search(json_data: SearchExport) -> Response:
    """A search's hits in the order given, or its judged hits. Nothing is stored."""
    if json_data.topic is None:
        topic = StoredTopic("", Described.of(json_data.user, About(name="search", text=json_data.text)))
    else:
        topic = Topics(service().collection).get(json_data.topic)
    for judged in json_data.judgements(json_data.user):
        topic.apply(judged)
    table = service().table()
    if json_data.hits is None:
        rows = exports.kept_section(table, topic, None).rows
    else:
        rows = topic.marked(still_sighted(table, json_data.hits))
    section = Section(topic.about, [example.kept() for example in json_data.examples], rows)
    return _download(json_data.format, [section], partial(exports.as_run, name=json_data.mode))
