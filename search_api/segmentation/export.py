"""Masks as a COCO annotation file."""

from collections.abc import Iterable
from typing import Any

from search_api.segmentation.runs import Runs


def coco(objects: Iterable[tuple[str, str, Runs]]) -> dict[str, Any]:
    """From each object's image name, label and mask. A label is a category; without one it is `object`."""
    images: dict[str, dict] = {}
    categories: dict[str, int] = {}
    annotations = []
    for number, (image, label, mask) in enumerate(objects, 1):
        images.setdefault(
            image, {"id": len(images) + 1, "file_name": image, "width": mask.width, "height": mask.height}
        )
        annotations.append(
            {
                "id": number,
                "image_id": images[image]["id"],
                "category_id": categories.setdefault(label or "object", len(categories) + 1),
                "segmentation": mask.rle(),
                "area": mask.area(),
                "bbox": list(mask.box() or (0, 0, 0, 0)),
                "iscrowd": 0,
            }
        )
    return {
        "info": {"description": "Masks from Resight"},
        "images": list(images.values()),
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "annotations": annotations,
    }
