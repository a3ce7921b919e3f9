"""Small objects in video. The set is synthetic: real objects are warped into real footage, blurred and compressed.

    python -m benchmarks.small_objects DATA [--modes hybrid bow cnn]

The objects are a logo of each brand in `logos`, and as many of `coco`'s largest, cut out by their masks. Each is put in
two clips of a second for each size, and sought among all the clips and the untouched videos. A clip is found if it is
among the first ten hits, of which six can be right. IoU is the mean over the clips that are found.
"""

import argparse
import json
from itertools import cycle, islice, product
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.common import options, print_markdown, resight
from indexer.media import video
from indexer.media.files import WORKING_SIZE
from search_api.evaluation.topics import read_topics
from search_api.retrieval.examples import Example
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import Question
from search_api.service.core import Service
from search_api.values.originals import from_file
from search_api.values.regions import Box, read_mask

SIZES = (5, 10, 20)  # the object's longer side, in hundredths of the frame's width
CLIPS, TOP, RATE = 2, 10, 5
TURN, SKEW, BLUR, QUALITY = 15, 0.08, 0.7, "28"  # degrees; share of the side; pixels; x264's CRF


def objects(data: Path) -> list[tuple[str, Example]]:
    brands = {topic.id.partition("_")[0]: topic for topic in reversed(read_topics(data / "logos" / "topics.csv"))}
    masks = sorted((data / "coco" / "masks").iterdir(), key=lambda path: -read_mask(path).sum())[: len(brands)]
    images = [data / "coco" / "images" / f"{path.stem.partition('_')[0]}.jpg" for path in masks]
    things = [Example(from_file(image), mask=read_mask(mask)) for image, mask in zip(images, masks, strict=True)]
    return [("logos", topic.examples()[0]) for topic in brands.values()] + [("things", own) for own in things]


def footage(data: Path) -> list[list[np.ndarray]]:
    """RATE frames from each second of the videos whose cuts are listed."""
    seconds = []
    for name in json.loads((data / "videos" / "cuts.json").read_text()):
        with video.opened(data / "videos" / name) as film:
            frames = [film.picture(frame, WORKING_SIZE).pixels for _, frame in islice(film.frames(), 0, None, 5)]
        seconds += [frames[start : start + RATE] for start in range(0, len(frames) - RATE, RATE)]
    return seconds


def write_clip(path: Path, scene: list[np.ndarray], example: Example, size: int, random: np.random.Generator) -> list:
    """Returns the object's box."""
    height, width = scene[0].shape[:2]
    pixels = example.original.read(None).pixels[example.window]
    alpha = np.ones(pixels.shape[:2]) if example.mask is None else example.mask[example.window]
    zoom = size / 100 * width / max(pixels.shape)
    thing = np.dstack([pixels * random.uniform(0.75, 1.1) * alpha[..., None], alpha]).astype(np.float32)
    thing = cv2.resize(thing, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * thing.shape[1::-1]
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-TURN, TURN), 1)[:, :2]
    moved = (corners + random.uniform(-SKEW, SKEW, (4, 2)) * corners[2]) @ turn
    moved += random.random(2) * ((width, height) - np.ptp(moved, axis=0)) - moved.min(axis=0)
    warp = cv2.getPerspectiveTransform(corners.astype(np.float32), moved.astype(np.float32))
    placed = cv2.GaussianBlur(cv2.warpPerspective(thing, warp, (width, height)), (0, 0), BLUR)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, options={"crf": QUALITY}, width=width, height=height)
        for frame in scene:
            mixed = (frame * (1 - placed[..., 3:]) + placed[..., :3]).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(mixed, "rgb24")))
        container.mux(stream.encode())
    return list(cv2.boundingRect((placed[..., 3] > 0.5).astype(np.uint8)))


def make_set(given: argparse.Namespace, folder: Path) -> list[dict]:
    if not (listed := folder.with_suffix(".json")).exists():
        folder.mkdir(parents=True, exist_ok=True)
        random, seconds, truth = np.random.default_rng(0), footage(given.data), []
        scenes = cycle(seconds[number] for number in random.permutation(len(seconds)))
        for (number, (kind, example)), size, _ in product(enumerate(objects(given.data)), SIZES, range(CLIPS)):
            box = write_clip(folder / (name := f"{len(truth)}.mp4"), next(scenes), example, size, random)
            truth.append({"object": number, "kind": kind, "size": size, "path": name, "box": box})
        listed.write_text(json.dumps(truth))
    return json.loads(listed.read_text())


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--modes", nargs="+", default=["hybrid", "bow", "cnn"])
    given, rows = parser.parse_args(), []
    truth, collection = make_set(given, given.work / "small-clips"), given.work / "small"
    resight("index", given.work / "small-clips", given.data / "videos", "-c", collection, allowed=(0, 3))
    questions = [Question([example], top=TOP, group="video") for _, example in objects(given.data)]
    for mode in given.modes:
        found = [
            {hit.path: hit for hit in hits} for hits in Service(collection).search_all(parse_mode(mode), questions)
        ]
        for kind in ("logos", "things"):
            rows.append([f"`{mode}`", kind])
            for size in SIZES:
                clips = [clip for clip in truth if (clip["kind"], clip["size"]) == (kind, size)]
                hits = [(hit, clip["box"]) for clip in clips if (hit := found[clip["object"]].get(clip["path"]))]
                overlap = sum(Box(*hit.box).overlap(Box(*box)) for hit, box in hits if hit.box) / max(1, len(hits))
                rows[-1].append(f"{len(hits) / len(clips):.0%}, {overlap:.2f}")
    print_markdown(["mode", "objects", *(f"{size} %: found, IoU" for size in SIZES)], rows)


if __name__ == "__main__":
    main()
