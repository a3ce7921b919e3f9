"""What is worked out once for an image, and the bounded cache that keeps it. It only ever saves time."""

import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cachedmethod

from indexer.candidates import sam
from indexer.candidates.masks import Candidates
from indexer.errors import Unavailable
from indexer.media.picture import fitted, resized
from search_api.segmentation.prompts import Prompt
from search_api.values.originals import Original

T = TypeVar("T")

IMAGES = 8  # each takes up to about 75 MB, besides an upload's own bytes
STEPS = 32  # results of click prefixes for each image, 1 MB each: enough for undo, and for a few users at once
DECODED = 1536  # longer side in pixels: a 3:2 photograph then fills SAM's 1,024 square without enlarging
HIERARCHY_SIDE = 384  # longer side at which the hierarchy's weights were fitted
MAX_CANDIDATES = 10_000


class Recent:
    """The values of the latest keys. Threads that ask for one missing key wait for a single computation."""

    def __init__(self, capacity: int) -> None:
        self._values: LRUCache[Hashable, Any] = LRUCache(capacity)
        self._changed = threading.Condition()

    def peek(self, key: Hashable) -> Any:
        """The key's value if it is ready, or else None."""
        with self._changed:
            return self._values.get(key)

    @cachedmethod(lambda self: self._values, key=lambda self, key, make: key, condition=lambda self: self._changed)
    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The key's value, which `make` computes if it is missing."""
        return make()


class Prepared:
    """An image, with its embedding and candidates from the moment that they are first needed."""

    def __init__(self, original: Original) -> None:
        self.original = original
        self._parts = Recent(capacity=16)  # more than there are kinds of part
        self._steps = Recent(STEPS)

    def once(self, name: str, make: Callable[[], T]) -> T:
        """The part of that name, which `make` computes the first time."""
        return self._parts.get(name, make)

    def pixels(self, longest: int = DECODED) -> np.ndarray:
        """The image as RGB, reduced to at most `longest` pixels along its longer side."""
        decoded = self.once("pixels", lambda: self.original.read(DECODED).pixels)
        size = fitted(decoded.shape[1], decoded.shape[0], longest)
        return self.once(f"pixels {longest}", lambda: resized(decoded, size))

    def embedding(self) -> sam.FeatureMaps:
        """What SAM makes of the image before any click."""
        pixels = self.pixels()
        try:
            return self.once("embedding", lambda: sam.embed(pixels))
        except Unavailable as error:
            raise Unavailable(f"{error}; the method `combine` on the hierarchy needs no model") from error

    def candidates(self, source: str) -> Candidates:
        """The object candidates from one of SOURCES."""
        return self.once(source, lambda: SOURCES[source](self))

    def replayed(self, name: Hashable, prompt: Prompt, step: Callable[[Prompt, Any], T]) -> T:
        """Fold `step` over the prompt's click prefixes, going on from the longest one that is remembered.

        `step` takes a prefix and its own result for the prefix before, which is None for the first that has foreground.
        """
        start = 0 if prompt.box else int(prompt.labels.argmax()) + 1
        prefixes = [prompt.first(count) for count in range(start, len(prompt.clicks) + 1)]
        missing: list[Prompt] = []
        while prefixes and (result := self._steps.peek((name, prefixes[-1]))) is None:
            missing.append(prefixes.pop())
        for prefix in reversed(missing):
            result = self._steps.get((name, prefix), partial(step, prefix, result))
        return result


def _from_hierarchy(image: Prepared) -> Candidates:
    from indexer.candidates.hierarchy import THOROUGH, region_candidates

    return region_candidates(image.pixels(HIERARCHY_SIDE), MAX_CANDIDATES, THOROUGH)


def _from_sam(image: Prepared) -> Candidates:
    return sam.sam_candidates(image.embedding())


SOURCES = {"hierarchy": _from_hierarchy, "sam": _from_sam}
_images = Recent(IMAGES)


def prepared(original: Original) -> Prepared:
    """The image with whatever is still remembered of it."""
    return _images.get(original.id, lambda: Prepared(original))
