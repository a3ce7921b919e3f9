"""Unwraps the API's own types, which the code below it does not know, into the plain values that a backend takes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from indexer.errors import BadInput
from indexer.ids import FRAME_ID
from indexer.media.locations import Location
from indexer.store.records import readable
from resight.questions import Example, Topic
from resight.results import Appearance, Hit
from search_api.client import arguments
from search_api.client.backend import Asked, Image, Json, Shown, stated

UNNAMED = "object"


def one(image: Any, box: Any, mask: Any, text: Any, stored: Any) -> Asked:
    """What the arguments of `search` ask for."""
    words = arguments.options(text=text or "", topic=stored)
    examples = _listed(image)
    if box is not None or mask is not None:
        if len(examples) != 1 or isinstance(examples[0], Example):
            raise BadInput("`box` and `mask` go with one picture: give each of several as resight.Example(image, box)")
        examples = [Example(examples[0], box, mask)]
    return Asked("", [_shown(example) for example in examples], words["text"], words["topic"])


def many(topics: Any) -> list[Asked]:
    """What the argument `topics` asks for."""
    if isinstance(topics, str | os.PathLike):
        return arguments.topics_in(topics)
    if isinstance(topics, Mapping):
        return [_topic(name, topic) for name, topic in topics.items()]
    if isinstance(topics, list | tuple) and all(isinstance(name, str) for name in topics):
        return [Asked(stored=name) for name in dict.fromkeys(topics)]
    raise BadInput("`topics` is {name: examples}, the path of a topics file, or a list of the names of stored topics")


def sought(image: Any, box: Any, mask: Any, name: Any, stored: Any, topics: Any) -> list[Asked]:
    """What the arguments of `find` ask for. An object is called after its first image's file, as in the command."""
    asked, name = one(image, box, mask, "", stored), arguments.options(name=name)["name"].strip()
    if topics is not None:
        if asked.examples or stored or name:
            raise BadInput("give `topics`, or one object by `image`, `name` and `topic`, not both")
        if listed := many(topics):
            return listed
    if not asked.examples and not stored:
        raise BadInput("give an example image, a stored `topic`, or `topics`")
    if not name and not stored:
        first = asked.examples[0].image
        name = readable(first.stem) if isinstance(first, Path) else UNNAMED
    return [asked._replace(name=name)]


def prompt(image: Any, on: Any, off: Any, box: Any) -> tuple[Image, Json]:
    """The image that `segment` is given, and its clicks and box."""
    on_object, shown = arguments.clicks(on, True), _shown(Example(image, box))
    used_box = None if on_object and box is None else shown.box
    return shown.image, {"clicks": on_object + arguments.clicks(off, False), "box": used_box}


def judged(relevant: Any, not_relevant: Any) -> Json:
    """The frames that a search is to learn from."""
    verdicts = {"relevant": relevant, "not_relevant": not_relevant}
    return stated({verdict: [frame_id(own) for own in _listed(frames)] for verdict, frames in verdicts.items()})


def frame_id(frame: Any) -> str:
    """That of a hit or an appearance, or the id itself."""
    id = frame.frame if isinstance(frame, Hit | Appearance) else frame
    if not isinstance(id, str) or not FRAME_ID.fullmatch(id):
        raise BadInput(f"{id!r:.80} is not a hit, an appearance or the id of a frame")
    return id


def sources(given: Sequence[Any]) -> list[Location]:
    """The arguments of `index`, of which each may be a list."""
    listed = [source for argument in given for source in _listed(argument)]
    if not listed:
        raise BadInput("name at least one source to index")
    return arguments.locations(listed)


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | Iterator) else [given]


def _topic(name: Any, given: Any) -> Asked:
    if not isinstance(name, str) or not name.strip():
        raise BadInput(f"a topic's name is text that is not empty, not {name!r:.80}")
    topic = given if isinstance(given, Topic) else Topic(given)
    try:
        return one(topic.examples, None, None, topic.text, None)._replace(name=name)
    except BadInput as error:
        raise type(error)(f"the topic {name!r}: {error}") from error


def _shown(given: Any) -> Shown:
    example = given if isinstance(given, Example) else Example(given)
    if isinstance(example.image, Hit | Appearance):
        is_marked = example.box is not None or example.mask is not None
        return arguments.example(example.image.frame, example.box if is_marked else example.image.box, example.mask)
    return arguments.example(example.image, example.box, example.mask)
