"""Does a quarter-area crop of an indexed frame, halved and turned by 90°, find its source? And are the cuts found?

    python -m benchmarks.crops DATA [--count 100] [--engine URL]

Crops are placed at random. In video, the box is checked in the frame that the hit names, if that is the crop's own
frame or a neighbour in which the object has not moved; a moved object counts as a miss.
"""

import argparse
import json

import numpy as np
from PIL import Image

from benchmarks.common import indexed, options, print_markdown
from indexer.media import video
from indexer.media.picture import jpeg
from indexer.store.table import FrameTable
from search_api.retrieval.examples import Example, crop
from search_api.retrieval.hits import document
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import Question
from search_api.service.core import Service
from search_api.values.originals import from_bytes
from search_api.values.regions import Box

TEXTURED = 10  # keypoints; a crop with fewer shows sky, blur or darkness


def try_crops(service: Service, count: int, mode: str, verbose: bool) -> list[list[object]]:
    table, random, outcomes = service.table(), np.random.default_rng(0), []
    for row in table.sample(count):
        pixels = service.media.original(table.frame(row)).read(None).pixels
        height, width = np.array(pixels.shape[:2]) // 2
        x, y = random.integers(0, (width, height))
        turned = np.rot90(np.asarray(Image.fromarray(pixels[y : y + height, x : x + width]).reduce(2)))
        example = Example(from_bytes(jpeg(turned, quality=95)))
        hit = service.search(parse_mode(mode), Question([example], top=1))[0]
        right = hit.document == document(table, row) or hit.frame == table.frame(row)
        overlap = Box(*hit.box).overlap(Box(x, y, width, height)) if right and hit.box else 0
        outcomes.append((len(crop(example).keypoints()), right, overlap >= 0.7))
        if verbose and overlap < 0.7:
            print(document(table, row), table.time(row), outcomes[-1], hit.document, hit.time, hit.verified, overlap)
    keypoints, first, placed = np.array(outcomes).T
    kinds = {"all": keypoints >= 0, f"with {TEXTURED} keypoints or more": keypoints >= TEXTURED}
    return [[kind, chosen.sum(), first[chosen].sum(), placed[chosen].sum()] for kind, chosen in kinds.items()]


def check_cuts(given: argparse.Namespace, table: FrameTable) -> None:
    rows = []
    for name, labels in json.loads((given.data / "videos" / "cuts.json").read_text()).items():
        with video.opened(given.data / "videos" / name) as film:
            times = [time for time, _ in film.frames()]
        found = np.searchsorted(times, next(content.cuts[1:] for file, content in table.entries() if file.path == name))
        near = np.abs(found[:, None] - labels["cuts"]) <= 1
        rows.append([name, len(labels["cuts"]), near.any(axis=0).sum(), found[~near.any(axis=1)].tolist()])
    print_markdown(["video", "listed cuts", "found within a frame", "other cuts, by frame"], rows)


def main() -> None:
    parser = options(__doc__, ("landmarks", "videos"))
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--mode", default="hybrid")
    parser.add_argument("--engine", default="embedded")
    parser.add_argument("--verbose", action="store_true", help="list the misses")
    given, rows = parser.parse_args(), []
    for name in given.sets:
        service = Service(indexed(given, name, given.engine))
        rows += [[name, *row] for row in try_crops(service, given.count, given.mode, given.verbose)]
        if name == "videos":
            check_cuts(given, service.table())
    print_markdown(["set", "crops", "tried", "source first", "and box IoU ≥ 0.7"], rows)


if __name__ == "__main__":
    main()
