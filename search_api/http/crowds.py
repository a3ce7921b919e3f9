"""Routes for crowds. Each takes a campaign whose images are ids, and keeps nothing."""

from typing import Any

from apiflask import APIBlueprint
from flask import Response, jsonify
from pydantic import BaseModel, Field

from indexer.errors import BadInput, TooLarge
from search_api.crowds.crowd import FUSIONS, Crowd, Images, as_coco, cleaned
from search_api.crowds.defaults import MAX_ERROR, THRESHOLD
from search_api.crowds.traces import Campaign, Subject
from search_api.crowds.workers import Worker
from search_api.http.context import heavy, service
from search_api.http.forms import media
from search_api.http.segment import or_png, wants_png
from search_api.values.regions import mask_png
from search_api.values.schemas import BoxField

blueprint = APIBlueprint("crowds", __name__, url_prefix="/api/crowds")

MAX_OBJECTS = 50  # masks from one request, at up to a second each. The command has no such limit


class CrowdBody(Campaign):
    max_error: float = Field(MAX_ERROR, description="The share of wrong gold clicks above which a worker is dropped")
    clean: bool = Field(True, description="Drop the Ask'nSeek clues that contradict an `on` clue")

    def crowd(self) -> Crowd:
        return Crowd(self, Images(service().media.original, service().uploads.read), self.max_error, self.clean)


class FuseBody(CrowdBody):
    method: str = Field("map", max_length=64, description=", ".join(FUSIONS))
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
    skipped: list[dict[str, str]] = Field(description="Objects that no trusted worker showed")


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
    fused = {subject: crowd.fuse(subject, json_data.method, json_data.threshold) for subject in subjects}
    masks = {subject: result.mask if result else None for subject, result in fused.items()}
    if not wants_png():
        return jsonify(as_coco(masks))
    if not (mask := masks[subjects[0]]):
        raise BadInput(f"no trusted worker showed where {subjects[0]} is")
    return Response(mask_png(mask.mask()), mimetype="image/png")


@blueprint.post("/map")
@blueprint.input(CrowdBody)
@blueprint.doc(responses=media("image/png", "Grey, from 0 for background to 255 for the object"))
@heavy
def probability_map(json_data: CrowdBody) -> Response:
    """One object's probability map, at reduced size."""
    crowd = json_data.crowd()
    fused = crowd.fuse(_only(crowd))
    if not fused or not (png := fused.map_png()):
        raise BadInput(f"no trusted worker clicked on {_only(crowd)}")
    return Response(png, mimetype="image/png")
