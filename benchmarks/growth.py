"""Does a collection that grew from 20 images search as well as one that was indexed at once?

    python -m benchmarks.growth DATA [--sets landmarks]

The steps are the worst case: the last one is as large as it can be without a new vocabulary being fitted.
"""

import math
import os
import random
import shutil
import tempfile
from pathlib import Path

from benchmarks.common import indexed, judgements, mean_ap, options, print_markdown, source
from indexer.pipeline.publish import OUTGROWN
from indexer.pipeline.run import Options
from indexer.pipeline.update import update
from indexer.store.collection import Collection
from search_api.evaluation.runs import run_topics
from search_api.evaluation.topics import read_topics
from search_api.retrieval.modes import parse_mode
from search_api.service.core import Service

MODES = ("hybrid", "bow")


def main() -> None:
    given, rows = options(__doc__, ("landmarks",)).parse_args(), []
    for name in given.sets:
        whole, paths = indexed(given, name), sorted(source(given, name).iterdir())
        random.Random(0).shuffle(paths)
        with tempfile.TemporaryDirectory(dir=given.work) as scratch:
            grown, media = Collection.create(Path(scratch, "collection")), Path(scratch, "media")
            for part in ("features", "thumbnails"):  # spares the extraction, which does not depend on the order
                shutil.copytree(whole / part, grown.folder / part, copy_function=os.link)
            media.mkdir()
            steps = [20, 60, len(paths) // 5, math.ceil(len(paths) / (1 + OUTGROWN)) + 1, len(paths)]
            for start, end in zip([0, *steps], steps, strict=False):
                for path in paths[start:end]:
                    (media / path.name).symlink_to(path.resolve())
                update(grown.folder, [media], Options())
            topics, grades = read_topics(given.data / name / "topics.csv"), judgements(given, name)
            for mode in MODES:
                runs = (run_topics(Service(folder), mode, parse_mode(mode), topics) for folder in (whole, grown.folder))
                rows.append(
                    [name, f"`{mode}`", *(mean_ap(run, grades) for run in runs), grown.published().fitted_frames]
                )
    print_markdown(["set", "mode", "at once", "grown", "frames that the vocabulary saw"], rows)


if __name__ == "__main__":
    main()
