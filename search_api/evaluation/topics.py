"""Topics: what is searched for in a run."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from indexer.errors import BadInput
from search_api.evaluation.tables import Row, read_rows, read_text
from search_api.retrieval.examples import Example
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.values.originals import Original, from_file
from search_api.values.regions import Box, read_mask

BOX_COLUMNS = ("x", "y", "width", "height")
CORNER = re.compile(r"[xy] ?([012]|min|max)|bbox.*|box .*")  # would be passed over, and the whole image searched
ALIASES = {"w": "width", "h": "height", "left": "x", "top": "y", "topic id": "topic", "file": "image"}


@dataclass
class Topic:
    """Examples are opened anew for each search, so that a thousand topics do not hold a thousand images."""

    id: str
    category: str = ""
    description: str = ""
    openers: list[Callable[[], Example]] = field(default_factory=list)

    def examples(self) -> list[Example]:
        return [opener() for opener in self.openers]


def read_topics(path: Path) -> list[Topic]:
    """Images and masks are named relative to the file."""
    return parse_topics(
        read_text(path), str(path), lambda name: from_file(_beside(path, name)), lambda name: _beside(path, name)
    )


def _beside(path: Path, name: str) -> Path:
    return path.parent / name.replace("\\", "/")


def parse_topics(
    text: str, name: str, image: Callable[[str], Original], mask: Callable[[str], Path | bytes]
) -> list[Topic]:
    """Rows with the same topic are its examples. Every row is checked now, not halfway through a run."""
    rows = read_rows(text, name, {"topic", "image"}, ALIASES)
    if not rows:
        raise BadInput(f"{name} has no topics: it needs a header with `topic` and `image`, and a row for each example")
    if corners := [column for column in rows[0].cells if CORNER.fullmatch(column)]:
        raise BadInput(
            f"{name} has a column {corners[0]!r}: give a box as x, y, width and height, or delete that column"
        )
    topics: dict[str, Topic] = {}
    for row in rows:
        if not row.get("topic") or not row.get("image"):
            raise row.error("the topic or the image is empty")

        def opener(row: Row = row, box: Box | None = _box(row)) -> Example:  # noqa: B008
            try:
                return Example(
                    image(row.get("image")), box, read_mask(mask(row.get("mask"))) if row.get("mask") else None
                )
            except BadInput as error:
                raise row.error(error) from error

        opener()
        topic = topics.setdefault(unicodedata.normalize("NFKC", row.get("topic")).casefold(), Topic(row.get("topic")))
        if len({unicodedata.normalize("NFC", name) for name in (topic.id, row.get("topic"))}) > 1:
            raise row.error(f"is {row.get('topic')!r} the topic {topic.id!r}? Spell them alike, or further apart")
        topic.category, topic.description = (
            topic.category or row.get("category"),
            topic.description or row.get("description"),
        )
        topic.openers.append(opener)
        if len(topic.openers) > MAX_EXAMPLES:
            raise row.error(f"a topic has at most {MAX_EXAMPLES} examples")
    return list(topics.values())


def _box(row: Row) -> Box | None:
    given = [column for column in BOX_COLUMNS if row.get(column)]
    if given and len(given) < len(BOX_COLUMNS):
        raise row.error(f"a box needs x, y, width and height, and this has only {', '.join(given)}")
    if given:
        return Box(*map(row.number, BOX_COLUMNS))
    try:
        return Box.parse(row.get("box")) if row.get("box") else None
    except BadInput as error:
        raise row.error(error) from error
