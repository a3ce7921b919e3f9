"""Is this thing the object, or only one of its kind? A detector cannot say, so portraits are compared."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from indexer.media.picture import Picture
from search_api.appearances.views import look
from search_api.values.regions import Box

PATCHES = 64  # of a portrait
BEST_PATCHES = 16  # that count, since much of a box is background, hidden or turned away
COLOUR_WEIGHT = 0.3  # the ratio of the two weights in a logistic regression on photographs and footage

TWIN = 0.8  # the likeness of two things in one picture from which they are two of the same
AS_ALIKE = 0.08  # a second instance is at most this much less like the examples than the first
EVEN_ODDS = 0.76  # the likeness at which a thing in an unknown place is as likely the object as not
SETTING = 0.23  # how much less likeness that takes in the very place where the example was taken
FAIR_FIT, FIT_WEIGHT = 0.75, 0.5  # at which fit that holds, and how much likeness a unit of fit makes up for
NEUTRAL, SECOND_OPINION = 0.68, 14.0  # the likeness that leaves the search's odds alone, and log odds for a unit more
STEEPNESS = 25.0  # log odds for a unit of likeness


@dataclass(frozen=True)
class Portrait:
    """A thing without its surroundings."""

    patches: np.ndarray  # (n, d) unit vectors
    colours: np.ndarray  # the square root of its histogram

    @classmethod
    def of(cls, picture: Picture, box: Box) -> "Portrait":
        """Of what a box holds."""
        view = look(picture, box, PATCHES)
        return cls(view.patches.reshape(-1, view.patches.shape[2]), np.sqrt((view.colours**2).mean(axis=(0, 1))))

    def likeness(self, other: "Portrait") -> float:
        """At most 1: how well this one's best patches are matched in the other, less how much their colours differ."""
        matches = np.sort((self.patches @ other.patches.T).max(axis=1))
        return float(matches[-BEST_PATCHES:].mean() - COLOUR_WEIGHT * (1 - self.colours @ other.colours))


def are_twins(mutual: float, first: float, second: float) -> bool:
    """Whether a second thing is another instance, by its likeness to the first and that of each to the object."""
    return mutual >= TWIN and second >= min(first - AS_ALIKE, TWIN)


def borne_out(confidence: float, likeness: float) -> float:
    """The search's confidence in a keyframe, once a close look has had its say.

    The search goes by what a picture shows, and among the many keyframes of a shot one may pass for the object.
    """
    return float(expit(logit(confidence) + SECOND_OPINION * (likeness - NEUTRAL)))


def chance(likeness: float, fit: float = 0.0, familiarity: float = 0.0) -> float:
    """That a thing is the object.

    In an unknown place only its likeness counts, since a detector takes any dog for this dog. In the example's own
    setting, where the detector has learnt what else is there, less likeness will do, and its `fit` counts too.
    """
    allowance = max(0.0, SETTING + FIT_WEIGHT * (min(fit, 1) - FAIR_FIT))
    return float(expit(STEEPNESS * (likeness - EVEN_ODDS + familiarity * allowance)))
