"""Routes for pictures and video. Each is named by id; no path from a client is ever opened."""

import threading
from typing import Annotated

from apiflask import APIBlueprint
from flask import Response, request, send_file
from pydantic import BaseModel, Field

from indexer.errors import Busy, NotFound
from indexer.media.locations import BucketPath
from indexer.media.picture import jpeg
from indexer.media.video import media_type
from search_api.http.context import heavy, may_write, service
from search_api.http.forms import FILE, media, multipart, uploaded_file
from search_api.service.media import fetched
from search_api.service.uploads import READERS_SHARE

blueprint = APIBlueprint("media", __name__, url_prefix="/api")

JPEG_SIDE = 65_500  # the longest side that the format can hold
CACHE_SECONDS = 3600  # an id never changes its pixels, but a file can be removed
PIECE = 4 * 2**20  # bytes of a video that are fetched from a bucket at once
MAX_DOWNLOADS = 4  # of whole videos from buckets at a time, since each holds one of the server's threads

_downloads = threading.Semaphore(MAX_DOWNLOADS)


class Uploaded(BaseModel):
    """The id by which other routes take the image, and its size when upright."""

    id: str
    width: int
    height: int


class Size(BaseModel):
    """How large a picture is wanted."""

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
    """The whole video that holds a frame, as it is stored. Honours `Range`; from a bucket, 4 MiB at a time."""
    if service().media.frame(id)[1].kind != "video":
        raise NotFound(f"the frame {id} is a photograph, not part of a video")
    path = service().media.locate(id)
    etag = id.partition("-")[0]
    if isinstance(path, BucketPath):
        return _cached(_send_object(path, etag))
    return _cached(send_file(path.resolve(), media_type(path), download_name=id, etag=etag))


def _send_object(video: BucketPath, etag: str) -> Response:
    """A long range is cut short (RFC 9110, 15.3.7), and the player asks for the rest. So a paused one holds no thread.

    The server is never handed the object as a file, which it would read in the one loop that serves all clients."""
    size = video.stat().st_size
    pieces = (fetched(video, start, min(start + PIECE, size)) for start in range(0, size, PIECE))
    response = Response(pieces, mimetype=media_type(video), headers={"Content-Length": str(size)})
    response.set_etag(etag)
    response.make_conditional(request, accept_ranges=True, complete_length=size)
    if response.status_code == 206:
        start = response.content_range.start or 0
        end = min(response.content_range.stop or size, start + PIECE)
        response.set_data(fetched(video, start, end))
        response.content_range.set(start, end, size)
    elif response.status_code == 200 and request.method == "GET":
        if not _downloads.acquire(blocking=False):
            raise Busy(f"{MAX_DOWNLOADS} whole videos are being sent already: try again, or ask for a Range")
        response.call_on_close(_downloads.release)
    return response
