"""The options and exit statuses that several commands share."""

import os
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

from typer import Argument, BadParameter, Option

from indexer.errors import BadInput

FAILED, WRONG_CALL, SKIPPED = 1, 2, 3

DEFAULT_FOLDER = Path("resight-data")
Folder = Annotated[Path, Option("--collection", "-c", envvar="RESIGHT_COLLECTION", help="The collection's folder.")]
Engine = Annotated[str | None, Option(help="An Elasticsearch URL, or `embedded`. The collection remembers it.")]
ModeName = Annotated[str, Option("--mode", help="hybrid, bow, cnn, ebow, sift, or a variant such as ebow:polar=0.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
BoxText = Annotated[str | None, Option("--box", metavar="X,Y,W,H", help="The object's box, in pixels.")]
Topics = Annotated[Path, Argument(help="A CSV file with topic, image, x, y, width, height.")]

# What `search` and `find` both take.
IMAGES_HELP = "Examples of the object: image files, or ids of frames."
Boxes = Annotated[list[str] | None, Option(metavar="X,Y,W,H", help="The object's box; one for each image.")]
Masks = Annotated[list[Path] | None, Option(help="An image that is non-zero on the object; one for each image.")]
Sources = Annotated[list[str] | None, Option(help="Only this source; may be repeated.")]
PathPrefix = Annotated[str, Option(help="Only paths that start so, below their source.")]
Kind = Annotated[str, Option(metavar="photo|video", help="Only this kind of file.")]
Since = Annotated[str, Option(metavar="DATE", help="Only files from this day or moment on.")]
Until = Annotated[str, Option(metavar="DATE", help="Only files up to this day or moment.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="FIELD=VALUE", help="Only files with this metadata; may be repeated. A range is FIELD=FROM..TO."),
]
AddedSince = Annotated[str, Option(metavar="DATE", help="Only files that were added from this day or moment on (UTC).")]
AddedUntil = Annotated[str, Option(metavar="DATE", help="Only files that were added up to this day or moment (UTC).")]
LIKELY = 0.5  # the confidence from which an object is more likely there than not
EMPTY = "the collection is empty: fill it with `resight index`"


def _chance(value: float) -> float:
    if not 0 <= value <= 1:
        raise BadParameter(f"a confidence is from 0 to 1, not {value:g}")
    return value


MinConfidence = Annotated[
    float, Option(metavar="P", callback=_chance, help="Only what is at least this sure, from 0 to 1.")
]


def writable(path: Path, *inputs: Path | None) -> Path:
    """Refuses a bad place for a result before the work, not after it."""
    if path.is_dir():
        raise BadInput(f"{path} is a folder: name a file")
    if any(given and given.resolve() == path.resolve() for given in inputs):
        raise BadInput(f"{path} is an input, and would be overwritten: name another file")
    if not path.exists():
        writable_folder(path.parent)
    elif not os.access(path, os.W_OK):
        raise BadInput(f"{path} may not be overwritten: name another file")
    return path


def writable_folder(folder: Path) -> None:
    """Makes the folder, and refuses it if no file can be made in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise BadInput(f"nothing can be written in {folder}: {cause}") from error
