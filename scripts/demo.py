"""`make demo`: index some photographs, search them, and show the hits.

With FOLDER in the environment it indexes that folder, and searches for the middle of one of its frames. Otherwise it
takes photographs that scikit-image ships, and finds a motorcycle's engine from a photograph that is not among them.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from indexer.ids import content_id
from indexer.store.collection import Collection

OUTPUT = Path("demo-output")
SAMPLES = Path(str(files("skimage") / "data"))
NAMES = "astronaut brick camera chelsea coffee coins grass gravel hubble_deep_field motorcycle_left rocket text"


def resight(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ resight {shlex.join(words)}", flush=True)
    if (status := subprocess.run([sys.executable, "-m", "cli", *words]).returncode) not in (0, 3):
        sys.exit(status)


def sample() -> Path:
    (folder := OUTPUT / "photographs").mkdir(parents=True, exist_ok=True)
    for name in NAMES.split():
        shutil.copy2(next(SAMPLES.glob(f"{name}.*")), folder)
    return folder


def middle_of_a_frame(collection: Path) -> tuple[str, str]:
    contents = [content for _, content in Collection(collection).catalog().indexed()]
    if not contents:
        sys.exit("There is no photograph or video in FOLDER.")
    content = max(contents, key=lambda each: (each.width * each.height, each.id))
    width, height = content.width, content.height
    return content.frames[len(content.frames) // 2], f"{width / 4:g},{height / 4:g},{width / 2:g},{height / 2:g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="embedded")
    engine, own = parser.parse_args().engine, os.environ.get("FOLDER")
    folder = Path(own).expanduser() if own else sample()
    collection = OUTPUT / (f"collection-{content_id(os.fsencode(folder.resolve()))[:6]}" if own else "collection")
    resight("index", folder, "-c", collection, "--engine", engine)
    image, box = middle_of_a_frame(collection) if own else (str(SAMPLES / "motorcycle_right.png"), "220,170,260,210")
    resight("search", image, "--box", box, "-c", collection, "--top", 5, "--sheet", OUTPUT / "hits.png")
    if engine != "embedded":  # the demo's server is about to stop
        resight("rebuild", "-c", collection, "--engine", "embedded")
    print(f"\nThe hits are drawn in {OUTPUT / 'hits.png'}. For the web page: .venv/bin/resight serve -c {collection}")


if __name__ == "__main__":
    main()
