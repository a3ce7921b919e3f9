"""Routes about the server and its collection."""

from dataclasses import asdict
from pathlib import Path

from apiflask import APIBlueprint
from flask import Response, request
from pydantic import BaseModel

from indexer.errors import BadInput, NotFound, Unavailable
from indexer.pipeline.library import index_kept, keep
from indexer.pipeline.removal import remove_places
from indexer.pipeline.update import Options, update
from indexer.store.catalog import Source, source_named
from indexer.store.records import readable
from indexer.store.status import Status
from search_api.http.access import public, writes
from search_api.http.context import context, service
from search_api.http.forms import FILE, multipart
from search_api.http.jobs import ACCEPTED, accepted
from search_api.values.schemas import Body

blueprint = APIBlueprint("collection", __name__, url_prefix="/api")


class Health(BaseModel):
    status: str = "ok"


class CollectionStatus(BaseModel):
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
    source: str
    path: str


class SourceName(Body):
    source: str


def _source(name: str) -> Source:
    return source_named(list(service().table().sources.values()), name)


@blueprint.post("/files")
@blueprint.doc(responses=ACCEPTED, extensions=multipart(["file"], file={"type": "array", "items": FILE}))
@writes
def add_files() -> Response:
    """Add photographs or video. They are kept in the collection, as the source `library`."""
    if not (sent := request.files.getlist("file")):
        raise BadInput("send each file as a multipart field `file`, as in curl -F file=@FILE")
    collection = service().collection
    context().jobs.check_room()
    paths = [keep(collection, file.filename or "", file.stream) for file in sent]
    return accepted(
        context().jobs.submit(f"Adding {len(paths)} files", lambda job: asdict(index_kept(collection, paths, job)))
    )


@blueprint.delete("/files")
@blueprint.input(FileName, location="query")
@blueprint.doc(responses=ACCEPTED)
@writes
def remove_file(query_data: FileName) -> Response:
    """Take a file out of the collection and keep it out. The original stays."""
    collection, source = service().collection, _source(query_data.source)
    catalog = collection.catalog()
    places = {place for place in catalog.files if place[0] == source.id and readable(place[1]) == query_data.path}
    if not places:
        raise NotFound(f"{source.name} has no file {query_data.path[:200]!r}")
    title = f"Removing {query_data.path}"
    return accepted(context().jobs.submit(title, lambda _: {"removed": remove_places(collection, catalog, places)}))


@blueprint.post("/index")
@blueprint.input(SourceName)
@blueprint.doc(responses=ACCEPTED)
@writes
def index(json_data: SourceName) -> Response:
    """Bring a source that the collection already has up to date."""
    folder, source = service().collection.folder, _source(json_data.source)
    work = lambda job: asdict(update(folder, [Path(source.root)], Options(), job))  # noqa: E731
    return accepted(context().jobs.submit(f"Indexing {source.name}", work, key=source.id))
