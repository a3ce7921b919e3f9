"""Results as a notebook shows them. The HTML holds its pictures, so a saved notebook needs no collection.

Notebooks drop style sheets and typeset what stands between dollar signs, so styles are inline, boxes are drawn into the
pictures, and MathJax is told to keep out. Every text that comes from a user is escaped.
"""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from html import escape
from itertools import islice
from typing import TYPE_CHECKING

from indexer.errors import ResightError

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

    from search_api.client.backend import Backend, Json

SHOWN = 20  # results of one list
TOPICS_SHOWN, SHOWN_OF_TOPIC = 10, 4
FIELDS_SHOWN, LONGEST_FIELD = 4, 60  # of own metadata, and characters of one
SIZE = (220, 165)
SHADE = 0.25  # the brightness that is left to what a mask leaves out
CARD = f"width:{SIZE[0]}px;font:12px/1.4 sans-serif;overflow-wrap:anywhere"
STAGE = f"height:{SIZE[1]}px;display:flex;align-items:center;justify-content:center;background:#8882;margin-bottom:4px"


def hits(found: Sequence[Json], backend: Backend | None) -> str:
    """A picture of each of the first hits, with its box."""
    return _output(_hit_grid(found, backend, SHOWN))


def batch(topics: Mapping[str, tuple[Sequence[Json], Backend | None]]) -> str:
    """The best few hits of the first topics."""
    parts = [
        f"<p><b>{escape(name)}</b></p>{_hit_grid(found, backend, SHOWN_OF_TOPIC)}"
        for name, (found, backend) in islice(topics.items(), TOPICS_SHOWN)
    ]
    return _output("".join(parts) + _remainder(len(parts), len(topics), "topics"))


def appearances(found: Sequence[Json], backend: Backend | None) -> str:
    """A picture of each of the first appearances, at the moment when it is seen best."""
    cards = [_card(own, f"{own['topic']}: {own['path']}", _picture(own, backend)) for own in found[:SHOWN]]
    return _output(_grid(cards, len(found), "appearances"))


def cutout(preview: bytes, mask: np.ndarray) -> str:
    """The image, with all but the object darkened."""
    from PIL import Image, ImageEnhance

    from search_api.client.images import decoded

    picture = decoded(preview)
    inside = Image.fromarray(mask).convert("L").resize(picture.size, Image.Resampling.BILINEAR)
    shaded = Image.composite(picture, ImageEnhance.Brightness(picture).enhance(SHADE), inside)
    return _output(_image(shaded, "the object that was cut out"))


def _hit_grid(found: Sequence[Json], backend: Backend | None, count: int) -> str:
    cards = [_card(hit, f"{hit['rank']}. {hit['path']}", _picture(hit, backend)) for hit in found[:count]]
    return _grid(cards, len(found), "hits")


def _picture(found: Json, backend: Backend | None) -> str:
    """A hit has a stored thumbnail. An appearance may be seen best between two of those, and so needs the original."""
    from search_api.client.images import decoded
    from search_api.service.sheet import LIKELY, VERIFIED, marked

    if backend is None:
        return "no picture"
    try:
        frame = found["frame"]
        picture = decoded(backend.thumbnail(frame) if "thumbnail" in found else backend.picture(frame, 2 * SIZE[0]))
    except ResightError as error:
        return escape(f"no picture: {error}")
    colour = VERIFIED if found.get("verified", True) else LIKELY
    return _image(marked(picture, (found["width"], found["height"]), found["box"], colour, SIZE), found["path"])


def _image(picture: Image.Image, description: str) -> str:
    import numpy as np

    from indexer.media.picture import jpeg

    data = base64.b64encode(jpeg(np.asarray(picture))).decode()
    return f'<img src="data:image/jpeg;base64,{data}" alt="{escape(description)}" style="margin:0">'


def _card(found: Json, title: str, picture: str) -> str:
    from indexer.store.metadata import as_lines
    from search_api.service.sheet import clock

    facts = [f"score {found['score']:.2f}" if found["confidence"] is None else f"confidence {found['confidence']:.2f}"]
    if found.get("verified"):
        facts.append("verified")
    if found["start"] is not None:
        facts.append(f"{clock(found['start'])}–{clock(found['end'])}")
    fields = [line[:LONGEST_FIELD] for line in islice(as_lines(found["metadata"]), FIELDS_SHOWN)]
    lines = "".join(f"<div>{escape(line)}</div>" for line in (" · ".join(facts), *fields))
    return f'<div style="{CARD}"><div style="{STAGE}">{picture}</div><b>{escape(title)}</b>{lines}</div>'


def _grid(cards: Sequence[str], total: int, what: str) -> str:
    grid = f'<div style="display:flex;flex-wrap:wrap;gap:12px">{"".join(cards)}</div>'
    return grid + _remainder(len(cards), total, what)


def _remainder(shown: int, total: int, what: str) -> str:
    if not total:
        return f"<p>No {what}.</p>"
    return f"<p>These are the first {shown} of {total:,} {what}.</p>" if shown < total else ""


def _output(content: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'
