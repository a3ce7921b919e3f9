"""A few close looks at one picture: is the object in it, where, and how often?"""

from dataclasses import dataclass

from indexer.media.picture import Picture
from search_api.appearances.boxes import clipped, coincide
from search_api.appearances.detector import Sighting
from search_api.appearances.identity import Portrait, are_twins, chance
from search_api.appearances.screening import Lead
from search_api.appearances.target import FAINT, Target
from search_api.appearances.views import everything, look
from search_api.values.regions import Box

LARGEST = 2560  # pixels along the longer side, at which originals are looked at
PATCHES = 450  # of the whole picture
GUESSES, GUESS_HEAT = 2, 0.2  # how many of its hottest places are looked at, and how hot they must be
FRUITLESS = 2  # close looks that find no further instance, after which none is taken


@dataclass(frozen=True)
class Find:
    """The thing in a picture that is most like the object."""

    box: Box
    portrait: Portrait
    likeness: float
    fit: float  # the detector's heat on it; 0 if keypoints placed it

    def confidence(self, lead: Lead, familiarity: float) -> float:
        """By the search or by the close look, whichever is surer."""
        return max(lead.support(self.likeness), chance(self.likeness, self.fit, familiarity))


def probe(target: Target, picture: Picture, lead: Lead) -> Find:
    """Where keypoints have placed the object, or else the best of a few guesses."""
    box, fit = clipped(lead.box or everything(picture), everything(picture)), 0.0
    if not (lead.is_placed and min(box.width, box.height) >= 1):
        guesses = [box if min(box.width, box.height) >= 1 else everything(picture)]
        if lead.familiarity or lead.confidence >= 0.5:  # stored parts are too coarse for small things
            view = look(picture, everything(picture), PATCHES)
            peaks = target.wide.heat(view).peaks(GUESS_HEAT)[:GUESSES]
            guesses += [*target.haunts(view), *(peak.box for peak in peaks)]
        found: list[Sighting] = []
        for guess in guesses:
            if not any(guess.overlap(sighting.box) > 0.3 for sighting in found):
                found.append(target.examine(picture, guess)[1])
        best = max(found, key=lambda sighting: sighting.strength)
        box, fit = clipped(best.box, everything(picture)), best.strength
    portrait = Portrait.of(picture, box)
    return Find(box, portrait, target.likeness(portrait), fit)


def further_instances(target: Target, picture: Picture, first: Find) -> list[Box]:
    """The twins of a find in the same picture."""
    boxes, fruitless = [first.box], 0
    for peak in target.wide.heat(look(picture, everything(picture), PATCHES)).peaks(FAINT):
        if fruitless < FRUITLESS and not any(coincide(peak.box, box) for box in boxes):
            _, sighting = target.examine(picture, peak.box, boxes)
            portrait = Portrait.of(picture, sighting.box)
            if are_twins(first.portrait.likeness(portrait), first.likeness, target.likeness(portrait)):
                boxes.append(sighting.box)
            else:
                fruitless += 1
    return boxes[1:]
