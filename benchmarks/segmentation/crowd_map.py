"""The thesis's filtering and map, with many clicks: python -m benchmarks.segmentation.crowd_map DATA/berkeley

Each worker clicks six times on the object and six times around it, with an unsteady hand and an occasional wrong
button. In the mixed crowd, a sixth of them click anywhere with either button, and a sixth have the buttons swapped.
"""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.segmentation.objects import jaccard, labelled
from search_api.crowds.crowd import Crowd, Fused, Images
from search_api.crowds.defaults import THRESHOLD
from search_api.crowds.traces import Campaign, Subject
from search_api.values.regions import encode_rle

CLICKS = 6
HAND = 2.0  # pixels
SLIPS = 0.03
GOLD = 5  # as in the thesis. These objects are not scored
CLEAN = ["careful"] * 18
MIXED = ["careful"] * 12 + ["careless", "inverted"] * 3


def simulated_clicks(truth: np.ndarray, kind: str, random: np.random.Generator) -> list[dict]:
    """One worker's, who sees no mask."""
    labels = np.arange(2 * CLICKS) < CLICKS
    if kind == "careless":
        places = random.integers(truth.size, size=len(labels))
    else:
        distances = cv2.distanceTransform((~truth).astype(np.uint8), cv2.DIST_L2, 3)
        around = ~truth & (distances < max(8 * HAND, truth.sum() ** 0.5 / 2))
        places = np.concatenate([random.choice(np.flatnonzero(area), CLICKS) for area in (truth, around)])
        labels ^= (random.random(len(labels)) < SLIPS) ^ (kind == "inverted")
    points = np.column_stack(np.divmod(places, truth.shape[1])) + 0.5 + random.normal(0, HAND, (len(labels), 2))
    points = points.clip(0, np.array(truth.shape) - 0.5)
    return [{"x": x, "y": y, "foreground": on} for (y, x), on in zip(points.tolist(), labels.tolist(), strict=True)]


def simulated_campaign(objects: list, kinds: list[str], gold: int) -> Campaign:
    """A worker of each of these kinds does every object, and the first `gold` objects test them."""
    traces = [
        {
            "worker": f"{kind} {worker}",
            "image": original.id,
            "object": str(number),
            "clicks": simulated_clicks(truth, kind, np.random.default_rng([worker, number])),
        }
        for number, (original, truth) in enumerate(objects)
        for worker, kind in enumerate(kinds)
    ]
    known = [
        {"image": o.id, "object": str(n), "mask": encode_rle(truth)} for n, (o, truth) in enumerate(objects[:gold])
    ]
    return Campaign.model_validate({"traces": traces, "gold": known})


def main(folder: Path, every: int = 1, threshold: float = THRESHOLD) -> None:
    objects = list(labelled(folder, slice(None, None, every)))
    images = Images(
        {original.id: original for original, _ in objects}.__getitem__, lambda name: Path(name).read_bytes()
    )
    crowds = {
        "clean": Crowd(simulated_campaign(objects, CLEAN, GOLD), images),
        "mixed, filtered": Crowd(simulated_campaign(objects, MIXED, GOLD), images),
        "mixed, no gold": Crowd(simulated_campaign(objects, MIXED, 0), images),
    }
    scores: dict[str, list[float]] = {name: [] for name in crowds}
    for number, (original, truth) in list(enumerate(objects))[GOLD:]:
        for name, crowd in crowds.items():
            fused = crowd.fuse(Subject(original.id, str(number)), "map", threshold)
            scores[name].append(jaccard(fused.mask.mask(), truth) if isinstance(fused, Fused) else 0.0)
    for name, crowd in crowds.items():
        verdicts = Counter(f"{worker.worker.split()[0]} {worker.verdict}" for worker in crowd.workers.values())
        print(f"{name:16} Jaccard {np.mean(scores[name]):.3f} on {len(scores[name])} objects  {dict(verdicts)}")


if __name__ == "__main__":
    typer.run(main)
