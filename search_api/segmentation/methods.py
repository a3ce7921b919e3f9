"""The segmentation methods, and the calls that the command and the HTTP service share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from indexer.errors import BadInput, TooLarge
from search_api.segmentation.auto import auto
from search_api.segmentation.combine import combine
from search_api.segmentation.grabcut import grabcut, seed_labels
from search_api.segmentation.prepared import SOURCES, Prepared, prepared
from search_api.segmentation.prompts import Click, Prompt
from search_api.segmentation.runs import Runs, signed
from search_api.segmentation.selection import best_candidate, within_box
from search_api.values.originals import Original
from search_api.values.regions import Box

DISTINCT = 0.97  # an alternative whose Jaccard index with a better mask is above this is left out
MAX_LISTED = 1000


@dataclass(frozen=True)
class Method:
    """A line in the table of methods."""

    cut: Callable[[Prepared, Prompt, str], list[np.ndarray]]  # gives ranked fields that are above 0 on the object
    prepare: Callable[[Prepared, str], object]
    obeys: bool  # whether the clicked pixels are then set as the clicks say


METHODS = {
    "auto": Method(auto, lambda image, _: image.embedding(), obeys=True),
    "best-candidate": Method(best_candidate, Prepared.candidates, obeys=False),
    "combine": Method(combine, Prepared.candidates, obeys=False),
    "grabcut": Method(grabcut, lambda image, _: seed_labels(image), obeys=True),
}


@dataclass(frozen=True)
class Segmentation:
    """The mask of an object, and other masks that the user may have meant."""

    mask: Runs
    alternatives: list[Runs]  # best first

    def as_json(self) -> dict:
        """As the command prints it and the HTTP service sends it."""
        return self.mask.as_json() | {"alternatives": [mask.as_json() for mask in self.alternatives]}


def segment(
    original: Original, clicks: Iterable[Click], box: Box | None = None, method: str = "auto", source: str = "hierarchy"
) -> Segmentation:
    """The object that the clicks and the box point out. `source` matters to `best-candidate` and `combine`."""
    chosen = method_named(method, source)
    prompt = Prompt.checked(original.width, original.height, clicks, box)
    fields = _distinct(chosen.cut(prepared(original), prompt, source))
    masks = [Runs.of_field(field, prompt.width, prompt.height) for field in fields]
    best, *others = [mask.agreeing(prompt.clicks) for mask in masks] if chosen.obeys else masks
    return Segmentation(best, [mask for mask in others if mask.area()])


def prepare(original: Original, method: str = "auto", source: str = "hierarchy") -> None:
    """Do now what the method's first click on this image would otherwise wait for."""
    method_named(method, source).prepare(prepared(original), source)


def list_candidates(original: Original, source: str, top: int, box: Box | None = None) -> tuple[list[Runs], int]:
    """The best `top` candidates, within the box if there is one, and how many there are in all."""
    if top > MAX_LISTED:
        raise TooLarge(f"{top} candidates are past the limit of {MAX_LISTED}")
    size = original.width, original.height
    prompt = Prompt(*size, ()) if box is None else Prompt.checked(*size, (), box)
    _check_name("source of candidates", source, SOURCES)
    found = within_box(prepared(original).candidates(source), prompt)
    return [Runs.of_field(signed(found.mask(rank)), *size) for rank in range(min(top, len(found)))], len(found)


def method_named(method: str, source: str) -> Method:
    """The method of that name, once both names are checked."""
    _check_name("method", method, METHODS)
    _check_name("source of candidates", source, SOURCES)
    return METHODS[method]


def _check_name(kind: str, name: str, table: dict) -> None:
    if name not in table:
        raise BadInput(f"there is no {kind} {name!r}: choose from {', '.join(table)}")


def _distinct(fields: list[np.ndarray]) -> list[np.ndarray]:
    kept: list[tuple[np.ndarray, np.ndarray]] = []
    for field in fields:
        mask = field > 0
        if all(np.count_nonzero(mask & other) < DISTINCT * np.count_nonzero(mask | other) for _, other in kept):
            kept.append((field, mask))
    return [field for field, _ in kept]
