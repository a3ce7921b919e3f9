"""A click through HTTP against the stock call: python -m benchmarks.segmentation.speed DATA/berkeley

It starts `resight serve` on a free loopback port. The two sides take turns, with the same clicks and threads.
"""

import io
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from PIL import Image

from benchmarks.segmentation.clicker import MOST_CLICKS, next_click
from benchmarks.segmentation.objects import labelled
from benchmarks.segmentation.stock import Stock
from indexer.parallel import cores
from indexer.store.collection import Collection
from scripts.resight_server import Server, serving
from search_api.segmentation.prompts import Click
from search_api.values.regions import decode_rle

LARGE = (6000, 4000)
REST = 0.03  # seconds for the other side's threads to stop spinning


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    time.sleep(REST)
    start = time.perf_counter()
    return call(*arguments), 1000 * (time.perf_counter() - start)


def measure(server: Server, pixels: np.ndarray, truth: np.ndarray, size: tuple[int, int]) -> tuple[tuple, list]:
    """Milliseconds to prepare, and for each click: ours and the stock model's. The clicker sees a reduced mask."""
    file = io.BytesIO()
    Image.fromarray(pixels).resize(size).save(file, "JPEG", quality=95)
    name = server.upload(file.getvalue())
    _, preparing = timed(server.post, "/api/segment/prepare", {"image": name})
    stock, stock_preparing = timed(Stock, pixels, *size)
    clicks, times, mask = [], [], np.zeros_like(truth)
    for _ in range(MOST_CLICKS):
        x, y, foreground = next_click(truth, mask)
        clicks.append(Click((x + 0.5) * size[0] / truth.shape[1], (y + 0.5) * size[1] / truth.shape[0], foreground))
        request = {"image": name, "clicks": [click._asdict() for click in clicks]}
        (_, answer), ours = timed(server.post, "/api/segment", request)
        times.append((ours, timed(stock, clicks)[1]))
        full = decode_rle(**answer["mask"]).view(np.uint8)
        mask = cv2.resize(full, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    return (preparing, stock_preparing), times


def report(title: str, runs: list[tuple[tuple, list]]) -> None:
    """Print the medians of some images' measurements."""
    preparing, stock_preparing = np.median([pair for pair, _ in runs], axis=0)
    times = np.array([clicks for _, clicks in runs])
    (ours, stock), by_click = np.median(times, axis=(0, 1)), np.median(times[..., 0], axis=0)
    print(f"{len(runs)} images {title}, {cores()} threads")
    print(f"  prepared in {preparing:.0f} ms, stock {stock_preparing:.0f} ms")
    print(f"  a click {ours:.1f} ms, stock {stock:.1f} ms: {stock / ours:.2f}×")
    print(f"  first {by_click[0]:.1f} ms, second {by_click[1]:.1f} ms, twentieth {by_click[-1]:.1f} ms")


def main(folder: Path, images: int = 4) -> None:
    chosen = islice(labelled(folder, slice(None, None, 10)), images)
    objects = [(original.read(None).pixels, truth) for original, truth in chosen]
    with tempfile.TemporaryDirectory() as scratch:
        Collection.create(Path(scratch))
        with serving(Path(scratch)) as server:
            measure(server, *objects[0], (256, 256))  # loads the model on both sides
            report("as they are", [measure(server, pixels, truth, truth.shape[::-1]) for pixels, truth in objects])
            report("enlarged to 24 megapixels", [measure(server, *objects[0], LARGE)])


if __name__ == "__main__":
    typer.run(main)
