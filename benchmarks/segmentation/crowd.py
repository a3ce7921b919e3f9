"""Fusion with simulated workers who watch the mask: python -m benchmarks.segmentation.crowd DATA/berkeley

A careful worker clicks somewhere well inside the largest error, and presses Done when the mask looks right. A careless
one clicks one to three times anywhere. Each image goes through SAM's encoder once, for all crowds.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

from benchmarks.segmentation.clicker import next_click
from benchmarks.segmentation.objects import jaccard, labelled
from search_api.crowds.crowd import Crowd, Fused, Images
from search_api.crowds.traces import Campaign, Subject
from search_api.segmentation.methods import segment
from search_api.segmentation.prompts import Click
from search_api.values.originals import Original
from search_api.values.regions import encode_rle

LOOKS_RIGHT = 0.9  # the Jaccard index at which a careful worker stops
LOOKS_PASSABLE = 0.8  # and a hasty one
MOST_CLICKS = 10
GOLD = 5  # as in the thesis. These objects are not scored
CAREFUL, CARELESS = [f"careful {number}" for number in range(4)], ["careless 0", "careless 1"]
CROWDS = {  # the workers, and whether gold objects test them
    "one careful": (CAREFUL[:1], False),
    "two careful": (CAREFUL[:2], False),
    "two hasty": (["hasty 0", "hasty 1"], False),
    "four careful, two careless": (CARELESS + CAREFUL, False),
    "the same, tested on gold": (CARELESS + CAREFUL, True),
    "one careful, one careless": (CARELESS[:1] + CAREFUL[:1], False),
}


def careful_clicks(original: Original, truth: np.ndarray, enough: float, random: np.random.Generator) -> list[Click]:
    """Until the mask on screen overlaps the true one by `enough`."""
    clicks: list[Click] = []
    mask = np.zeros_like(truth)
    while len(clicks) < MOST_CLICKS and jaccard(mask, truth) < enough:
        clicks.append(next_click(truth, mask, random))
        mask = segment(original, clicks).mask.mask()
    return clicks


def careless_clicks(truth: np.ndarray, random: np.random.Generator) -> list[Click]:
    """The first is on the object's button, since the page accepts no task without one."""
    places = random.choice(truth.size, random.integers(1, 4), replace=False).tolist()
    points = [divmod(place, truth.shape[1]) for place in places]
    return [Click(x, y, order == 0 or random.random() < 0.5) for order, (y, x) in enumerate(points)]


def traces_of(number: int, original: Original, truth: np.ndarray) -> Iterator[dict]:
    """Every worker's trace of one object. A hasty worker is the careful one of that number, stopping sooner."""
    for worker in dict.fromkeys(worker for workers, _ in CROWDS.values() for worker in workers):
        kind, seed = worker.split()
        random = np.random.default_rng([int(seed), number, kind == "careless"])
        if kind == "careless":
            clicks = careless_clicks(truth, random)
        else:
            clicks = careful_clicks(original, truth, LOOKS_RIGHT if kind == "careful" else LOOKS_PASSABLE, random)
        about = {"worker": worker, "image": original.id, "object": str(number)}
        yield about | {"clicks": [click._asdict() for click in clicks]}


def main(folder: Path, every: int = 1, methods: str = "seen,map") -> None:
    """`--every 4` takes a quarter of the images."""
    objects = list(labelled(folder, slice(None, None, every)))
    images = Images({original.id: original for original, _ in objects}.__getitem__, lambda _: b"")
    tests = [trace for number, known in enumerate(objects[:GOLD]) for trace in traces_of(number, *known)]
    gold = [
        {"image": original.id, "object": str(number), "mask": encode_rle(truth)}
        for number, (original, truth) in enumerate(objects[:GOLD])
    ]
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for number, (original, truth) in enumerate(objects[GOLD:], GOLD):
        traces = list(traces_of(number, original, truth))
        for name, (workers, is_tested) in CROWDS.items():
            own = [trace for trace in (traces + tests if is_tested else traces) if trace["worker"] in workers]
            own.sort(key=lambda trace: workers.index(trace["worker"]))  # so a tie would go to the careless
            crowd = Crowd(Campaign.model_validate({"traces": own, "gold": gold if is_tested else []}), images)
            for method in methods.split(","):
                fused = crowd.fuse(Subject(original.id, str(number)), method)
                scores[name, method].append(jaccard(fused.mask.mask(), truth) if isinstance(fused, Fused) else 0.0)
        typer.echo(f"{number + 1} of {len(objects)} objects", err=True)
    for (name, method), values in scores.items():
        print(f"{name:28} {method:5} mean Jaccard {np.mean(values):.3f}, least {min(values):.3f}, of {len(values)}")


if __name__ == "__main__":
    typer.run(main)
