"""The options and exit statuses that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from indexer.errors import BadInput

FAILED, WRONG_CALL, SKIPPED = 1, 2, 3

DEFAULT_FOLDER = Path("resight-data")
Folder = Annotated[Path, Option("--collection", "-c", envvar="RESIGHT_COLLECTION", help="The collection's folder.")]
Engine = Annotated[str | None, Option(help="An Elasticsearch URL, or `embedded`. The collection remembers it.")]
ModeName = Annotated[str, Option("--mode", help="hybrid, bow, cnn, ebow, sift, or a variant such as ebow:polar=0.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
BoxText = Annotated[str | None, Option("--box", metavar="X,Y,W,H", help="The object's box, in pixels.")]
Topics = Annotated[Path, Argument(help="A CSV file with topic, image, x, y, width, height.")]


def writable(path: Path, *inputs: Path | None) -> Path:
    """Refuses a bad place for a result before the work, not after it."""
    if path.is_dir():
        raise BadInput(f"{path} is a folder: name a file")
    if any(given and given.resolve() == path.resolve() for given in inputs):
        raise BadInput(f"{path} is an input, and would be overwritten: name another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
