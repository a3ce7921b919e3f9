"""Routes about the server and its collection."""

from apiflask import APIBlueprint
from pydantic import BaseModel

from indexer.errors import Unavailable
from indexer.status import Status
from search_api.http.access import public
from search_api.http.context import context, service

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
