"""The best Jaccard index among the first N candidates: python -m benchmarks.segmentation.overlap DATA/berkeley"""

from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.segmentation.objects import labelled
from indexer.candidates.hierarchy import region_candidates
from indexer.candidates.masks import Candidates
from search_api.segmentation.prepared import prepared

COUNTS = (1, 5, 20, 100, 1000, 10_000)


def best_overlaps(candidates: Candidates, truth: np.ndarray) -> list[float]:
    regions = cv2.resize(candidates.regions, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    areas, within = (np.bincount(part, minlength=len(candidates.sizes)) for part in (regions.ravel(), regions[truth]))
    shared = candidates.members @ within
    jaccards = shared / (candidates.members @ areas + truth.sum() - shared)
    return [jaccards[:count].max() for count in COUNTS]


def main(folder: Path, source: str = "hierarchy", every: int = 1) -> None:
    """`--source` is hierarchy, sam, or quick for the hierarchy's quick setting at 256 pixels."""
    rows = []
    for original, truth in labelled(folder, slice(None, None, every)):
        image = prepared(original)
        found = region_candidates(image.pixels(256), COUNTS[-1]) if source == "quick" else image.candidates(source)
        rows.append([len(found), *best_overlaps(found, truth)])
    count, *means = np.mean(rows, axis=0)
    print(f"{source}: {len(rows)} objects, {count:.0f} candidates an image")
    print("  ".join(f"{first}: {mean:.3f}" for first, mean in zip(COUNTS, means, strict=True)))


if __name__ == "__main__":
    typer.run(main)
