"""`resight standing`: the topics for which each new file is checked."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from indexer.errors import BadInput
from indexer.ids import FRAME_ID
from search_api.commands import options
from search_api.commands.console import print_table, tell
from search_api.commands.examples import GivenExamples

if TYPE_CHECKING:
    from search_api.evaluation.topics import Topic
    from search_api.service.core import Service

USER = "the command line"  # in whose name the changes are kept
NAME_HELP = "The topic's name, or its id."


def add(
    name: Annotated[str | None, Argument(help=NAME_HELP)] = None,
    images: Annotated[list[str] | None, Argument(help=options.IMAGES_HELP + " A stored topic needs none.")] = None,
    collection: options.Folder = options.DEFAULT_FOLDER,
    box: options.Boxes = None,
    mask: options.Masks = None,
    topics: Annotated[Path | None, Option(help="A topics file, to make all of its topics standing.")] = None,
    min_confidence: options.MinConfidence = options.LIKELY,
    thorough: Annotated[bool, Option("--thorough", help="Follow every appearance as `find` does. It is slow.")] = False,
) -> None:
    """Check each file that is added from now on for a topic. One that does not exist is made."""
    from indexer.store.collection import Collection
    from search_api.evaluation.topics import read_topics
    from search_api.service.core import Service
    from search_api.workbench.importing import keep_topics
    from search_api.workbench.topic import Terms
    from search_api.workbench.topics import Topics, check_can_stand

    if bool(name) == bool(topics):
        raise BadInput("give a topic's name or --topics" + (", not both" if name else ""))
    given = GivenExamples.parse(images, box, mask)
    for listed in read_topics(topics) if topics else []:
        check_can_stand(listed.id, bool(listed.openers))
    service = Service(Collection.create(collection).folder if images or topics else collection)
    service.collection.check_writable()
    stored = Topics(service.collection)
    if topics:
        chosen = keep_topics(service, USER, str(topics), _uploaded_table(service, topics))
    elif images:
        chosen = keep_topics(service, USER, "the command", [_uploaded_topic(service, name or "", given)])
    else:
        chosen = [stored.named(name or "")]
    for topic in chosen:
        stored.stand(topic.id, USER, Terms(min_confidence=min_confidence, thorough=thorough))
    named = chosen[0].about.name if len(chosen) == 1 else f"{len(chosen):,} topics"
    tell(f"new files are checked for {named}, whenever `resight watch` or `resight serve` runs")


def _uploaded_table(service: "Service", path: Path) -> "list[Topic]":
    """The collection keeps a copy of each image, so that the topics outlive the table's folder."""
    from search_api.evaluation.topics import parse_topics
    from search_api.values.tables import read_text

    def beside(name: str) -> Path:
        return path.parent / name.replace("\\", "/")

    return parse_topics(
        read_text(path), str(path), lambda name: service.uploads.keep(beside(name).read_bytes()), beside
    )


def _uploaded_topic(service: "Service", name: str, given: GivenExamples) -> "Topic":
    from search_api.evaluation.topics import Topic

    topic = Topic(name)
    for image, example in zip(given.images, given.open(service), strict=True):
        if not FRAME_ID.fullmatch(example.original.id):
            service.uploads.keep(Path(image).read_bytes())
        topic.openers.append(partial(replace, example))
    return topic


def stop(
    names: Annotated[list[str], Argument(help=NAME_HELP)], collection: options.Folder = options.DEFAULT_FOLDER
) -> None:
    """Check no more files for these topics. They and their alerts stay."""
    from indexer.store.collection import Collection
    from search_api.workbench.topics import Topics

    opened = Collection(collection)
    opened.check_writable()
    stored = Topics(opened)
    for topic in [stored.named(name) for name in names]:
        stored.stand(topic.id, USER, None)
        tell(f"{topic.about.name} {'no longer stands' if topic.standing else 'was not standing'}")


def show(collection: options.Folder = options.DEFAULT_FOLDER, as_json: options.AsJson = False) -> None:
    """List the standing topics."""
    from indexer.store.collection import Collection
    from indexer.store.spelling import utc_text
    from search_api.workbench.topics import Topics

    rows = [
        {"id": topic.id, "name": topic.about.name, "examples": len(topic.examples)}
        | {"since": utc_text(int(terms.since.timestamp())), "min_confidence": terms.min_confidence}
        | {"thorough": terms.thorough}
        for topic in Topics(Collection(collection)).all()
        if (terms := topic.standing)
    ]
    if as_json:
        print(json.dumps({"topics": rows}))
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        tell("no topic stands: see `resight standing add`")
