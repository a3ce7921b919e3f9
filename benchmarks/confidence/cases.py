"""Searches whose right answers are known, for fitting and testing the confidence.

Each topic is asked where its object is present, where it has been taken out and only its look-alikes are left, and in
the other sets. It is also asked where the object is frequent, and in a collection of a few files, since in neither can
much be learnt from a shortlist's look-alikes.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import SETS, judgements, source
from benchmarks.queries import described, document
from indexer.features.networks import SEMANTIC_NETWORK
from indexer.features.vectors import unit
from indexer.parallel import each
from indexer.pipeline.publish import publish
from indexer.store.collection import Collection
from indexer.store.filters import EVERYTHING
from search_api.retrieval.fusion.confidence import Calibration
from search_api.retrieval.fusion.weighing import Fusion
from search_api.retrieval.modes.hybrid import HybridQuery
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

KEPT = 150  # of a search's best frames. The rest are hopeless, and would only slow the fit
MOST_TOPICS = 100  # of a set
SMALL_COLLECTIONS, SMALL_TOPICS = 8, 3  # of each set, and the topics whose frames each holds


class Case(NamedTuple):
    """The best frames of one search, best first."""

    set: str
    setting: str  # present, taken out, elsewhere, frequent or small; the first two also in the haystack
    kind: str  # of the model
    signs: np.ndarray
    labels: np.ndarray  # bool
    verified: np.ndarray
    relevant: int  # frames in the collection that show the object
    half: int = 0  # of the set's objects


@cache
def _boxes(folder: Path) -> dict[tuple[str, str], dict[float, int]]:
    grades: dict[tuple[str, str], dict[float, int]] = defaultdict(dict)
    for row in csv.DictReader((folder / "frames.csv").read_text().splitlines()):
        grades[row["topic"], row["video"]][float(row["time"])] = int(row["grade"])
    return grades


def grades_of(given: argparse.Namespace, name: str, snapshot: Snapshot) -> dict[str, np.ndarray]:
    """By topic: each row's grade."""
    table, root, judged = snapshot.table, source(given, name).resolve(), judgements(given, name)
    names = [document(table, row, root) for row in range(len(table))]
    if not (given.data / name / "frames.csv").exists():
        return {topic: np.array([grades.get(own, 0) for own in names]) for topic, grades in judged.items()}

    def grade(topic: str, row: int) -> int:
        listed = _boxes(given.data / name).get((topic, names[row]), {})
        return next((grade for time, grade in listed.items() if abs(time - table.time(row)) < 0.01), 0)

    return {topic: np.array([grade(topic, row) for row in range(len(table))]) for topic in judged}


def _case(name: str, setting: str, query: HybridQuery, grades: np.ndarray) -> Case:
    snapshot = query.snapshot
    rows = np.unique(snapshot.table.rows(query.candidates(snapshot.settings.shortlist.depths[0], EVERYTHING)))
    if setting == "taken out":
        rows, grades = rows[grades[rows] == 0], 0 * grades
    if setting == "frequent":  # the object fills much of the shortlist, as a station's logo would
        others = np.random.default_rng(len(rows)).permutation(rows[grades[rows] == 0])
        rows = np.union1d(rows[grades[rows] > 0], others[: max(30, (grades > 0).sum())])
    measured = query.measure(pool := Pool(snapshot, rows))
    scores = Fusion.fit(pool, measured, query.global_queries)(measured)
    calibration = Calibration.fit(pool, measured, scores, query.global_queries)
    order = np.argsort(-scores[: pool.listed], kind="stable")
    order = order[grades[rows[order]] >= 0][:KEPT]
    verified = measured.keypoints.verified[order] if measured.keypoints else np.zeros(len(order), bool)
    signs, labels = calibration.fitted_signs[order], grades[rows[order]] > 0
    return Case(name, setting, calibration.kind, signs, labels, verified, int((grades > 0).sum()))


@cache
def _words(text: str) -> np.ndarray:
    return unit(SEMANTIC_NETWORK.embed_text([text])[0])


def _asked(given: argparse.Namespace, name: str, snapshot: Snapshot, topics: list, settings: list[str]) -> list[Case]:
    """Each topic with and without the semantic network, and in words if it is named after its object."""
    grades = grades_of(given, name, snapshot)
    objects = sorted({topic.rsplit("_", 1)[0] for topic in grades})
    halves = {topic: objects.index(topic.rsplit("_", 1)[0]) % 2 for topic in grades}

    def ask(entry: tuple) -> list[Case]:
        topic, features = entry
        queries = [query := HybridQuery.of(snapshot, features), replace(query, global_queries=())]
        if name in given.named:
            subject, _, number = topic.id.partition("_")
            words = subject + (" logo" if number in ("2", "4") else "")
            queries.append(HybridQuery(snapshot).with_words(_words(words.replace("-", " "))))
        found = [_case(name, setting, query, grades[topic.id]) for query in queries for setting in settings]
        return [case._replace(half=halves[topic.id]) for case in found]

    return [case for found in each(ask, topics) for case in found]


def _small(snapshot: Snapshot, numbers: np.ndarray, folder: Path) -> Snapshot:
    """A collection of some of the snapshot's files, which borrows their features."""
    collection = Collection.create(folder)
    for name in ("features", "thumbnails"):
        (folder / name).symlink_to(snapshot.collection.folder / name)
    catalog = collection.catalog()
    catalog.sources_at([Path(own.root) for own in snapshot.table.sources.values()])
    catalog.record([snapshot.table.entry(number)[0] for number in set(numbers.tolist())])
    publish(collection)
    return Service(folder).snapshot()


def _in_small_collections(given: argparse.Namespace, name: str, snapshot: Snapshot, topics: list) -> Iterator[Case]:
    random, grades, table = np.random.default_rng(0), grades_of(given, name, snapshot), snapshot.table
    is_video = len(table.firsts) < len(table)
    for _ in range(SMALL_COLLECTIONS):
        asked = [topics[number] for number in random.permutation(len(topics))[: 2 * SMALL_TOPICS]]
        files = [random.integers(0, len(table.firsts), 0 if is_video else random.integers(1, 30))]
        for topic, _ in asked[: random.integers(1, SMALL_TOPICS + 1)]:
            files.append(random.permutation(np.unique(table.owners[grades[topic.id] > 0]))[: random.integers(1, 4)])
        with tempfile.TemporaryDirectory() as folder:
            yield from _asked(given, name, _small(snapshot, np.concatenate(files), Path(folder)), asked, ["small"])


def _categories(haystack: Snapshot) -> Iterator[Case]:
    """Words for the haystack's folders of one kind of thing, such as those of Caltech 101, asked among those alone."""
    table, folders = haystack.table, defaultdict(list)
    for row in range(len(table)):
        folders[Path(table.file(row).path).parent].append(row)
    named = {folder: rows for folder, rows in folders.items() if 10 <= len(rows) <= 100 and folder.name.islower()}
    for number, (folder, rows) in enumerate(sorted(named.items())):
        grades = np.full(len(table), -1)
        grades[np.concatenate(list(named.values()))], grades[rows] = 0, 1
        query = HybridQuery(haystack).with_words(_words("a " * (number % 3 == 0) + folder.name.replace("_", " ")))
        for setting in ("present", "taken out"):
            yield _case("categories", setting, query, grades)._replace(half=number % 2)


def cases(given: argparse.Namespace, snapshots: dict[str, Snapshot], haystack: Snapshot | None) -> Iterator[Case]:
    """Of all sets. The haystack holds the sets of photographs among distractors."""
    for name, snapshot in snapshots.items():
        topics = described(given.data / name)
        topics = topics[:: -(-len(topics) // MOST_TOPICS)]
        yield from _asked(given, name, snapshot, topics, ["present", "taken out"])
        yield from _asked(given, name, snapshot, topics[::2], ["frequent"])
        yield from _in_small_collections(given, name, snapshot, topics)
        others = [other for other in snapshots.values() if other is not snapshot]
        for number, other in enumerate(others):
            yield from _asked(given, name, other, topics[number :: len(others)], ["elsewhere"])
        if haystack and name in SETS:
            found = _asked(given, name, haystack, topics[::3], ["present", "taken out"])
            yield from (case._replace(setting=f"{case.setting} in the haystack") for case in found)
    if haystack:
        yield from _categories(haystack)
