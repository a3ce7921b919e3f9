"""Requests that name a stored topic in place of examples."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from indexer.errors import BadInput
from search_api.http.context import service
from search_api.retrieval.modes import parse_mode
from search_api.workbench.asking import feedback_of, usable_examples, why_exampleless
from search_api.workbench.topics import Topics

B = TypeVar("B", bound=BaseModel)

ABOUT = (
    "The id or name of a stored topic. It supplies the examples, words and judged frames that the request leaves out"
)
TopicReference = Annotated[str | None, Field(min_length=1, max_length=200, description=ABOUT)]


def completed(body: B, reference: str | None, mode: str | None = None) -> B:
    """A request with what it leaves out taken from the topic that it names, if it names one.

    `mode` is that of a search. Without it, the request is one that finds.
    """
    if reference is None:
        return body
    topic = Topics(service().collection).named(reference)
    given = {name: getattr(body, name) for name in body.model_fields_set}
    examples = [example.model_dump(include={"image", "box", "mask"}) for example in usable_examples(service(), topic)]
    has_examples = bool(given.get("examples", examples))
    if not has_examples and not (mode and given.get("text", topic.about.text)):
        raise BadInput(f"the topic {topic.about.name!r} cannot be looked for: {why_exampleless(service(), topic)}")

    stored: dict[str, Any] = {"examples": examples}
    if not mode:
        stored["name"] = topic.about.name
    if not mode or not has_examples or parse_mode(mode).takes_text:
        stored["text"] = topic.about.text
    if not given.keys() & {"relevant", "not_relevant"}:
        judged = feedback_of(topic)
        stored |= {"relevant": judged.relevant, "not_relevant": judged.not_relevant}
    return type(body).model_validate(stored | given)
