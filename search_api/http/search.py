"""Routes that search, and that explain a hit."""

from typing import Annotated, Any, Literal

import numpy as np
from apiflask import APIBlueprint
from flask import Response, jsonify, request
from pydantic import AliasChoices, BaseModel, Field
from werkzeug.exceptions import Forbidden

from indexer.errors import BadInput, TooLarge
from indexer.ids import content_id
from indexer.media.picture import MAX_PIXELS
from indexer.progress import SILENT, Progress
from indexer.store.metadata import MAX_FIELDS
from search_api.http.context import context, heavy, may_write, service
from search_api.http.forms import FILE, WHERE, multipart, uploaded_file, where_in
from search_api.http.jobs import ACCEPTED, accepted
from search_api.http.stored_topics import TopicReference, completed
from search_api.retrieval.examples import Example
from search_api.retrieval.explanation import Match
from search_api.retrieval.hits import Hit
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import (
    MAX_EXAMPLES,
    MAX_JUDGED,
    MAX_TEXT,
    Conditions,
    Feedback,
    FeedbackMethod,
    Group,
    Question,
)
from search_api.values.originals import from_bytes
from search_api.values.regions import Box, read_mask
from search_api.values.schemas import Body, BoxField, Id, Rle

blueprint = APIBlueprint("search", __name__, url_prefix="/api")

Text = Annotated[str, Field(max_length=4096)]


class ExampleBody(Body):
    """A picture of the object, and where in it the object is."""

    image: Id
    box: BoxField | None = None
    mask: Rle | Id | None = Field(None, description="COCO RLE, or the id of an uploaded mask image")

    def open(self) -> Example:
        """With its picture and its mask."""
        original, box = service().media.original(self.image), Box(*self.box) if self.box else None
        if isinstance(self.mask, Rle):
            return Example(original, box, self.mask.decode())
        return Example(original, box, None if self.mask is None else read_mask(service().uploads.read(self.mask)))


class FilterBody(Body):
    """Which files may be found. All conditions must hold."""

    source: Text | Annotated[list[Text], Field(max_length=1000)] | None = Field(None, description="One name or several")
    path_prefix: Text | None = Field(None, validation_alias=AliasChoices("path_prefix", "path"))
    kind: Literal["photo", "video"] | None = None
    since: Text | None = Field(None, description="ISO 8601 day or moment, included")
    until: Text | None = Field(None, description="ISO 8601 day or moment, included")
    where: dict[str, Any] | None = Field(
        None,
        max_length=MAX_FIELDS,
        description="For fields of own metadata: a value, a range with any of gte, gt, lte and lt, or a list of those",
        examples=[{"channel": ["BBC1", "ITV"], "year": {"gte": 2019}}],
    )
    added_since: Text | None = Field(None, description="When the file entered the collection, in UTC; included")
    added_until: Text | None = Field(None, description="When the file entered the collection, in UTC; included")

    def conditions(self) -> Conditions:
        """As the service takes them."""
        sources = [self.source] if isinstance(self.source, str) else self.source or []
        return Conditions(
            sources,
            self.path_prefix or "",
            self.kind or "",
            self.since or "",
            self.until or "",
            self.where or {},
            self.added_since or "",
            self.added_until or "",
        )


class SearchOptions(Body):
    """All of a search but its examples."""

    mode: Text = DEFAULT_MODE
    top: int = 20
    offset: int = 0
    verified: bool = Field(False, description="Only hits that geometry confirms")
    group: Group = "appearance"
    filter: FilterBody | None = None
    relevant: list[Id] = Field([], max_length=MAX_JUDGED, description="Frames to pin on top and learn from")
    not_relevant: list[Id] = Field([], max_length=MAX_JUDGED, description="Frames to drop and learn from")
    feedback: FeedbackMethod = "auto"
    text: str | None = Field(None, max_length=MAX_TEXT, description="Words to search by, alone or with the examples")
    min_confidence: float | None = Field(None, ge=0, le=1, description="Only hits that are at least this likely")


class SearchBody(SearchOptions):
    """A search."""

    topic: TopicReference = None
    examples: list[ExampleBody] = Field(
        [], max_length=MAX_EXAMPLES, description="Needed unless there is a `text` or a `topic`"
    )


class SearchResult(BaseModel):
    """One page of hits, best first."""

    hits: list[Hit]


NOT_BUILT = "this mode must first build an index, which needs a write token: after one such search, readers can use it"


class _NoBuilding(Progress):
    """Stops a reader's search if a writer publishes new files just as it starts, so that it would build after all."""

    def stage(self, name: str, total: float) -> None:
        raise Forbidden(NOT_BUILT)


def _answer(options: SearchOptions, examples: list[Example]) -> Response:
    mode, conditions = parse_mode(options.mode), (options.filter or FilterBody.model_validate({})).conditions()
    feedback = Feedback(options.relevant, options.not_relevant, options.feedback)
    question = Question(
        examples,
        options.top,
        options.offset,
        conditions,
        options.verified,
        options.group,
        feedback,
        options.text or "",
        options.min_confidence or 0,
    )
    opened = service()
    opened.check(mode, question)

    def answer(progress: Progress = SILENT) -> dict[str, Any]:
        return {"hits": [hit.as_json() for hit in opened.search(mode, question, progress)]}

    if opened.consistently(mode.is_built, True):
        return jsonify(answer(SILENT if may_write() else _NoBuilding()))
    if not may_write():
        raise Forbidden(NOT_BUILT)
    # It takes long, so it is a job. The hits are the job's result, and also the answer to the same request made again.
    masks = [example.mask is not None and content_id(np.packbits(example.mask).tobytes()) for example in examples]
    asked = (
        options,
        [(example.original.id, example.box) for example in examples],
        masks,
        opened.collection.published(),
    )
    job = context().jobs.submit(f"Searching by {options.mode}", answer, key=repr(asked), reuse=True)
    return jsonify(job.result) if job.state == "done" else accepted(job)


FORM = multipart(
    [],
    image=FILE,
    text={"type": "string"},
    mask=FILE,
    box={"type": "string"},
    mode={"type": "string"},
    top={"type": "integer"},
    topic={"type": "string"},
    where={"type": "array", "items": {"type": "string"}, "description": WHERE},
)


@blueprint.post("/search")
@blueprint.input(SearchBody)
@blueprint.output(SearchResult)
@blueprint.doc(responses=ACCEPTED, extensions=FORM)
@heavy
def search(json_data: SearchBody) -> Any:
    """Find the object that the examples show, that the words describe, or that a stored topic is about."""
    return _answer_body(json_data)


def _answer_body(body: SearchBody) -> Response:
    body = completed(body, body.topic, body.mode)
    masked = [service().media.original(example.image) for example in body.examples if example.mask]
    if sum(original.width * original.height for original in masked) > 2 * MAX_PIXELS:
        raise TooLarge(f"the masks of one search cover at most {2 * MAX_PIXELS // 10**6} megapixels together")
    return _answer(body, [example.open() for example in body.examples])


@blueprint.before_request
def _route_forms() -> Response | None:
    """The same route takes a form, for one curl call."""
    return _search_form() if request.endpoint == "search.search" and request.mimetype == "multipart/form-data" else None


@heavy
def _search_form() -> Response:
    fields: dict[str, Any] = {name: value for name, value in request.form.items() if value}
    if len(request.files.getlist("image")) > 1:
        raise BadInput("a form takes one image: upload several to /api/images, and name them in JSON")
    examples = []
    if not fields.keys() & {"text", "topic"} or "box" in fields or request.files:
        original, box = from_bytes(uploaded_file("image")), Box.parse(fields.pop("box")) if "box" in fields else None
        examples.append(Example(original, box, read_mask(uploaded_file("mask")) if "mask" in request.files else None))
    fields["filter"] = {name: fields.pop(name) for name in FilterBody.model_fields if name in fields}
    fields["filter"]["where"] = where_in(request.form.getlist("where"))
    if not examples:
        return _answer_body(SearchBody.model_validate(fields))
    return _answer(SearchOptions.model_validate(fields), examples)


class MatchesBody(Body):
    """An example, and the frame to compare it with."""

    example: ExampleBody
    frame: Id


class Matches(BaseModel):
    """The pairs of keypoints, and whether their geometry agrees."""

    matches: list[Match]
    verified: bool


@blueprint.post("/matches")
@blueprint.input(MatchesBody)
@blueprint.output(Matches)
@heavy
def matches(json_data: MatchesBody) -> Matches:
    """The keypoints that match between an example and an indexed frame."""
    return Matches.model_validate(service().explain(json_data.example.open(), json_data.frame), from_attributes=True)
