"""Topics: what is searched for in a run."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from indexer.errors import BadInput
from indexer.store.spelling import folded
from search_api.retrieval.examples import Example
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.values.originals import Original, from_file
from search_api.values.regions import Box, read_mask
from search_api.values.tables import Row, name_key, read_rows, read_text

BOX_COLUMNS = ("x", "y", "width", "height")
COLUMNS = ("topic", "image", *BOX_COLUMNS, "box", "mask", "text", "category", "description")
ALIASES = {
    **{"w": "width", "h": "height", "left": "x", "top": "y", "topic id": "topic", "file": "image"},
    **dict.fromkeys(("masks", "mask file", "mask path", "mask image"), "mask"),
}
# Names of columns that would be passed over, so that the whole image was searched for.
CORNER = re.compile(r"[xy] ?([012]|min|max)|bbox.*|box .*")
GEOMETRY = re.compile(r"(?!image |img ).*\b([cd]?[xy](pos|coord)?|width|height|right|bottom|box|roi|rect\w*|crop)\b.*")
OUTLINE = re.compile(r".*\b(mask|segmentation|polygon)\b.*")
NUMBER = r"[-+]?\d+([.,]\d+)?"
FOUR_NUMBERS = re.compile(rf"[\[(]?{NUMBER}([,; ]+{NUMBER}){{3}}[\])]?")


@dataclass
class Topic:
    """Examples are opened anew for each search, so that a thousand topics do not hold a thousand images."""

    id: str
    category: str = ""
    description: str = ""
    openers: list[Callable[[], Example]] = field(default_factory=list)
    text: str = ""  # words to search by, beside the examples or in their place
    images: list[str] = field(default_factory=list)  # as the file names that of each example

    def examples(self) -> list[Example]:
        """Reads the images and masks."""
        return [opener() for opener in self.openers]


def read_topics(path: Path) -> list[Topic]:
    """Images and masks are named relative to the file."""
    return parse_topics(
        read_text(path), str(path), lambda name: from_file(beside(path, name)), lambda name: beside(path, name)
    )


def beside(path: Path, name: str) -> Path:
    """The file that a topics file means by a name."""
    return path.parent / name.replace("\\", "/")


def parse_topics(
    text: str, name: str, image: Callable[[str], Original], mask: Callable[[str], Path | bytes]
) -> list[Topic]:
    """Rows with the same topic are its examples. Every row is checked now, not halfway through a run."""
    rows = read_rows(text, name, {"topic", "image"}, ALIASES) or read_rows(text, name, {"topic", "text"}, ALIASES)
    if not rows:
        raise BadInput(
            f"{name} has no topics: it needs a header with `topic` and `image` or `text`, and a row for each example"
        )
    _check_columns(rows, name)
    topics: dict[str, Topic] = {}
    for row in rows:
        if not row.get("topic") or not (row.get("image") or row.get("text")):
            raise row.error("the topic or the image is empty: a row needs a topic, and an image or a text")
        topic = topics.setdefault(name_key(row.get("topic")), Topic(row.get("topic")))
        check_spelling(row, topic.id)
        topic.text, topic.category = _agreed(row, "text", topic.text), _agreed(row, "category", topic.category)
        topic.description = topic.description or row.get("description")
        box = _box(row)
        if row.get("image"):
            topic.openers.append(partial(_open, row, box, image, mask))
            topic.openers[-1]()
            topic.images.append(row.get("image"))
        elif box or row.get("mask"):
            raise row.error("there is a box or a mask, but no image")
        if len(topic.openers) > MAX_EXAMPLES:
            raise row.error(f"a topic has at most {MAX_EXAMPLES} examples")
    return list(topics.values())


def check_spelling(row: Row, earlier: str) -> None:
    """Refuses a row whose topic is only nearly spelt as `earlier`: that may be a slip, or a topic of its own."""
    if unicodedata.normalize("NFC", row.get("topic")) != unicodedata.normalize("NFC", earlier):
        raise row.error(f"is {row.get('topic')!r} the topic {earlier!r}? Spell them alike, or further apart")


def _agreed(row: Row, column: str, earlier: str) -> str:
    """What any of a topic's rows may give, but no two differently."""
    if earlier and row.get(column) and folded(row.get(column)) != folded(earlier):
        raise row.error(f"this topic already has the {column} {earlier!r}, and a topic has only one")
    return earlier or row.get(column)


def _open(row: Row, box: Box | None, image: Callable[[str], Original], mask: Callable[[str], Path | bytes]) -> Example:
    try:
        original = image(row.get("image"))
        return Example(original, box, read_mask(mask(row.get("mask"))) if row.get("mask") else None)
    except BadInput as error:
        raise row.error(error) from error


def _check_columns(rows: list[Row], name: str) -> None:
    """Columns of the user's own are passed over, unless they look meant for one that decides the result."""
    present = list(dict.fromkeys(column for row in rows for column in row.cells))
    filled = {column: [row.get(column) for row in rows if row.get(column)] for column in present}
    unknown = [column for column in present if column not in COLUMNS and filled[column]]
    boxes = [column for column in unknown if CORNER.fullmatch(column)]
    if not any(filled.get(column) for column in ("box", *BOX_COLUMNS)):
        boxes += [column for column in unknown if GEOMETRY.fullmatch(column)]
        boxes += [column for column in unknown if all(map(FOUR_NUMBERS.fullmatch, filled[column]))]
        numeric = [column for column in unknown if all(re.fullmatch(NUMBER, cell) for cell in filled[column])]
        boxes += numeric if len(numeric) >= len(BOX_COLUMNS) else []
    if boxes:
        raise BadInput(
            f"{name} has a column {boxes[0]!r}: give a box in pixels as x, y, width and height, or delete that column"
        )
    absent = [column for column in ("image", "mask", "text", "category") if column not in present]
    for column in unknown:
        meant = [known for known in absent if sorted(known) == sorted(column)] + get_close_matches(
            column, absent, 1, 0.85
        )
        if "mask" in absent and OUTLINE.fullmatch(column):
            meant = ["mask"]
        if meant:
            raise BadInput(f"{name} has a column {column!r}: name it `{meant[0]}` if it is that, or else delete it")
        if re.fullmatch(r"(image|mask) ?\d+", column):
            raise BadInput(f"{name} has a column {column!r}: give each example a row of its own, with the same topic")


def _box(row: Row) -> Box | None:
    given = [column for column in BOX_COLUMNS if row.get(column)]
    if given and len(given) < len(BOX_COLUMNS):
        raise row.error(f"a box needs x, y, width and height, and this has only {', '.join(given)}")
    with_point = [column for column in given if "." in row.get(column)]
    if with_point and all(re.fullmatch(r"[1-9]\.\d{3}", row.get(column)) for column in with_point):
        column = with_point[0]
        raise row.error(f"{column} is {row.get(column)!r}, which is ambiguous: leave out a point that marks thousands")
    try:
        in_one = Box.parse(row.get("box")) if row.get("box") else None
    except BadInput as error:
        raise row.error(error) from error
    box = Box(*map(row.number, BOX_COLUMNS)) if given else in_one
    if in_one and in_one != box:
        raise row.error(f"there are two boxes, {box} and {in_one}: give only one")
    if box and min(box.width, box.height) > 0 and max(box) <= 1 and min(box.width, box.height) < 1:
        raise row.error(f"the box {box} seems to be in fractions of the image: give it in pixels")
    return box
