"""Routes for pictures and video. Each is named by id; no path from a client is ever opened."""

from typing import Annotated

from apiflask import APIBlueprint
from flask import Response, send_file
from pydantic import BaseModel, Field

from indexer.errors import NotFound
from indexer.media.picture import jpeg
from indexer.media.video import media_type
from search_api.http.context import heavy, may_write, service
from search_api.http.forms import FILE, media, multipart, uploaded_file
from search_api.service.uploads import READERS_SHARE

blueprint = APIBlueprint("media", __name__, url_prefix="/api")

JPEG_SIDE = 65_500  # the longest side that the format can hold
CACHE_SECONDS = 3600  # an id never changes its pixels, but a file can be removed


class Uploaded(BaseModel):
    id: str
    width: int
    height: int


class Size(BaseModel):
    size: Annotated[int, Field(ge=16, le=JPEG_SIDE, description="The longer side at most, in pixels")] = JPEG_SIDE


def _cached(response: Response) -> Response:
    response.headers["Cache-Control"] = f"private, max-age={CACHE_SECONDS}"
    return response


@blueprint.post("/images")
@blueprint.output(Uploaded)
@blueprint.doc(extensions=multipart(["image"], image=FILE))
@heavy
def upload() -> Uploaded:
    """Keep an image, to search with or to segment. It does not join the searchable collection."""
    original = service().uploads.keep(uploaded_file("image"), 1.0 if may_write() else READERS_SHARE)
    return Uploaded.model_validate(original, from_attributes=True)


@blueprint.get("/images/<id>")
@blueprint.get("/frames/<id>")
@blueprint.input(Size, location="query")
@blueprint.doc(responses=media("image/jpeg", "The picture"))
@heavy
def picture(id: str, query_data: Size) -> Response:
    """An upload or a frame, upright, as JPEG."""
    pixels = service().media.original(id).read(query_data.size).pixels
    return _cached(Response(jpeg(pixels), mimetype="image/jpeg"))


@blueprint.get("/frames/<id>/thumbnail")
@blueprint.doc(responses=media("image/jpeg", "The thumbnail"))
def thumbnail(id: str) -> Response:
    """An indexed frame's stored thumbnail. It needs no original."""
    service().media.indexed_frame(id)
    return _cached(send_file(service().collection.thumbnail(id), "image/jpeg"))


@blueprint.get("/frames/<id>/video")
@blueprint.doc(responses=media("video/*", "The file") | {206: {"description": "The range that was asked for"}})
def video(id: str) -> Response:
    """The whole video that holds a frame, as it is on disk. Honours `Range`."""
    if service().media.frame(id)[1].kind != "video":
        raise NotFound(f"the frame {id} is a photograph, not part of a video")
    path = service().media.locate(id)
    return _cached(send_file(path.resolve(), media_type(path), download_name=id, etag=id.partition("-")[0]))
