"""What a search looks at: one edition of the collection, under one set of settings."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from indexer.engines.edition import Edition
from search_api.retrieval import settings
from search_api.retrieval.settings import Settings


@dataclass(frozen=True)
class Snapshot(Edition):
    """A search uses one from start to end."""

    settings: Settings = field(default_factory=lambda: settings.DEFAULTS)

    @property
    def ridge(self) -> float:
        """For whitening an image's global vector in this collection."""
        tuned = self.settings.fusion
        return max(tuned.least_ridge, tuned.ridge_frames / max(1, self.published.fitted_frames))

    @cached_property
    def background(self) -> np.ndarray:
        """The rows of some random frames, which show how an object scores where it is absent."""
        return self.table.sample(self.settings.shortlist.background)
