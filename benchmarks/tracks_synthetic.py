"""Appearances in footage that is made for the purpose, so that the true times and boxes are known.

python -m benchmarks.tracks_synthetic DATA [--sets logos still memory]

logos   Logos from DATA/logos glide over clips of DATA/tracks from 1 to 4 s, in every third clip as three boards. Each
        is sought by the very cut-out, as one would by a clean logo, and by another photograph of the brand.
still   An object, textured or plain, stands before a still camera with noise from 10 to 50 s.
memory  The peak memory of finding it there, and in the same video four times over. Linux only.

The videos are made with the `ffmpeg` program.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from benchmarks.common import COMMAND, options, print_markdown, resight, watched
from benchmarks.tracks import print_cost, timed_find, topics_in
from benchmarks.tracks_score import frame_times, score
from indexer.media.picture import jpeg, resized
from search_api.appearances.appearance import Sought
from search_api.retrieval.examples import Example
from search_api.service.core import Service
from search_api.values.originals import from_bytes
from search_api.values.regions import Box

CLIPS = (
    "blackswan",
    "breakdance",
    "car-roundabout",
    "dog",
    "horsejump-high",
    "libby",
    "parkour",
)  # 854×480, 8 a second
LOGO_SIDE, SPEED, SHOWN = 80, 32, (1, 4)  # pixels, pixels a second, and seconds
BOARDS = ((40, 40), (420, 130), (180, 320))  # where each is at 0 s
STILL_BOX = Box(400, 180, 100, 100)


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def service_of(folder: Path) -> Service:
    resight("index", folder / "gallery", "-c", folder / "collection")
    return Service(folder / "collection")


def logos(given: argparse.Namespace) -> None:
    folder = given.work / "logo-footage"
    (folder / "gallery").mkdir(parents=True, exist_ok=True)
    examples = {topic.name: topic.examples[0] for topic in topics_in(given.data / "logos")}
    brands = sorted({name.partition("_")[0] for name in examples})
    sought, boxes = [], {}
    for number, brand in enumerate(brands):
        pasted = examples[f"{brand}_1"]
        pixels = pasted.original.read(None).pixels[pasted.window]
        zoom = LOGO_SIDE / np.sqrt(pixels[..., 0].size)
        size = round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom)
        boxes[brand] = [Box(x, y, *size) for x, y in BOARDS[: 1 if number % 3 else 3]]
        if not (video := folder / "gallery" / f"{brand}.mp4").exists():
            Image.fromarray(resized(pixels, size)).save(folder / "logo.png")
            clip = given.data / "tracks" / "gallery" / f"{CLIPS[number % len(CLIPS)]}.mp4"
            _overlay(clip, folder / "logo.png", boxes[brand], video)
        sought.append(Sought(f"{brand} cut-out", [Example(from_bytes(jpeg(pixels)))]))
        sought.append(Sought(f"{brand} photograph", [examples[f"{brand}_2"]]))

    appearances, rows = timed_find(service_of(folder), sought).appearances, []
    for kind in ("cut-out", "photograph"):
        found = {brand: [own for own in appearances if own.topic == f"{brand} {kind}"] for brand in brands}
        timely, placed, strays = 0, 0, 0
        for brand, own in found.items():
            print(brand, kind, [(one.path, one.start, one.end, one.confidence) for one in own])
            strays += len(own)
            for box in boxes[brand]:
                times = [
                    time for time in frame_times(folder / "gallery" / f"{brand}.mp4") if SHOWN[0] <= time < SHOWN[1]
                ]
                truth = {(f"{brand}.mp4", round(1000 * time)): box._replace(x=box.x + SPEED * time) for time in times}
                best = max((score([one], truth, folder / "gallery").where for one in own), default=0.0)
                timely, placed, strays = timely + (best > 0), placed + (best >= 0.9), strays - (best > 0)
        rows.append([kind, sum(map(len, boxes.values())), timely, placed, strays])
    print_markdown(["sought by", "boards", "found", "with an F1 of where of 0.9 or more", "other appearances"], rows)


def _overlay(clip: Path, logo: Path, boxes: list[Box], video: Path) -> None:
    shown = f"enable='gte(t,{SHOWN[0]})*lt(t,{SHOWN[1]})'"
    overlays = "[on];[on][1]".join(f"overlay={box.x}+{SPEED}*t:{box.y}:{shown}" for box in boxes)
    ffmpeg("-i", clip, "-i", logo, "-filter_complex", f"[0][1]{overlays}", "-t", 5, "-preset", "veryfast", video)


def still_video(given: argparse.Namespace, kind: str) -> tuple[Path, Path]:
    """Its folder, and a picture of the object in its place."""
    folder = given.work / f"still-{kind}"
    if not (video := folder / "gallery" / "still.mp4").exists():
        video.parent.mkdir(parents=True, exist_ok=True)
        room = Image.fromarray(skimage.data.stereo_motorcycle()[0]).resize((640, 360))
        room.save(folder / "empty.png")
        face = Image.fromarray(skimage.data.astronaut()[20:220, 120:320]).resize((100, 100))
        room.paste(face if kind == "textured" else Image.new("RGB", face.size, (40, 90, 200)), STILL_BOX[:2])
        room.save(folder / "example.png")
        graph = "overlay=enable='gte(t,10)*lt(t,50)',format=yuv420p,noise=alls=12:allf=t"
        inputs = "-loop", 1, "-framerate", 10, "-i", folder / "empty.png", "-i", folder / "example.png"
        ffmpeg(*inputs, "-filter_complex", graph, "-t", 60, "-preset", "ultrafast", video)
    return folder, folder / "example.png"


def still(given: argparse.Namespace) -> None:
    for kind in ("textured", "plain"):
        folder, example = still_video(given, kind)
        run = timed_find(service_of(folder), [Sought(kind, [Example(from_bytes(example.read_bytes()), STILL_BOX)])])
        for found in run.appearances:
            least = min(point.box.overlap(STILL_BOX) for point in found.track)
            print(f"{kind}: {found.start} to {found.end} s, confidence {found.confidence}, IoU at least {least:.2f}")
        print_cost(f"A still camera, {kind}", run, 60)


def memory(given: argparse.Namespace) -> None:
    short, example = still_video(given, "textured")
    long = given.work / "still-long"
    if not (video := long / "gallery" / "still.mp4").exists():
        video.parent.mkdir(parents=True, exist_ok=True)
        ffmpeg("-stream_loop", 3, "-i", short / "gallery" / "still.mp4", "-c", "copy", video)
    for folder, seconds in ((short, 60), (long, 240)):
        service_of(folder)
        answer = folder / "found.json"
        _, peak = watched([*COMMAND, "find", example, "--box", STILL_BOX, "-c", folder / "collection", "-o", answer])
        count = len(json.loads(answer.read_text())["appearances"])
        print(f"{seconds} s: {count} appearances, and {peak / 2**20:.0f} MiB at the peak")


def main() -> None:
    checks = {"logos": logos, "still": still, "memory": memory}
    given = options(__doc__, list(checks)).parse_args()
    for name in given.sets:
        checks[name](given)


if __name__ == "__main__":
    main()
