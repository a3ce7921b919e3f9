"""What each kind of feature says about the frames of a pool, before anything is weighed or added."""

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.global_vectors import GlobalViews
from search_api.retrieval.scoring.parts import Likeness

T = TypeVar("T")


@dataclass(frozen=True)
class Measurements:
    """A mode leaves out the kinds that it does not use, and so does a search by words alone."""

    keypoints: Evidence | None = None
    parts: Likeness | None = None
    class_token: np.ndarray | None = None  # the cosine with the patch network's own global vector
    networks: dict[str, GlobalViews] = field(default_factory=dict)  # by the name of each global network


def present(measurement: T | None) -> T:
    """For a kind that the query is known to measure."""
    assert measurement is not None
    return measurement
