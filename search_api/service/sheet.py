"""A contact sheet: hits as pictures, with their boxes drawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from indexer.errors import BadInput
from indexer.store.collection import Collection

if TYPE_CHECKING:
    from search_api.retrieval.hits import Hit

CELL, PICTURE, COLUMNS = (304, 276), (288, 216), 5
MAX_HITS = 200
PAPER, INK, VERIFIED, LIKELY = "#15181d", "#e8eaed", "#2ee67a", "#ffc233"


def clock(seconds: float) -> str:
    """A time in a video, as a player shows it."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{tenths / 10:04.1f}"


def marked_thumbnail(collection: Collection, hit: "Hit", size: tuple[int, int] = PICTURE) -> Image.Image:
    """The hit's thumbnail, fitted into `size`, with its box drawn."""
    with Image.open(collection.thumbnail(hit.frame)) as stored:
        return marked(stored, (hit.width, hit.height), hit.box, VERIFIED if hit.verified else LIKELY, size)


def marked(
    picture: Image.Image, original: tuple[int, int], box: Sequence[float] | None, colour: str, size: tuple[int, int]
) -> Image.Image:
    """A picture of an original of that width and height, fitted into `size`, with a box of the original drawn."""
    scale = min(size[0] / original[0], size[1] / original[1])
    fitted = picture.resize((max(1, round(original[0] * scale)), max(1, round(original[1] * scale))))
    if box:
        x, y, width, height = (value * scale for value in box)
        ImageDraw.Draw(fitted).rectangle((x, y, x + max(0, width - 1), y + max(0, height - 1)), outline=colour, width=2)
    return fitted


def check_sheet_name(path: Path) -> None:
    """Refuses a format that cannot be written, before the search."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise BadInput(f"a contact sheet is a .png, .jpg or .webp file, not {path.name}")


def contact_sheet(collection: Collection, hits: Sequence["Hit"], first_rank: int = 1) -> Image.Image:
    """Of the first MAX_HITS. A green box is verified; an amber one is the most similar region."""
    hits = hits[:MAX_HITS]
    columns, rows = min(COLUMNS, max(1, len(hits))), max(1, -(-len(hits) // COLUMNS))
    sheet = Image.new("RGB", (columns * CELL[0], rows * CELL[1]), PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for place, hit in enumerate(hits):
        left, top = place % COLUMNS * CELL[0] + 8, place // COLUMNS * CELL[1] + 8
        picture = marked_thumbnail(collection, hit)
        sheet.paste(picture, (left + (PICTURE[0] - picture.width) // 2, top + (PICTURE[1] - picture.height) // 2))
        name = " ".join(hit.path.split())[-60:]
        while font.getlength(name) > PICTURE[0] - 30:
            name = "..." + name[4:]
        facts = [f"{hit.score:.2f}", "verified" * hit.verified, "" if hit.time is None else f"at {clock(hit.time)}"]
        draw.text((left, top + PICTURE[1] + 6), f"{first_rank + place}. {name}", INK, font)
        draw.text(
            (left, top + PICTURE[1] + 25), "  ".join(filter(None, facts)), VERIFIED if hit.verified else INK, font
        )
    return sheet
