"""Routes that cut an object out. They keep no state: each request carries all its clicks."""

from typing import Annotated

from apiflask import APIBlueprint
from flask import Response, jsonify, request
from pydantic import BaseModel, Field

from search_api.http.context import heavy, service
from search_api.http.forms import FILE
from search_api.segmentation import methods
from search_api.segmentation.prepared import SOURCES
from search_api.segmentation.prompts import MAX_CLICKS, Click
from search_api.segmentation.runs import Runs
from search_api.values.budget import BUDGET
from search_api.values.regions import Box, mask_png
from search_api.values.schemas import Body, BoxField, Id, Rle

blueprint = APIBlueprint("segment", __name__, url_prefix="/api")

Source = Annotated[str, Field(max_length=64, description=f"Where candidates come from: {' or '.join(SOURCES)}")]


class ClickBody(Body):
    """A point on the object or off it, in pixels of the original."""

    x: float
    y: float
    foreground: bool


class PrepareBody(Body):
    """An image, and how it is to be segmented."""

    image: Id
    method: str = Field("auto", max_length=64, description=", ".join(methods.METHODS))
    source: Source = "hierarchy"


class SegmentBody(PrepareBody):
    """All that the user has said about the object so far."""

    clicks: list[ClickBody] = Field([], max_length=MAX_CLICKS, description="In the order in which they were made")
    box: BoxField | None = None


class CandidatesQuery(BaseModel):
    """Which of an image's candidates to list."""

    source: Source = "hierarchy"
    top: int = Field(20, ge=1, le=methods.MAX_LISTED)
    box: str | None = Field(None, max_length=200, description="X,Y,W,H: only candidates that this box surrounds")


class Cutout(BaseModel):
    """A mask, with its tight box and its number of pixels."""

    mask: Rle
    box: BoxField | None
    area: int


class SegmentResult(Cutout):
    """The best mask, and others that the user may have meant."""

    alternatives: list[Cutout]


class CandidatesResult(BaseModel):
    """The best candidates, and how many there are in all."""

    total: int
    candidates: list[Cutout]


class Ready(BaseModel):
    """An image that is prepared for its first click."""

    image: str
    width: int
    height: int


def or_png(schema: str, description: str) -> dict:
    """For `doc(responses=...)`: the route also answers with a PNG."""
    content = {
        "application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}},
        "image/png": {"schema": FILE},
    }
    return {200: {"description": description, "content": content}}


def as_png(runs: Runs) -> Response:
    """A mask at the original's resolution."""
    return Response(mask_png(BUDGET.mask(runs.width, runs.height, runs.mask)), mimetype="image/png")


def wants_png() -> bool:
    """Whether the `Accept` header prefers a PNG to JSON."""
    return request.accept_mimetypes.best_match(["application/json", "image/png"]) == "image/png"


@blueprint.post("/segment")
@blueprint.input(SegmentBody)
@blueprint.output(SegmentResult)
@blueprint.doc(responses=or_png("SegmentResult", "The mask; as PNG under `Accept: image/png`"))
@heavy
def segment(json_data: SegmentBody) -> Response:
    """The object that the clicks and the box point out, at the original's resolution."""
    clicks = [Click(click.x, click.y, click.foreground) for click in json_data.clicks]
    box = Box(*json_data.box) if json_data.box else None
    result = methods.segment(service().media.original(json_data.image), clicks, box, json_data.method, json_data.source)
    return as_png(result.mask) if wants_png() else jsonify(result.as_json())


@blueprint.post("/segment/prepare")
@blueprint.input(PrepareBody)
@blueprint.output(Ready)
@heavy
def prepare(json_data: PrepareBody) -> Ready:
    """Make the first click on this image quick. Optional: it changes no answer."""
    original = service().media.original(json_data.image)
    methods.prepare(original, json_data.method, json_data.source)
    return Ready(image=json_data.image, width=original.width, height=original.height)


@blueprint.get("/images/<id>/candidates")
@blueprint.get("/frames/<id>/candidates")
@blueprint.input(CandidatesQuery, location="query")
@blueprint.output(CandidatesResult)
@heavy
def candidates(id: str, query_data: CandidatesQuery) -> Response:
    """Masks that may each be an object, best first."""
    box = Box.parse(query_data.box) if query_data.box else None
    masks, total = methods.list_candidates(service().media.original(id), query_data.source, query_data.top, box)
    return jsonify(total=total, candidates=[mask.as_json() for mask in masks])
