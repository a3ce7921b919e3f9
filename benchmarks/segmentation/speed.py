"""A click through HTTP against the stock call: python -m benchmarks.segmentation.speed DATA/berkeley

It starts a server of its own on a free loopback port. The two sides take turns, with the same clicks and threads.
"""

import io
import json
import tempfile
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from PIL import Image
from waitress import create_server

from benchmarks.segmentation.clicker import MOST_CLICKS, next_click
from benchmarks.segmentation.objects import labelled
from benchmarks.segmentation.stock import Stock
from indexer.candidates import sam
from indexer.parallel import cores
from indexer.store.collection import Collection
from search_api.http.access import Access
from search_api.http.app import create_app
from search_api.segmentation.prompts import Click
from search_api.service.core import Service
from search_api.values.regions import decode_rle

LARGE = (6000, 4000)
REST = 0.03  # seconds for the other side's threads to stop spinning


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    time.sleep(REST)
    start = time.perf_counter()
    return call(*arguments), 1000 * (time.perf_counter() - start)


def measure(post: Callable[[str, dict], dict], name: str, pixels: np.ndarray, truth: np.ndarray, size: tuple) -> tuple:
    """Milliseconds to prepare, and for each click ours and the stock call's. The clicker sees a reduced mask."""
    _, preparing = timed(post, "/api/segment/prepare", {"image": name})
    stock, clicks, times, mask = Stock(sam.features(pixels), *size), [], [], np.zeros_like(truth)
    for _ in range(MOST_CLICKS):
        x, y, foreground = next_click(truth, mask)
        clicks.append(Click((x + 0.5) * size[0] / truth.shape[1], (y + 0.5) * size[1] / truth.shape[0], foreground))
        answer, ours = timed(post, "/api/segment", {"image": name, "clicks": [click._asdict() for click in clicks]})
        times.append((ours, timed(stock, clicks)[1]))
        full = decode_rle(**answer["mask"]).view(np.uint8)
        mask = cv2.resize(full, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    return preparing, times


def main(folder: Path, images: int = 4) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Collection.create(Path(scratch))
        service = Service(Path(scratch))
        server: Any = create_server(create_app(service, Access()), host="127.0.0.1", port=0)
        threading.Thread(target=server.run, daemon=True).start()
        connection = HTTPConnection("127.0.0.1", int(server.effective_port))

        def post(path: str, body: dict) -> dict:
            connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
            return json.load(connection.getresponse())

        sam.network()
        objects = list(islice(labelled(folder, slice(None, None, 10)), images))
        for title, chosen, size in ("as they are", objects, None), ("enlarged to 24 megapixels", objects[:1], LARGE):
            runs = []
            for original, truth in chosen:
                pixels, file = original.read(None).pixels, io.BytesIO()
                Image.fromarray(pixels).resize(size or truth.shape[::-1]).save(file, "JPEG", quality=95)
                runs.append(
                    measure(post, service.uploads.keep(file.getvalue()).id, pixels, truth, size or truth.shape[::-1])
                )
            times = np.array([clicks for _, clicks in runs])
            (ours, stock), by_click = np.median(times, axis=(0, 1)), np.median(times[..., 0], axis=0)
            print(
                f"{len(runs)} images {title}, {cores()} threads: prepared in {np.median([ms for ms, _ in runs]):.0f} ms"
            )
            print(f"  a click {ours:.1f} ms, stock {stock:.1f} ms: {stock / ours:.2f}×")
            print(f"  first {by_click[0]:.1f} ms, second {by_click[1]:.1f} ms, twentieth {by_click[-1]:.1f} ms")


if __name__ == "__main__":
    typer.run(main)
