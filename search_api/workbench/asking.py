"""A stored topic as a question: the examples, words and judged frames that a search or a find takes from it."""

from typing import Any

from indexer.errors import BadInput
from search_api.appearances.appearance import Sought
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import MAX_JUDGED, Feedback
from search_api.service.core import Service
from search_api.workbench.pictures import why_missing
from search_api.workbench.topic import KeptExample, StoredTopic
from search_api.workbench.topics import Topics


def usable_examples(service: Service, topic: StoredTopic) -> list[KeptExample]:
    """Those whose pictures can be had now."""
    return [example for example in topic.examples.values() if not why_missing(service, example.image)]


def why_exampleless(service: Service, topic: StoredTopic) -> str:
    """For a topic without a usable example: a phrase that says why."""
    causes = [why_missing(service, example.image) for example in topic.examples.values()]
    return f"none of its examples can be read ({causes[0]})" if causes else "it has no example"


def feedback_of(topic: StoredTopic) -> Feedback:
    """The majority's verdicts, and of these the earliest as far as a search takes them."""

    def frames(relevant: bool) -> list[str]:
        return [kept.sighting.frame for kept in topic.judged(relevant)[:MAX_JUDGED]]

    return Feedback(frames(True), frames(False))


def as_sought(service: Service, topic: StoredTopic) -> Sought:
    """What the finder takes, with the examples opened."""
    if not (usable := usable_examples(service, topic)):
        raise BadInput(f"the topic {topic.about.name!r} cannot be looked for: {why_exampleless(service, topic)}")
    examples = [example.open(service) for example in usable]
    return Sought(topic.about.name, examples, topic.about.text, feedback_of(topic))


def with_stored(service: Service, reference: str, given: dict[str, Any], mode: str | None = None) -> dict[str, Any]:
    """The fields of a request, with what it leaves out taken from a stored topic.

    `mode` is that of a search. Without it, the request is one that finds.
    """
    topic = Topics(service.collection).named(reference)
    examples = [example.model_dump(include={"image", "box", "mask"}) for example in usable_examples(service, topic)]
    has_examples = bool(given.get("examples", examples))
    if not has_examples and not (mode and given.get("text", topic.about.text)):
        raise BadInput(f"the topic {topic.about.name!r} cannot be looked for: {why_exampleless(service, topic)}")

    stored: dict[str, Any] = {"examples": examples}
    if not mode:
        stored["name"] = topic.about.name
    if not mode or not has_examples or parse_mode(mode).takes_text:
        stored["text"] = topic.about.text
    if not given.keys() & {"relevant", "not_relevant"}:
        judged = feedback_of(topic)
        stored |= {"relevant": judged.relevant, "not_relevant": judged.not_relevant}
    return stored | given
