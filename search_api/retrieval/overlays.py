"""Overlays: a station's logo, a banner or a camera's clock, which sit at the same place in unrelated frames.

They match perfectly, and would so carry a search for a whole picture. They are found among that picture's best matches
and painted out. An example with a box or a mask is left alone, since the overlay may be the very thing that is sought.
"""

from dataclasses import replace

import cv2
import numpy as np

from indexer.encoding.generation import PAYLOAD
from indexer.media.photos import read_photo
from indexer.media.picture import fitted, resized
from search_api.retrieval.examples import Crop
from search_api.retrieval.scoring import matching
from search_api.retrieval.scoring.keypoints import KeypointScorer
from search_api.retrieval.settings import OverlaySettings
from search_api.retrieval.snapshot import Snapshot

SKETCH = 96  # pixels on the longer side of the small copies in which pictures are compared


def without_overlay(snapshot: Snapshot, cut: Crop, scorer: KeypointScorer, keys: np.ndarray) -> Crop | None:
    """The picture with its overlay painted out, or None if the frames with these `keys` reveal none."""
    tuned, size = snapshot.settings.overlays, fitted(cut.pixels.shape[1], cut.pixels.shape[0], SKETCH)
    sketch = resized(cut.pixels, size)
    marks, alike = np.zeros(sketch.shape[:2], bool), np.ones(sketch.shape[:2], bool)
    for key, points in _unmoved_matches(snapshot, scorer, keys):
        marked = _discs(points, size, tuned.radius)
        if not _lies_like_an_overlay(points, marked, tuned):
            continue
        for row in snapshot.table.rows(np.array([key])):
            other = resized(read_photo(snapshot.collection.thumbnail(snapshot.table.frame(row))).pixels, size)
            if _correlation(sketch[~marked], other[~marked]) < tuned.unrelated:
                marks |= marked
                alike &= np.abs(sketch.astype(int) - other).max(axis=2) <= tuned.same_colour
    if not marks.any():
        return None
    _, areas = cv2.connectedComponents((marks | alike).astype(np.uint8), connectivity=4)
    overlay = np.isin(areas, areas[marks])  # with the plain parts of a banner, which have no keypoints
    return _painted_out(cut, sketch, overlay if overlay.mean() <= tuned.largest else marks)


def _unmoved_matches(snapshot: Snapshot, scorer: KeypointScorer, keys: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The frames whose matches lie where they do in the picture, each with those (n, 2) places as fractions."""
    settings, payloads = snapshot.settings, snapshot.index.fetch(PAYLOAD, keys)
    effort = settings.keypoints.screening._replace(refits=True)
    best = scorer.best_form(scorer.match(payloads, len(keys), effort))
    width, height = scorer.probes.width, scorer.probes.height
    unmoved_map = np.array([1 / width, 0, 0, 0, 1 / height, 0])
    strays = np.abs((best.results[:, matching.AFFINE :] - unmoved_map) * np.tile([width, height, 1], 2)).max(axis=1)
    placed, found = scorer.verdicts(best)[0] & (best.is_negative == 0) & (strays <= settings.overlays.strayed), []
    for blobs in payloads:
        for place, payload in blobs.part(placed[blobs.places]).items():
            pairs = matching.inliers(scorer.probes, 0, payload.tobytes(), effort, settings.geometry)
            ours = pairs[:, :2] / (width, height)
            theirs = pairs[:, 2:] / payload[:16].view(np.uint64)  # the payload starts with the frame's size
            is_unmoved = np.abs(ours - theirs).max(axis=1) <= settings.overlays.unmoved
            if is_unmoved.mean() > 0.5:
                found.append((int(keys[place]), ours[is_unmoved]))
    return found


def _discs(points: np.ndarray, size: tuple[int, int], radius: float) -> np.ndarray:
    marks = np.zeros(size[::-1], np.uint8)
    for x, y in (points * size).astype(int).tolist():
        cv2.circle(marks, (x, y), round(radius * SKETCH), 1, cv2.FILLED)
    return marks > 0


def _lies_like_an_overlay(points: np.ndarray, marked: np.ndarray, tuned: OverlaySettings) -> bool:
    """Along the edges, or in one small place. The view of a still camera matches all over the picture."""
    in_the_middle = (np.abs(points - 0.5) < 0.25).all(axis=1).mean()
    is_compact = np.ptp(points, axis=0).prod() <= tuned.compact
    return bool(marked.mean() <= tuned.largest and (in_the_middle <= tuned.middle_share or is_compact))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of the brightness of (n, 3) pixels. Two plain areas are the same scene, as around an object on white."""
    ours, theirs = (own - own.mean() for own in (first.mean(axis=1), second.mean(axis=1)))
    grain = 25.0 * len(ours)
    return (ours @ theirs + grain) / np.sqrt((ours @ ours + grain) * (theirs @ theirs + grain))


def _painted_out(cut: Crop, sketch: np.ndarray, overlay: np.ndarray) -> Crop:
    size, mask = cut.pixels.shape[1::-1], cv2.dilate(overlay.astype(np.uint8), np.ones((3, 3), np.uint8))
    filler = resized(cv2.inpaint(sketch, mask, 3, cv2.INPAINT_TELEA), size)
    outside = resized(255 * mask, size) < 128
    context = cut.context.copy()
    context[cut.window] = np.where(outside[:, :, None], cut.pixels, filler)
    return replace(cut, context=context, inside=outside)
