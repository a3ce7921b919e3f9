"""Routes that find every appearance, as a job."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import Annotated, Any

import orjson
from apiflask import APIBlueprint
from flask import Response
from pydantic import Field
from werkzeug.exceptions import Forbidden

from indexer.errors import BadInput, NotFound, TooLarge
from indexer.ids import FRAME_ID
from search_api.appearances import finder
from search_api.appearances.appearance import Appearance, Sought
from search_api.appearances.exports.listings import entry
from search_api.http.compare import Name
from search_api.http.context import context, heavy, may_write, service
from search_api.http.jobs import ACCEPTED, accepted
from search_api.http.search import ExampleBody, FilterBody, Text
from search_api.http.stored_topics import TopicReference, completed
from search_api.retrieval.question import MAX_EXAMPLES, MAX_JUDGED, Feedback
from search_api.service.jobs import GrowingResult, Job, Lane
from search_api.values.schemas import Body, Id

blueprint = APIBlueprint("appearances", __name__, url_prefix="/api")

# Finding may take hours, so it holds up no indexing, and those who may only read hold up nobody else.
WRITERS, READERS = Lane("finds", queued=4, kept=8), Lane("finds of read tokens", queued=4, kept=8)
MAX_TOPICS, MAX_ALL_EXAMPLES = 100, 200
MAX_MASK_PIXELS = 100_000_000  # a waiting job holds its masks, at a byte a pixel
MAX_POINTS = 200_000  # of all tracks of one job: about 80 MB, and hours on screen
APPEARANCE_POINTS = 3  # an appearance itself takes as much memory as so many points
UNNAMED = "object"


class Evidence(Body):
    """What shows one object."""

    topic: TopicReference = None
    name: Name = Field(UNNAMED, description="What to call the object. A stored topic brings its own name")
    examples: list[ExampleBody] = Field([], max_length=MAX_EXAMPLES)
    text: Text = Field("", description="Words that describe the object, which help to choose the shots to look at")
    relevant: list[Id] = Field([], max_length=MAX_JUDGED, description="Frames that were judged to show the object")
    not_relevant: list[Id] = Field([], max_length=MAX_JUDGED, description="Frames that were judged not to")

    def sought(self) -> Sought:
        """Opens the examples."""
        for frame in (*self.relevant, *self.not_relevant):
            if not FRAME_ID.fullmatch(frame):
                raise BadInput(f"{frame!r} is not the id of a frame, so it cannot be judged")
        examples = [example.open() for example in self.examples]
        return Sought(self.name, examples, self.text, Feedback(self.relevant, self.not_relevant))


class FindBody(Evidence):
    """One object, by `examples` or a stored `topic`, or several, by `topics`."""

    topics: list[Evidence] = Field([], max_length=MAX_TOPICS)
    filter: FilterBody | None = None
    min_confidence: Annotated[float, Field(ge=0, le=1)] = finder.LIKELY

    def all_sought(self) -> list[Sought]:
        """Refuses what is past a limit before any mask is decoded."""
        if self.topics and (self.topic or self.examples or self.text or self.relevant or self.not_relevant):
            raise BadInput("beside `topics`, give examples, text and judged frames inside each topic")
        has_nameless = any(not own.model_fields_set & {"name", "topic"} for own in self.topics)
        if has_nameless or not (self.topics or self.examples or self.topic):
            raise BadInput("give `examples`, a stored `topic`, or `topics` that each have a `name` and `examples`")
        topics = [completed(own, own.topic) for own in self.topics or [self]]
        if twice := [name for name, count in Counter(topic.name for topic in topics).items() if count > 1]:
            raise BadInput(f"two topics are named {twice[0]!r}: give all examples of an object in one topic")
        examples = [example for topic in topics for example in topic.examples]
        if len(examples) > MAX_ALL_EXAMPLES:
            raise TooLarge(f"the topics of one job have at most {MAX_ALL_EXAMPLES} examples together")
        masked = [service().media.original(example.image) for example in examples if example.mask]
        if sum(original.width * original.height for original in masked) > MAX_MASK_PIXELS:
            raise TooLarge(f"the masks of one job cover at most {MAX_MASK_PIXELS // 10**6} megapixels: use boxes")
        return [topic.sought() for topic in topics]


class Found(GrowingResult):
    """A job's appearances, in the order in which they were found."""

    def __init__(self, topics: Sequence[str]) -> None:
        self.topics = topics
        self.appearances: list[Appearance] = []
        self._entries: list[orjson.Fragment] = []  # encoded once, since a job is asked about again and again
        self._points = 0

    def add(self, appearance: Appearance) -> None:
        """Raises `TooLarge` when the job would hold too much."""
        self._points += len(appearance.track) + APPEARANCE_POINTS
        if self._points > MAX_POINTS:
            raise TooLarge(
                f"the result is incomplete: a job holds at most {MAX_POINTS:,} points of tracks. "
                "Narrow it with `filter`, or use `resight find`"
            )
        self.appearances.append(appearance)
        self._entries.append(entry(appearance))

    def after(self, count: int) -> dict[str, Any]:
        return {"appearances": self._entries[count:]}


@blueprint.post("/appearances")
@blueprint.input(FindBody)
@blueprint.doc(responses=ACCEPTED)
@heavy
def start_finding(json_data: FindBody) -> Response:
    """Find every appearance of one object or several. The job's `result` grows while it runs."""
    opened, lane = service(), WRITERS if may_write() else READERS
    context().jobs.check_room(lane)
    conditions = (json_data.filter or FilterBody.model_validate({})).conditions()
    conditions.checked(opened.table())
    sought, least = json_data.all_sought(), json_data.min_confidence
    found = Found([topic.name for topic in sought])

    def work(job: Job) -> Found:
        with closing(finder.find(opened, sought, conditions, least, job)) as finds:  # type: ignore[type-var]
            for appearance in finds:
                found.add(appearance)
                job.advance(0)  # a stopped job ends here at the latest
        return found

    title = f"Finding {sought[0].name}" if len(sought) == 1 else f"Finding {len(sought)} topics"
    return accepted(context().jobs.submit(title, work, lane=lane, result=found))


@blueprint.delete("/appearances/<job>")
@blueprint.doc(responses=ACCEPTED)
def stop_finding(job: str) -> Response:
    """Stop a job that is finding. It then fails, and its `result` keeps what was found."""
    finding = finding_job(job)
    if finding.lane != READERS and not may_write():
        raise Forbidden("this job was started with a write token, and needs one to stop it")
    finding.stop()
    return accepted(finding)


def finding_job(name: str) -> Job:
    """The job with this id, whose result is a `Found`."""
    job = context().jobs.get(name)
    if not isinstance(job.result, Found):
        raise NotFound(f"the job {name} does not find appearances")
    return job
