"""A campaign on disk: finding the images that it names, and writing its masks."""

import re
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from indexer.errors import NotFound
from indexer.ids import FRAME_ID, ID_LENGTH
from indexer.store.files import write_atomic, write_json
from search_api.crowds.crowd import Crowd, Fused, Images, Skipped
from search_api.crowds.traces import Subject
from search_api.service.core import Service
from search_api.values.originals import from_file
from search_api.values.regions import mask_png

T = TypeVar("T")

MAX_OBJECT = 50  # characters of an object's label in a file name
MAX_STEM = 240  # bytes, which leaves room for `.map.png` in the 255 that file systems allow


def images_in(folder: Path, collection: Path) -> Images:
    """A name is a file below `folder`, or else an id in the collection, which is opened only then."""
    service = cache(lambda: Service(collection))

    def find(name: str, by_path: Callable[[Path], T], by_id: Callable[[Service, str], T]) -> T:
        if (folder / name).is_file():
            return by_path(folder / name)
        if FRAME_ID.fullmatch(name) or re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", name):
            return by_id(service(), name)
        raise NotFound(f"there is no file {folder / name}")

    return Images(
        lambda name: find(name, from_file, lambda own, id: own.media.original(id)),
        lambda name: find(name, Path.read_bytes, lambda own, id: own.uploads.read(id)),
    )


def write_masks(crowd: Crowd, method: str, threshold: float, folder: Path, maps: bool) -> dict[Subject, Path | Skipped]:
    """Writes `coco.json`, and a PNG for each object, numbered as its annotation. Gives each PNG, or why not."""
    results: dict[Subject, Fused | Skipped] = {}
    written: dict[Subject, Path | Skipped] = {}
    numbers = count(1)
    for subject in crowd.subjects:
        result, named = crowd.fuse(subject, method, threshold), crowd.named(subject)
        if isinstance(result, Skipped):
            results[subject] = written[named] = result
            continue
        stem = _mask_stem(next(numbers), named)
        write_atomic(folder / f"{stem}.png", mask_png(result.mask.mask()))
        if maps and (png := result.map_png()):
            write_atomic(folder / f"{stem}.map.png", png)
        results[subject], written[named] = Fused(result.mask), folder / f"{stem}.png"
    write_json(folder / "coco.json", crowd.as_coco(results))
    return written


def _mask_stem(number: int, subject: Subject) -> str:
    """N-IMAGE-OBJECT. The image's name is changed only where a file system would refuse it."""
    image = re.sub(r'[\x00-\x1f<>:"|?*]', "_", PureWindowsPath(subject.image).stem)
    words = "-".join(re.findall(r"\w+", subject.object))[:MAX_OBJECT]
    stem = "-".join(filter(None, (str(number), image, words)))
    return stem.encode()[:MAX_STEM].decode(errors="ignore")
