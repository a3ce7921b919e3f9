"""A picture of an appearance, with its box drawn."""

import numpy as np
from PIL import Image, ImageDraw

from indexer.errors import ResightError
from indexer.ids import frame_id
from indexer.media.picture import jpeg
from search_api.appearances.appearance import Appearance
from search_api.appearances.exports.findings import Findings, span
from search_api.service.sheet import PAPER, VERIFIED

SIZE, QUALITY = 360, 72  # the longer side in pixels, and JPEG's quality: about 15 kB a still


def still(findings: Findings, appearance: Appearance) -> bytes | None:
    """A JPEG of the moment when the object is seen best, or else of a stored keyframe that shows it, if any does."""
    try:
        pixels = findings.service.media.original(appearance.frame).read(SIZE).pixels
    except ResightError:
        return _from_thumbnail(findings, appearance)
    return _marked(Image.fromarray(pixels), appearance, appearance.time)


def _from_thumbnail(findings: Findings, appearance: Appearance) -> bytes | None:
    start, end = span(appearance)
    times = [time for time in findings.content(appearance.content).times if start <= time < end or time == start]
    if not times:
        return None
    time = min(times, key=lambda time: abs(time - (appearance.time or 0)))
    try:
        with Image.open(findings.service.collection.thumbnail(frame_id(appearance.content, time))) as stored:
            return _marked(stored.convert("RGB"), appearance, time)
    except OSError:
        return None


def _marked(picture: Image.Image, appearance: Appearance, time: float | None) -> bytes:
    """The bright line has a dark edge, so that it shows on any ground."""
    x, y, width, height = (value * picture.width / appearance.width for value in appearance.box_at(time))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((x - 1, y - 1, x + width + 1, y + height + 1), outline=PAPER, width=4)
    draw.rectangle((x, y, x + width, y + height), outline=VERIFIED, width=2)
    return jpeg(np.asarray(picture), SIZE, QUALITY)
