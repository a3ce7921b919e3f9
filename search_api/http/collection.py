"""Routes about the server and its collection."""

import re
from dataclasses import asdict

from apiflask import APIBlueprint
from flask import Response, request
from flask.blueprints import BlueprintSetupState
from pydantic import BaseModel, Field
from werkzeug.exceptions import Conflict

from indexer.errors import BadInput, NotFound, Unavailable
from indexer.pipeline import library
from indexer.pipeline.metadata import check_room
from indexer.pipeline.removal import remove_places
from indexer.pipeline.run import Options
from indexer.pipeline.update import update
from indexer.store.catalog import Catalog, Place, Source, source_named
from indexer.store.metadata import Entry
from indexer.store.records import readable
from indexer.store.status import Status
from search_api.http import metadata
from search_api.http.access import public, writes
from search_api.http.context import Context, context, service
from search_api.http.forms import FILE, json_object, multipart
from search_api.http.jobs import ACCEPTED, accepted
from search_api.service.jobs import Job
from search_api.values.schemas import Body
from search_api.workbench.uses import work_using

blueprint = APIBlueprint("collection", __name__, url_prefix="/api")
blueprint.register_blueprint(metadata.blueprint)

REPLACEMENT = "\ufffd"  # shown for bytes of a name that are not UTF-8, so several files may be shown alike


class Health(BaseModel):
    """The answer of a server that can search."""

    status: str = "ok"


class CollectionStatus(BaseModel):
    """What `resight status` tells."""

    collection: Status


@blueprint.get("/health")
@blueprint.output(Health)
@public
def health() -> Health:
    """200 once the model is warm and the engine answers; 503 otherwise."""
    if not context().warm.is_set():
        raise Unavailable("the server is still warming up")
    service().consistently(lambda snapshot: snapshot.index.count(), 0)
    return Health()


@blueprint.get("/status")
@blueprint.output(CollectionStatus)
def status() -> CollectionStatus:
    """The sources, how much of them is indexed, and the files that were skipped."""
    return CollectionStatus(collection=service().status())


class FileName(Body):
    """A source's name, and a path below it."""

    source: str
    path: str


class Removal(FileName):
    """A file to take out."""

    force: bool = Field(False, description="Remove it even if people's work uses it")


class Uses(BaseModel):
    """People's work that shows a file, in words."""

    uses: list[str]


class Indexing(Body):
    """A source to bring up to date."""

    source: str
    confirm_deletions: bool = Field(False, description="Take absent files for deleted, even if a disk may be missing")


def _source(name: str) -> Source:
    return source_named(list(service().table().sources.values()), name)


ADDING_FORM = multipart(
    ["file"],
    file={"type": "array", "items": FILE},
    folder={"type": "array", "items": {"type": "string"}, "description": "For each file, its folder in the library"},
    modified={"type": "array", "items": {"type": "integer"}, "description": "For each file, milliseconds since 1970"},
    metadata={
        "type": "array",
        "items": {"type": "string"},
        "description": "Own fields as a JSON object, once for all files or once for each. So may any other field be",
    },
)
OWN_FIELDS = ("file", "folder", "modified", "metadata")  # of that form; any other is metadata


def _for_each_file(field: str, count: int) -> list[str]:
    values = request.form.getlist(field) or [""] * count
    if len(values) != count:
        raise BadInput(f"there are {count} files and {len(values)} of `{field}`: send one for each file, or none")
    return values


def _metadata(count: int) -> list[dict]:
    """Each file's fields: those of `metadata`, and every field that the form has no other use for."""

    def values(field: str) -> list[str]:
        given = request.form.getlist(field)
        return given * count if len(given) == 1 else _for_each_file(field, count)

    if others := request.files.keys() - {"file"}:
        raise BadInput(f"only `file` takes files, not `{min(others)[:100]}`: send a table to PATCH /api/files/metadata")
    named = {field: values(field) for field in request.form if field not in OWN_FIELDS}
    objects = [json_object("metadata", text) if text else {} for text in values("metadata")]
    return [{field: own[number].strip() for field, own in named.items()} | objects[number] for number in range(count)]


def _nanoseconds(modified: str) -> int | None:
    if modified and not re.fullmatch(r"-?[0-9]{1,13}", modified):
        raise BadInput(f"`modified` is a whole number of milliseconds since 1970, not {modified[:40]!r}")
    return int(modified) * 10**6 if modified else None


@blueprint.post("/files")
@blueprint.doc(responses=ACCEPTED, extensions=ADDING_FORM)
@writes
def add_files() -> Response:
    """Add photographs or video. They are kept in the collection, as the source `library`."""
    if not (sent := request.files.getlist("file")):
        raise BadInput("send each file as a multipart field `file`, as in curl -F file=@FILE")
    folders = _for_each_file("folder", len(sent))
    dates = [_nanoseconds(modified) for modified in _for_each_file("modified", len(sent))]
    entries = [Entry(file.filename or "file", own) for file, own in zip(sent, _metadata(len(sent)), strict=True)]
    check_room((field.name for field in service().table().fields), entries)
    collection, jobs = service().collection, context().jobs
    jobs.check_room()
    paths = [
        library.keep(collection, file.filename or "", file.stream, folder, modified, entry.changes)
        for file, folder, modified, entry in zip(sent, folders, dates, entries, strict=True)
    ]
    title = f"Adding {len(paths)} files"
    return accepted(jobs.submit(title, lambda job: asdict(library.index_kept(collection, paths, job))))


@blueprint.record
def _finish_interrupted_uploads(setup: BlueprintSetupState) -> None:
    """Jobs die with their server, so the next one to start indexes the files that it had taken."""
    started: Context = setup.app.extensions["resight"]
    collection = started.service.collection
    if library.is_behind(collection):
        started.jobs.submit("Adding interrupted uploads", lambda job: asdict(library.index_all(collection, job)))


def _places(catalog: Catalog, file: FileName) -> set[Place]:
    source = _source(file.source)
    if REPLACEMENT not in file.path and (source.id, file.path) in catalog.files:
        return {(source.id, file.path)}
    places = {(source.id, path) for path in catalog.files_of(source.id) if readable(path) == file.path}
    if not places:
        raise NotFound(f"{source.name} has no file {file.path[:200]!r}")
    return places


@blueprint.get("/files/uses")
@blueprint.input(FileName, location="query")
@blueprint.output(Uses)
def file_uses(query_data: FileName) -> Uses:
    """The topics, task lists and games that would lose a picture with this file."""
    collection = service().collection
    catalog = collection.catalog()
    return Uses(uses=work_using(collection, catalog, map(catalog.location, _places(catalog, query_data))))


@blueprint.delete("/files")
@blueprint.input(Removal, location="query")
@blueprint.doc(responses=ACCEPTED)
@writes
def remove_file(query_data: Removal) -> Response:
    """Take a file out of the collection and keep it out. An original in a folder stays; an upload is deleted."""
    collection = service().collection
    catalog = collection.catalog()
    places = _places(catalog, query_data)
    if not query_data.force and (uses := work_using(collection, catalog, map(catalog.location, places))):
        raise Conflict(f"{query_data.path} is {', and '.join(uses)}: add force=true to remove it all the same")
    title = f"Removing {query_data.path}"
    return accepted(context().jobs.submit(title, lambda _: {"removed": remove_places(collection, catalog, places)}))


@blueprint.post("/index")
@blueprint.input(Indexing)
@blueprint.doc(responses=ACCEPTED)
@writes
def index(json_data: Indexing) -> Response:
    """Bring a source that the collection already has up to date."""
    folder, source = service().collection.folder, _source(json_data.source)
    options = Options(confirm_deletions=json_data.confirm_deletions)

    def work(job: Job) -> dict:
        return asdict(update(folder, [source.locate("")], options, job))

    return accepted(context().jobs.submit(f"Indexing {source.name}", work, key=f"{source.id} {options}"))
