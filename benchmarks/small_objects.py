"""Small objects in 1080p video. The set is synthetic: real objects are warped into real footage, and compressed.

    python -m benchmarks.small_objects DATA [--modes hybrid bow cnn]

The objects are a logo of each brand in `logos`, and as many of `coco`'s largest, cut out by their masks. The footage is
four clips side by side, so that it has detail all over. Each object is put in two clips for each size. A logo is asked
for with each of the brand's three other photographs, and with its own pixels; a thing has only its own. A clip is found
if it is among the first ten hits, of which four can be right. IoU is the mean over the clips that are found.
"""

import argparse
import json
from collections import defaultdict
from itertools import islice, product
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.common import options, print_markdown, resight
from indexer.media import video
from indexer.media.picture import resized
from search_api.evaluation.topics import read_topics
from search_api.retrieval.examples import Example
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import Question
from search_api.service.core import Service
from search_api.values.originals import from_file
from search_api.values.regions import Box, read_mask

WIDTH, HEIGHT = 1920, 1080
SIZES = (5, 10)  # the object's longer side, in hundredths of the frame's width
CLIPS, TOP, RATE = 2, 10, 2
TURN, SKEW, BLUR, QUALITY = 15, 0.08, 0.7, "23"  # degrees; share of the side; pixels; x264's CRF


def objects(data: Path) -> list[tuple[str, list[Example]]]:
    """Each one's kind and its photographs, of which the first is put in the footage."""
    brands: dict[str, list[Example]] = defaultdict(list)
    for topic in read_topics(data / "logos" / "topics.csv"):
        brands[topic.id.partition("_")[0]] += topic.examples()
    masks = sorted((data / "coco" / "masks").iterdir(), key=lambda path: -read_mask(path).sum())[: len(brands)]
    images = [data / "coco" / "images" / f"{path.stem.partition('_')[0]}.jpg" for path in masks]
    things = [Example(from_file(image), mask=read_mask(mask)) for image, mask in zip(images, masks, strict=True)]
    return [("logos", own) for own in brands.values()] + [("things", [own]) for own in things]


def footage(data: Path) -> list[list[np.ndarray]]:
    """RATE frames from each second of the videos whose cuts are listed, at a quarter of the frame."""
    seconds = []
    for name in json.loads((data / "videos" / "cuts.json").read_text()):
        with video.opened(data / "videos" / name) as film:
            frames = [frame.picture(None).pixels for _, frame in islice(film.frames(), 0, None, 25 // RATE)]
        frames = [resized(pixels, (WIDTH // 2, HEIGHT // 2)) for pixels in frames]
        seconds += [frames[start : start + RATE] for start in range(0, len(frames) - RATE, RATE)]
    return seconds


def side_by_side(clips: list[list[np.ndarray]]) -> list[np.ndarray]:
    """Four clips as one."""
    return [np.vstack([np.hstack(frames[:2]), np.hstack(frames[2:])]) for frames in zip(*clips, strict=True)]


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
        stream = container.add_stream(
            "libx264", RATE, options={"crf": QUALITY, "preset": "veryfast"}, width=width, height=height
        )
        for frame in scene:
            mixed = (frame * (1 - placed[..., 3:]) + placed[..., :3]).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(mixed, "rgb24")))
        container.mux(stream.encode())
    return list(cv2.boundingRect((placed[..., 3] > 0.5).astype(np.uint8)))


def make_set(given: argparse.Namespace, folder: Path) -> list[dict]:
    if not (listed := folder.with_suffix(".json")).exists():
        folder.mkdir(parents=True, exist_ok=True)
        random, seconds, truth = np.random.default_rng(0), footage(given.data), []
        for (number, (kind, examples)), size, _ in product(enumerate(objects(given.data)), SIZES, range(CLIPS)):
            scene = side_by_side([seconds[own] for own in random.permutation(len(seconds))[:4]])
            box = write_clip(folder / (name := f"{len(truth)}.mp4"), scene, examples[0], size, random)
            truth.append({"object": number, "kind": kind, "size": size, "path": name, "box": box})
        listed.write_text(json.dumps(truth))
    return json.loads(listed.read_text())


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--modes", nargs="+", default=["hybrid", "bow", "cnn"])
    given, rows = parser.parse_args(), []
    truth, collection = make_set(given, given.work / "small-clips"), given.work / "small"
    resight("index", given.work / "small-clips", "-c", collection)
    asked: dict[str, list[tuple[int, Example]]] = defaultdict(list)
    for number, (kind, (pasted, *others)) in enumerate(objects(given.data)):
        asked[f"{kind}, by their own pixels"].append((number, pasted))
        asked["logos, by another photograph"] += [(number, other) for other in others]
    for mode, (label, examples) in product(given.modes, sorted(asked.items())):
        questions = [Question([example], top=TOP, group="video") for _, example in examples]
        pages = Service(collection).search_all(parse_mode(mode), questions)
        rows.append([f"`{mode}`", label])
        for size in SIZES:
            overlaps = [
                next(
                    (
                        Box(*hit.box).overlap(Box(*clip["box"])) if hit.box else 0
                        for hit in page
                        if hit.path == clip["path"]
                    ),
                    np.nan,
                )
                for (number, _), page in zip(examples, pages, strict=True)
                for clip in truth
                if (clip["object"], clip["size"]) == (number, size)
            ]
            found = np.array(overlaps)[~np.isnan(overlaps)]
            rows[-1].append(f"{len(found) / len(overlaps):.0%}, {found.sum() / max(1, len(found)):.2f}")
    print_markdown(["mode", "objects", *(f"{size} %: found, IoU" for size in SIZES)], rows)


if __name__ == "__main__":
    main()
