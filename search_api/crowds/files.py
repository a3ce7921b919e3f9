"""A campaign on disk: finding the images that it names, and writing its masks."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from indexer.errors import NotFound
from indexer.ids import FRAME_ID, ID_LENGTH
from indexer.store.files import write_atomic, write_json
from search_api.crowds.crowd import Crowd, Images, as_coco
from search_api.crowds.traces import Subject
from search_api.segmentation.runs import Runs
from search_api.service.core import Service
from search_api.values.originals import from_file
from search_api.values.regions import mask_png

T = TypeVar("T")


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


def write_masks(crowd: Crowd, method: str, threshold: float, folder: Path, maps: bool) -> dict[Subject, Path | None]:
    """Writes `coco.json`, and a PNG for each object, numbered as its annotation. Gives the PNGs, None for no mask."""
    masks: dict[Subject, Runs | None] = dict.fromkeys(crowd.subjects)
    paths: dict[Subject, Path | None] = dict.fromkeys(crowd.subjects)
    results = filter(None, (crowd.fuse(subject, method, threshold) for subject in crowd.subjects))
    for number, fused in enumerate(results, 1):
        words = re.findall(r"\w+", f"{number} {Path(fused.subject.image).stem} {fused.subject.object}")
        path = folder / f"{'-'.join(words)[:56]}.png"  # short enough for any file system, at four bytes a letter
        write_atomic(path, mask_png(fused.mask.mask()))
        if maps and (png := fused.map_png()):
            write_atomic(path.with_suffix(".map.png"), png)
        masks[fused.subject], paths[fused.subject] = fused.mask, path
    write_json(folder / "coco.json", as_coco(masks))
    return paths
