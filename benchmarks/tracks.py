"""When and where objects appear in real footage, told nothing about which clips, and what finding them costs.

python -m benchmarks.tracks DATA [--quick] [--engine URL]

DATA/tracks has `gallery/`, `topics.csv` and `frames.csv`. `--quick` takes every fifth topic. The candidate
footage is the clips that show a topic's object. Last, two objects are sought that no clip shows.
"""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import skimage.data

from benchmarks.common import indexed, options, print_markdown
from benchmarks.tracks_score import read_truth, score
from indexer.media.picture import jpeg
from indexer.progress import Progress
from search_api.appearances.appearance import Appearance, Sought
from search_api.appearances.finder import find
from search_api.evaluation.topics import read_topics
from search_api.retrieval.examples import Example
from search_api.service.core import Service
from search_api.values.originals import from_bytes
from search_api.values.regions import Box


class Stopwatch(Progress):
    """Runs from the start of the last stage, which leaves out the learning of the topics."""

    def stage(self, name: str, total: float) -> None:
        self.started = time.perf_counter(), time.process_time()


class Timed(NamedTuple):
    appearances: list[Appearance]
    learning: float  # seconds before any file is read
    wall: float  # seconds after that
    processor: float  # core-seconds after that


def timed_find(service: Service, sought: Sequence[Sought]) -> Timed:
    started, watch = time.perf_counter(), Stopwatch()
    appearances = list(find(service, sought, progress=watch))
    wall, processor = watch.started
    return Timed(appearances, wall - started, time.perf_counter() - wall, time.process_time() - processor)


def topics_in(folder: Path) -> list[Sought]:
    return [Sought(topic.id, topic.examples()) for topic in read_topics(folder / "topics.csv")]


def print_scores(folder: Path, sought: Sequence[Sought], appearances: Sequence[Appearance]) -> None:
    truth, rows = read_truth(folder / "frames.csv"), []
    for topic in sought:
        own = [found for found in appearances if found.topic == topic.name]
        rows.append((topic.name, *score(own, truth[topic.name], folder / "gallery")))
    scores = np.array([row[1:] for row in rows])
    for name, part in {"odd topics": scores[::2], "even topics": scores[1::2], "all": scores}.items():
        rows.append((f"**{name}**", part[:, 0].mean(), part[:, 1].mean(), np.median(part[:, 2])))
    cells = [[name, f"{when:.3f}", f"{where:.3f}", f"{error:.1%}"] for name, when, where, error in rows]
    print_markdown(["topic", "F1 of when", "F1 of where", "error of seconds"], cells)


def print_cost(what: str, run: Timed, seconds: float) -> None:
    print(
        f"{what}: {seconds:.0f} s of it, at {seconds / run.wall:.1f} times playing speed and "
        f"{run.processor / seconds:.3f} core-seconds a second, after {run.learning:.1f} s of learning the topics"
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--engine", default="embedded")
    given = parser.parse_args()
    folder, service = given.data / "tracks", Service(indexed(given, "tracks", given.engine))
    service.warm()
    sought, truth = topics_in(folder)[:: 5 if given.quick else 1], read_truth(folder / "frames.csv")
    lengths = {file.path: content.end for file, content in service.table().entries()}
    showing = {topic.name: {video for video, _ in truth[topic.name]} for topic in sought}

    run = timed_find(service, sought)
    (given.work / "tracks.json").write_text(json.dumps([found.as_json() for found in run.appearances]))
    print_scores(folder, sought, run.appearances)
    strays = [found for found in run.appearances if found.path not in showing[found.topic]]
    print(f"{len(strays)} of {len(run.appearances)} appearances are in a clip that never shows the object")
    print_cost("Candidate footage", run, sum(lengths[video] for video in set().union(*showing.values())))

    astronaut = Sought("astronaut", [Example(from_bytes(jpeg(skimage.data.astronaut())), Box(160, 50, 130, 150))])
    coffee = Sought("coffee", [Example(from_bytes(jpeg(skimage.data.coffee())), Box(170, 15, 245, 300))])
    for absent in (astronaut, coffee):
        run = timed_find(service, [absent])
        print_cost(f"Footage without `{absent.name}` ({len(run.appearances)} found)", run, sum(lengths.values()))


if __name__ == "__main__":
    main()
