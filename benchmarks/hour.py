"""An hour of video, by `resight index` and by a plain loop, each a whole process with all the cores.

    python -m benchmarks.hour DATA [--minutes 60] [--fps 1 0.25]

The programme is the longer videos one after another, as 768×432 H.264 at 25 frames a second, repeated. The plain loop
decodes it all, and gives a frame a second to a pool of threads for OpenCV's SIFT, and both networks as
transformers runs them. It stores nothing.
"""

import json
import sys
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from benchmarks.common import COMMAND, options, print_markdown, watched
from indexer.store.collection import Collection

RATE, SIZE, LEAST_BYTES = 25, (768, 432), 300_000


def write_reel(videos: Path, path: Path) -> tuple[list[int], int]:
    """Returns the first frame of each known shot, and the number of frames."""
    listed, starts, count = json.loads((videos / "cuts.json").read_text()), [], 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "veryfast"}, width=SIZE[0], height=SIZE[1])
        for clip in sorted(own for own in videos.iterdir() if own.stat().st_size > LEAST_BYTES):
            starts += [count + cut for cut in (0, *listed.get(clip.name, {}).get("cuts", ()))]
            with av.open(str(clip)) as film:
                for frame in film.decode(video=0):
                    scaled = av.VideoFrame.from_ndarray(frame.to_ndarray(width=SIZE[0], height=SIZE[1], format="rgb24"))
                    scaled.pts, scaled.time_base, count = count, Fraction(1, RATE), count + 1
                    container.mux(stream.encode(scaled))
        container.mux(stream.encode())
    return starts, count


def repeat(reel: Path, path: Path, frames: int, times: int) -> None:
    with av.open(str(path), "w") as container:
        for turn in range(times):
            with av.open(str(reel)) as film:
                stream = container.streams[0] if turn else container.add_stream_from_template(film.streams[0])
                for packet in filter(lambda packet: packet.size, film.demux()):
                    shift = round(turn * frames / RATE / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)


def plain_loop(path: str) -> None:
    import cv2
    import torch

    from indexer.features import sift
    from indexer.features.networks import dinov2, siglip2
    from indexer.features.networks.network import PATCHES
    from indexer.parallel import cores

    networks = [(adapter.fit, adapter.graph.build()) for adapter in (dinov2.SMALL, siglip2.BASE)]

    def describe(pixels: np.ndarray) -> None:
        torch.set_num_threads(1)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        cv2.SIFT.create(sift.TILE_KEYPOINTS, contrastThreshold=sift.scale_space.CONTRAST).detectAndCompute(grey, None)
        with torch.inference_mode():
            for fit, model in networks:
                model(torch.tensor(fit(pixels, PATCHES)))

    with av.open(path) as film, ThreadPoolExecutor(cores()) as threads:
        film.streams[0].thread_type, waiting = "AUTO", deque()
        for number, frame in enumerate(film.decode(video=0)):
            if not number % RATE:
                waiting.append(threads.submit(describe, frame.to_ndarray(format="rgb24")))
            if len(waiting) > 4 * cores():
                waiting.popleft().result()


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--fps", nargs="+", default=["1"], help="Resight's rates; the plain loop's is always 1")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        reel, programme = Path(scratch, "reel.mp4"), Path(scratch, "programme.mp4")
        starts, frames = write_reel(given.data / "videos", reel)
        times = max(1, round(given.minutes * 60 * RATE / frames))
        repeat(reel, programme, frames, times)
        starts = np.add.outer(frames * np.arange(times), starts).ravel()
        plain, _ = watched([sys.executable, "-c", f"import {__spec__.name} as own; own.plain_loop({str(programme)!r})"])
        for fps in given.fps:
            ours, peak = watched([*COMMAND, "index", programme, "-c", Path(scratch, fps), "--fps", fps])
            ((_, content),) = Collection(Path(scratch, fps)).catalog().indexed()
            kept = np.unique(np.searchsorted(starts, np.array(content.times) * RATE + 0.5))
            counts = len(content.times), f"{len(kept)} of {len(starts)}"
            rows.append([fps, content.end / 60, *counts, ours, plain, f"{plain / ours:.2f}×", peak / 1e9])
    print_markdown(["fps", "minutes", "keyframes", "shots with one", "Resight, s", "plain, s", "ratio", "GB"], rows)


if __name__ == "__main__":
    main()
