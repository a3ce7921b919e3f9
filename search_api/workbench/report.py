"""A report as one HTML file that holds its pictures, and needs no server."""

import base64
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from indexer.errors import BadInput, Unavailable
from indexer.media.picture import jpeg
from indexer.store.metadata import as_lines
from search_api.retrieval.examples import crop
from search_api.service.core import Service
from search_api.service.sheet import clock, marked_thumbnail
from search_api.workbench.exports import Section
from search_api.workbench.journal import now
from search_api.workbench.sightings import Sighting
from search_api.workbench.topic import KeptExample

MAX_PICTURES = 2_000  # of hits; further ones are listed without
MAX_EXAMPLE_PICTURES = 200  # each needs its original decoded

_templates = Environment(
    loader=PackageLoader("search_api", "page/templates"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def _address(pixels: np.ndarray) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(pixels)).decode()}"


def as_report(service: Service, sections: Sequence[Section]) -> bytes:
    """Rejected hits are counted, not shown. A file that has left the collection is listed without its picture."""
    hits, examples = iter(range(MAX_PICTURES)), iter(range(MAX_EXAMPLE_PICTURES))

    def hit_picture(sighting: Sighting) -> str | None:
        if next(hits, None) is not None:
            with suppress(FileNotFoundError):
                return _address(np.asarray(marked_thumbnail(service.collection, sighting.hit())))
        return None

    def example_picture(example: KeptExample) -> str | None:
        if next(examples, None) is not None:
            with suppress(BadInput, Unavailable):
                return _address(crop(example.open(service), enlarge=False).pixels)
        return None

    helpers = {"hit_picture": hit_picture, "example_picture": example_picture, "clock": clock, "as_lines": as_lines}
    return _templates.get_template("report.html").render(sections=sections, made=now(), **helpers).encode()
