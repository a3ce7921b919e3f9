"""Fits the linear scores, and prints them: python -m benchmarks.segmentation.fit contours|objects|auto DATA/coco

`objects` builds on the contour weights that are in the source, so put those in first.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from benchmarks.segmentation.choice import fit_choice
from benchmarks.segmentation.clicker import next_click
from benchmarks.segmentation.objects import jaccard, labelled
from indexer.candidates.contours import contour_cues, contours
from indexer.candidates.hierarchy import THOROUGH, proposals
from indexer.candidates.ranking import object_cues
from indexer.candidates.superpixels import Superpixels, superpixels
from search_api.segmentation.auto import readings
from search_api.segmentation.prepared import HIERARCHY_SIDE, prepared
from search_api.segmentation.prompts import Prompt

app = typer.Typer()


def shares(folder: Path) -> Iterator[tuple[Superpixels, np.ndarray]]:
    """For each object, its image's superpixels and how much of each it covers."""
    for original, truth in labelled(folder):
        parts = superpixels(original.read(HIERARCHY_SIDE).pixels, THOROUGH.superpixels)
        cover = cv2.resize(truth.astype(np.float32), parts.labels.shape[::-1], interpolation=cv2.INTER_AREA)
        yield parts, np.bincount(parts.labels.ravel(), cover.ravel()) / np.bincount(parts.labels.ravel())


@app.command("contours")
def fit_contours(folder: Path) -> None:
    """An object's outline against the borders within it. The background is not labelled, so it is left out."""
    rows = []
    for parts, share in shares(folder):
        sides, cues = (share[parts.pairs] > 0.5).sum(axis=0), contour_cues(parts)
        if (sides == 2).sum() >= 20 and (sides == 1).any():
            weights = 100 * parts.lengths / np.bincount(sides, parts.lengths)[sides]
            rows.append(np.column_stack([sides == 1, weights, *cues.values()])[sides > 0])
    table = np.concatenate(rows)
    model = LogisticRegression(fit_intercept=False, max_iter=1000).fit(table[:, 2:], table[:, 0], table[:, 1])
    print("CONTOUR =", dict(zip(cues, model.coef_[0].round(2).tolist(), strict=True)))


@app.command("objects")
def fit_objects(folder: Path) -> None:
    """On the objects that are large enough for superpixels, and small enough to have a background."""
    lists = []
    for parts, share in shares(folder):
        if 0.02 < (area := parts.sizes @ share) < 0.7:
            strengths = contours(parts)
            members = proposals(parts, strengths, THOROUGH)
            shared = members @ (parts.sizes * share)
            lists.append((object_cues(parts, strengths, members), shared / (members @ parts.sizes + area - shared)))
    print("OBJECT =", fit_choice(lists))


@app.command("auto")
def fit_auto(folder: Path, every: int = 1) -> None:
    """On three clicks of an exact and of a sloppy user, who are shown what SAM itself prefers."""
    lists: dict[str, list] = {"FIRST": [], "LATER": []}
    for original, truth in labelled(folder, slice(None, None, every)):
        for sloppy in None, np.random.default_rng(0):
            clicks, shown, mask = [], None, np.zeros_like(truth)
            for name in "FIRST", "LATER", "LATER":
                clicks.append(next_click(truth, mask, sloppy))
                prompt = Prompt.checked(original.width, original.height, clicks)
                logits, cues = readings(prepared(original), prompt, shown)
                masks = [cv2.resize(plane, truth.shape[::-1]) > 0 for plane in logits]
                lists[name].append((cues, np.array([jaccard(mask, truth) for mask in masks])))
                choice = 1 + cues["quality"][1:].argmax() if shown is None else 0
                shown, mask = logits[choice], masks[choice]
    for name, found in lists.items():
        print(name, "=", fit_choice(found))


if __name__ == "__main__":
    app()
