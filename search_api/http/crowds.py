"""Routes for crowds. Each takes a campaign whose images are ids, and keeps nothing."""

from typing import Any

from apiflask import APIBlueprint
from flask import Response, jsonify
from pydantic import BaseModel, Field

from indexer.errors import BadInput, TooLarge
from search_api.crowds.crowd import FUSIONS, Crowd, Images, Skipped, cleaned
from search_api.crowds.defaults import MAX_ERROR, METHOD, THRESHOLD
from search_api.crowds.traces import Campaign, Subject
from search_api.crowds.workers import Worker
from search_api.http.context import heavy, service
from search_api.http.forms import media
from search_api.http.segment import as_png, or_png, wants_png
from search_api.values.schemas import BoxField

blueprint = APIBlueprint("crowds", __name__, url_prefix="/api/crowds")

MAX_OBJECTS = 50  # masks from one request, at up to a second each. The command has no such limit
MAX_REPLAYED = 5_000  # clicks that one request has the method `seen` play again, each a pass of SAM's decoder


class CrowdBody(Campaign):
    max_error: float = Field(MAX_ERROR, description="The share of wrong gold clicks above which a worker is dropped")
    clean: bool = Field(True, description="Drop the Ask'nSeek clues that contradict an `on` clue")

    def crowd(self) -> Crowd:
        """With its workers judged."""
        return Crowd(self, Images(service().media.original, service().uploads.read), self.max_error, self.clean)


class FuseBody(CrowdBody):
    method: str = Field(METHOD, max_length=64, description=", ".join(FUSIONS))
    threshold: float = THRESHOLD


class Workers(BaseModel):
    workers: list[Worker]


class ObjectBox(BaseModel):
    image: str
    object: str
    box: BoxField | None


class Boxes(BaseModel):
    boxes: list[ObjectBox]


class Coco(BaseModel):
    info: dict[str, Any]
    images: list[dict[str, Any]]
    categories: list[dict[str, Any]]
    annotations: list[dict[str, Any]]
    skipped: list[dict[str, str]] = Field(description="Objects that got no mask, each with the `cause`")


def _only(crowd: Crowd) -> Subject:
    if len(crowd.subjects) != 1:
        raise BadInput(f"a PNG shows one object, but besides gold the traces have {len(crowd.subjects)}")
    return crowd.subjects[0]


@blueprint.post("/clean")
@blueprint.input(Campaign)
@blueprint.output(Campaign)
@heavy
def clean(json_data: Campaign) -> Response:
    """The campaign without the Ask'nSeek clues that contradict an `on` clue."""
    return jsonify(cleaned(json_data).as_json())


@blueprint.post("/workers")
@blueprint.input(CrowdBody)
@blueprint.output(Workers)
@heavy
def workers(json_data: CrowdBody) -> Workers:
    """Each worker's error on the gold objects, and whether they are kept, flipped or dropped."""
    return Workers(workers=list(json_data.crowd().workers.values()))


@blueprint.post("/boxes")
@blueprint.input(CrowdBody)
@blueprint.output(Boxes)
@heavy
def boxes(json_data: CrowdBody) -> Response:
    """Each object's box, from drawn boxes and Ask'nSeek clues."""
    return jsonify(boxes=json_data.crowd().boxes())


@blueprint.post("/fuse")
@blueprint.input(FuseBody)
@blueprint.output(Coco)
@blueprint.doc(responses=or_png("Coco", "A COCO annotation file; or one object's mask under `Accept: image/png`"))
@heavy
def fuse(json_data: FuseBody) -> Response:
    """One mask for each object, from all trusted workers."""
    crowd = json_data.crowd()
    subjects = [_only(crowd)] if wants_png() else crowd.subjects
    if len(subjects) > MAX_OBJECTS:
        raise TooLarge(f"{len(subjects)} objects are past the limit of {MAX_OBJECTS} for a request")
    clicks = sum(len(trace.clicks) for trace in json_data.traces if trace.subject in subjects)
    if json_data.method == "seen" and clicks > MAX_REPLAYED:
        raise TooLarge(
            f"{clicks:,} clicks are past the limit of {MAX_REPLAYED:,} for a request: use `resight crowd fuse`"
        )
    results = {subject: crowd.fuse(subject, json_data.method, json_data.threshold) for subject in subjects}
    if not wants_png():
        return jsonify(crowd.as_coco(results))
    if isinstance(result := results[subjects[0]], Skipped):
        raise BadInput(f"{subjects[0]} has no mask: {result.cause}")
    return as_png(result.mask)


@blueprint.post("/map")
@blueprint.input(CrowdBody)
@blueprint.doc(responses=media("image/png", "Grey, from 0 for background to 255 for the object"))
@heavy
def probability_map(json_data: CrowdBody) -> Response:
    """One object's probability map by the thesis's method, at reduced size."""
    crowd = json_data.crowd()
    fused = crowd.fuse(_only(crowd), "map")
    if isinstance(fused, Skipped):
        raise BadInput(f"{_only(crowd)} has no map: {fused.cause}")
    if not (png := fused.map_png()):
        raise BadInput(f"no trusted worker clicked on {_only(crowd)}")
    return Response(png, mimetype="image/png")
