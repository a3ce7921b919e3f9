"""Accuracy under a simulated user: python -m benchmarks.segmentation.clicks DATA/berkeley [METHOD...]

Besides Resight's methods, `stock` is SAM as transformers runs it, and `unbounded` is Algorithm 2 on all candidates.
`METHOD:sloppy` takes a user who does not hit the middle of an error.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.segmentation.clicker import MOST_CLICKS, clicks_to_goal, session
from benchmarks.segmentation.objects import labelled
from search_api.segmentation.methods import segment
from search_api.segmentation.prepared import prepared
from search_api.segmentation.prompts import Click, Prompt
from search_api.segmentation.runs import Runs, signed
from search_api.segmentation.selection import union_of_masks
from search_api.values.originals import Original


def cutter(name: str, original: Original) -> Callable[[list[Click]], np.ndarray]:
    size = original.width, original.height

    def unbounded(clicks: list[Click]) -> np.ndarray:
        found, prompt = prepared(original).candidates("hierarchy"), Prompt.checked(*size, clicks)
        chosen = union_of_masks(found.members, found.regions[prompt.cells(found.regions.shape)], prompt.labels)
        return Runs.of_field(signed(chosen)[found.regions], *size).mask()

    if name == "stock":
        from benchmarks.segmentation.stock import Stock

        return Stock(prepared(original).pixels(), *size)
    return unbounded if name == "unbounded" else lambda clicks: segment(original, clicks, method=name).mask.mask()


def main(
    folder: Path,
    methods: Annotated[list[str] | None, typer.Argument()] = None,
    most: Annotated[int, typer.Option(min=5, help="Stop after this many clicks.")] = MOST_CLICKS,
    every: Annotated[int, typer.Option(help="Take only every so many images.")] = 1,
) -> None:
    results: dict[str, list] = {method: [] for method in methods or ["auto", "stock", "combine"]}
    for number, (original, truth) in enumerate(labelled(folder, slice(None, None, every))):
        for method, rows in results.items():
            name, _, sloppy = method.partition(":")
            random = np.random.default_rng(number) if sloppy else None
            _, scores = session(cutter(name, original), truth, most=most, sloppy=random)
            rows.append([scores[0], scores[2], scores[4], clicks_to_goal(scores)])
    for method, rows in results.items():
        first, third, fifth, needed = np.mean(rows, axis=0)
        goal = f", {needed:.2f} clicks to 0.90" if most == MOST_CLICKS else ""
        print(f"{method}: {len(rows)} objects, Jaccard {first:.3f} / {third:.3f} / {fifth:.3f} at 1 / 3 / 5{goal}")


if __name__ == "__main__":
    typer.run(main)
