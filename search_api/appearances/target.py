"""What is learnt of a sought object before any footage is read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from indexer.features.networks.network import PATCHES
from indexer.features.vectors import unit
from indexer.media.photos import read_photo
from indexer.media.picture import Picture, resized
from indexer.store import frames
from indexer.store.collection import Collection
from indexer.store.table import FrameTable
from search_api.appearances.boxes import centre, centred, coincide, scaled, side
from search_api.appearances.detector import Detector, Sighting, described
from search_api.appearances.identity import TWIN, Portrait
from search_api.appearances.views import COLOURS, View, cut, everything, look, look_closely, patch_colours
from search_api.retrieval.examples import Example
from search_api.values.regions import Box

EXAMPLE_SIDE = 256  # pixels; an example is decoded no larger than makes its object this large
FILLS_PICTURE = 0.6  # an object with this share of its picture has no surroundings to learn from
STAGE, STAGED_SIDES = (448, 336), (110, 70, 45)  # pixels: such an object is pasted on backdrops, at these sizes
BACKGROUND_FRAMES = 96
BACKGROUND_WEIGHT = 300.0  # how many patches the background counts for
SCREENING_WEIGHT = 1500.0  # and where most of what is seen is not the object; it lets a third as many false shots pass
SAME_SETTING = 0.45, 0.75  # cosines of whole pictures: other places stay under the first
FAINT = 0.35  # the least heat that may be the object
MOST_TWINS = 8
REFRAMINGS, WELL_FRAMED = 3, 0.4  # the most looks at one guess, and the overlap with its result that ends them
RESEMBLES = 0.7  # a part of the background with this cosine to the object may be the object, so it is left out


@dataclass(frozen=True)
class Background:
    """A sample of the collection, which shows what the object is not."""

    parts: np.ndarray  # (n, d) unit vectors
    colours: np.ndarray  # (n, COLOURS)
    backdrops: Sequence[np.ndarray]  # RGB pictures

    @classmethod
    def of(cls, collection: Collection, table: FrameTable) -> "Background":
        """From what is stored of some keyframes."""
        vectors, colours, backdrops = [], [], []
        for frame in table.sample_frames(BACKGROUND_FRAMES):
            parts, thumbnail = frames.load_parts(collection, frame), read_photo(collection.thumbnail(frame)).pixels
            members = parts.labels.ravel() == np.arange(len(parts.vectors))[:, None]
            vectors.append(parts.vectors)
            colours.append(unit(members @ patch_colours(thumbnail, *parts.labels.shape).reshape(-1, COLOURS)))
            backdrops.append(thumbnail)
        return cls(np.vstack(vectors), np.vstack(colours), backdrops[: len(STAGED_SIDES)])

    def without(self, own: np.ndarray) -> tuple[Detector, Detector]:
        """What the parts teach that resemble none of these patches, as much as one patch: with colours and without."""
        others = (self.parts @ own.T).max(axis=1) < RESEMBLES
        nothing, weights = np.zeros(others.sum()), np.full(others.sum(), 1 / len(others))
        coloured = Detector.fit(described(self.parts[others], self.colours[others]), nothing, weights)
        return coloured, Detector.fit(described(self.parts[others], None), nothing, weights)


@dataclass(frozen=True)
class Shown:
    """A picture with the object in it."""

    picture: Picture
    box: Box
    mask: np.ndarray | None = None  # uint8 of the picture's pixels, 255 on the object

    @classmethod
    def of(cls, example: Example) -> "Shown":
        """An example, decoded."""
        rows, columns = example.window
        box = Box(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        longest = max(example.original.width, example.original.height)
        picture = example.original.read(math.ceil(longest * min(1, EXAMPLE_SIDE / side(box))))
        if example.mask is None:
            return cls(picture, box)
        mask = np.zeros(example.mask.shape, np.uint8)
        mask[rows, columns] = example.mask[rows, columns] * np.uint8(255)
        return cls(picture, box, resized(mask, picture.pixels.shape[1::-1]))

    @property
    def has_surroundings(self) -> bool:
        """False for a clean logo, a cut-out or a whole scene."""
        return (side(self.box) / side(everything(self.picture))) ** 2 < FILLS_PICTURE

    def cover(self, view: View) -> np.ndarray:
        """The share of each patch that is object."""
        if self.mask is None:
            return view.cover(self.box)
        inside, _ = cut(Picture(self.mask, self.picture.width, self.picture.height), view.window)
        shares = cv2.resize(inside.astype(np.float32), view.patches.shape[1::-1], interpolation=cv2.INTER_AREA)
        return shares / max(1.0, shares.max())

    def mirrored(self) -> "Shown":
        """The object facing the other way."""
        picture = Picture(self.picture.pixels[:, ::-1], self.picture.width, self.picture.height)
        box = self.box._replace(x=picture.width - self.box.x - self.box.width)
        return Shown(picture, box, None if self.mask is None else self.mask[:, ::-1])

    def staged(self, backdrop: np.ndarray, size: int) -> "Shown":
        """The object pasted into the middle of another picture."""
        zoom = min(size / side(self.box), 0.8 * STAGE[0] / self.box.width, 0.8 * STAGE[1] / self.box.height)
        width, height = max(1, round(self.box.width * zoom)), max(1, round(self.box.height * zoom))
        box = Box((STAGE[0] - width) // 2, (STAGE[1] - height) // 2, width, height)
        place, pixels, mask = box.window(*STAGE), resized(backdrop, STAGE).copy(), np.zeros(STAGE[::-1], np.uint8)
        mask[place] = 255
        if self.mask is not None:
            inside, _ = cut(Picture(self.mask, self.picture.width, self.picture.height), self.box)
            mask[place] = resized(inside, (width, height))
        thing = resized(cut(self.picture, self.box)[0], (width, height))
        pixels[place] = np.where(mask[place][..., None] > 127, thing, pixels[place])
        return Shown(Picture(pixels, *STAGE), box, mask)


class Setting(NamedTuple):
    """The picture in which an example was taken."""

    whole: np.ndarray  # its unit vector
    bounds: Box
    box: Box  # the object's


@dataclass(frozen=True)
class Target:
    """The detectors of an object, and what a thing that they find is compared with."""

    close: Detector  # for a view of the object with its surroundings
    wide: Detector  # for a view of a whole frame
    screen: np.ndarray  # the weights of a detector for the stored parts of keyframes
    portraits: Sequence[Portrait]
    settings: Sequence[Setting]  # of the examples that have surroundings

    @classmethod
    def of(cls, examples: Sequence[Shown], background: Background) -> "Target":
        """Learn an object from pictures of it."""
        lessons = [_Lessons.of(shown, background) for shown in examples]
        close = [lesson for own in lessons for lesson in own.close]
        wide = close + [own.whole for own in lessons]
        patches = np.vstack([lesson.view.patches[lesson.cover >= 0.5 * lesson.cover.max()] for lesson in close])
        others, plain_others = background.without(patches)
        plain = Detector.mean([Detector.of(*lesson, coloured=False) for lesson in wide])
        placed = [(shown, own) for shown, own in zip(examples, lessons, strict=True) if shown.has_surroundings]
        return cls(
            close=Detector.mean([Detector.of(*lesson) for lesson in close]) + others * BACKGROUND_WEIGHT,
            wide=Detector.mean([Detector.of(*lesson) for lesson in wide]) + others * BACKGROUND_WEIGHT,
            screen=(plain + plain_others * SCREENING_WEIGHT).weights,
            portraits=[own.portrait for own in lessons],
            settings=[Setting(own.whole.view.whole, everything(shown.picture), shown.box) for shown, own in placed],
        )

    def likeness(self, portrait: Portrait) -> float:
        """How like the nearest example a thing is."""
        return max(example.likeness(portrait) for example in self.portraits)

    def familiarity(self, whole: np.ndarray) -> float:
        """From 0 to 1: how surely a frame with this vector shows the place in which an example was taken."""
        cosine = max((setting.whole @ unit(whole) for setting in self.settings), default=0)
        return float(np.interp(cosine, SAME_SETTING, (0, 1)))

    def haunts(self, view: View) -> list[Box]:
        """Where the object was in examples whose setting a whole frame shows, since it may be there again."""
        found = []
        for setting in self.settings:
            if setting.whole @ view.whole >= np.mean(SAME_SETTING):
                x, y = centre(setting.box)
                across, down = view.window.width / setting.bounds.width, view.window.height / setting.bounds.height
                found.append(centred(x * across, y * down, setting.box.width * down, setting.box.height * down))
        return found

    def examine(self, picture: Picture, guess: Box, taken: Sequence[Box] = ()) -> tuple[View, Sighting]:
        """The hottest thing around a guess, other than those taken. One that is badly framed is looked at again."""
        for _ in range(REFRAMINGS):
            view = look_closely(picture, guess)
            heat = self.close.heat(view)
            free = (peak for peak in heat.peaks(FAINT) if not any(coincide(peak.box, box) for box in taken))
            sighting = next(free, None) or Sighting(guess, 0.0)
            if sighting.box.overlap(guess) >= WELL_FRAMED:
                break
            guess = sighting.box
        return view, sighting


class _Lesson(NamedTuple):
    view: View
    cover: np.ndarray  # the share of each patch that is object
    known: np.ndarray | None = None  # the patches that teach


class _Lessons(NamedTuple):
    """What one example teaches."""

    close: list[_Lesson]
    whole: _Lesson
    portrait: Portrait

    @classmethod
    def of(cls, shown: Shown, background: Background) -> "_Lessons":
        view, portrait = look(shown.picture, everything(shown.picture), PATCHES), Portrait.of(shown.picture, shown.box)
        if not shown.has_surroundings:
            whole = _Lesson(view, shown.cover(view))
            stages = zip(background.backdrops, STAGED_SIDES, strict=False)
            return cls([whole, *(_staged_lesson(shown, backdrop, size) for backdrop, size in stages)], whole, portrait)
        twins = _twins(shown, view, portrait)
        x, y = centre(shown.box)
        step = side(shown.box) / 6
        distant = centred(x - step, y + step, 1.5 * shown.box.width, 1.5 * shown.box.height)
        mirrored, mirrored_twins = shown.mirrored(), [Shown(shown.picture, twin).mirrored().box for twin in twins]
        close = [
            _lesson(shown, look_closely(shown.picture, shown.box), twins),
            _lesson(shown, look_closely(shown.picture, distant), twins),
            _lesson(mirrored, look_closely(mirrored.picture, mirrored.box), mirrored_twins),
        ]
        return cls(close, _lesson(shown, view, twins), portrait)


def _lesson(shown: Shown, view: View, twins: Sequence[Box]) -> _Lesson:
    return _Lesson(view, shown.cover(view), view.clear_of(twins))


def _staged_lesson(shown: Shown, backdrop: np.ndarray, size: int) -> _Lesson:
    staged = shown.staged(backdrop, size)
    return _lesson(staged, look_closely(staged.picture, scaled(staged.box, STAGED_SIDES[0] / size)), [])


def _twins(shown: Shown, view: View, portrait: Portrait) -> list[Box]:
    """Other instances of the object in an example's own picture, which must not be learnt as its surroundings."""
    peaks = Detector.of(view, shown.cover(view)).heat(view).peaks(FAINT)
    others = [peak.box for peak in peaks if not coincide(peak.box, shown.box)][:MOST_TWINS]
    return [box for box in others if portrait.likeness(Portrait.of(shown.picture, box)) >= TWIN]
