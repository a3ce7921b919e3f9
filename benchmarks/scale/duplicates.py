"""What searching and paging cost when the object is in 20,000 frames, and whether all of them are still found.

    python -m benchmarks.scale.duplicates DATA HAYSTACK [--frames 20000]

HAYSTACK is a collection on the embedded engine, of which a copy gets those frames as programmes with short shots. Each
has the unaltered features of one of 40 frames from a still shot of a film, and the example is a further frame. So they
match as near-duplicates do, though they repeat. The times leave out describing the example. Each is given with the
shortcut for decisive matches, and without.
"""

import argparse
import math
import os
import shutil
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np

from benchmarks.common import options, print_markdown
from indexer.engines.base import Document
from indexer.features.networks import PATCH_NETWORK, SEMANTIC_NETWORK
from indexer.features.parts import Parts
from indexer.features.sift import detect
from indexer.features.vectors import Vectors, pool_regions, unit
from indexer.ids import content_id
from indexer.media.content import READER, Content
from indexer.media.picture import jpeg
from indexer.parallel import each
from indexer.store.frames import Features
from indexer.store.records import File
from indexer.store.table import FrameTable
from search_api.retrieval.examples import Example
from search_api.retrieval.modes.hybrid import Hybrid
from search_api.retrieval.question import Question
from search_api.retrieval.search import Search
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service
from search_api.values.originals import from_bytes

CLIP, FIRST, VIEWS = "moviepy_big_buck_bunny_0_30.webm", 400, 40  # a still shot, which is full of grass and leaves
PROGRAMME, SHOT = 1000, 4  # keyframes


def features(pixels: np.ndarray) -> Features:
    """Those that indexing gives a frame."""
    (patched,), (semantic,) = PATCH_NETWORK.embed([pixels]), SEMANTIC_NETWORK.embed([pixels])
    vectors, parts = Vectors(patched.whole, pool_regions(patched.patches)), Parts.of(patched.patches)
    return Features(detect(pixels), vectors, parts, {SEMANTIC_NETWORK.name: unit(semantic.whole[None])})


def with_duplicates(snapshot: Snapshot, views: list[np.ndarray], count: int) -> Snapshot:
    """The snapshot with `count` more frames. They are the only video in it, and have no files."""
    catalog, (height, width, _) = snapshot.collection.catalog(), views[0].shape
    (source,) = catalog.sources_at([snapshot.collection.library])
    times = [float(second) for second in range(PROGRAMME)]
    filmed = {"fps": 1.0, "times": times, "cuts": times[::SHOT], "end": float(PROGRAMME), "reader": READER}
    names = [f"{number}.mp4" for number in range(count // PROGRAMME)]
    contents = {name: Content(content_id(name.encode()), width, height, None, **filmed) for name in names}
    catalog.record([File(source.id, name, 1, 0, content) for name, content in contents.items()])
    table, encoded = FrameTable.of(catalog), each(lambda view: snapshot.generation.fields(features(view)), views)
    rows = np.flatnonzero(~np.isin(table.keys, snapshot.table.keys)).tolist()
    snapshot.index.put(Document(int(table.keys[row]), table.facts(row), encoded[row % len(views)]) for row in rows)
    return replace(snapshot, table=table)


def timed_search(given: argparse.Namespace, snapshot: Snapshot, example: Example, offset: int | None) -> list[str]:
    """The time and the result of the page at an `offset`, or of scoring every likely frame as `resight find` does."""
    queries = Hybrid().queries(snapshot, [example])
    search, started = Search(snapshot, Hybrid(), queries, Question([example], offset=offset or 0)), given.clock()
    if offset is None:
        *_, (scored, _) = search.rounds()
        right = scored.rows[scored.evidence.verified]
    else:
        right = np.array([hit.row for hit in search.page() if hit.verified], int)
    seconds = given.clock() - started
    return [f"{1000 * seconds:,.0f} ms", f"{np.count_nonzero(~np.isnan(snapshot.table.shots[right, 0])):,}"]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("haystack", type=Path, metavar="HAYSTACK")
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--processor-time", dest="clock", action="store_const", const=time.process_time)
    parser.set_defaults(clock=time.perf_counter)
    given = parser.parse_args()
    with av.open(str(given.data / "videos" / CLIP)) as film:
        decoded = islice(film.decode(video=0), FIRST, FIRST + VIEWS + 1)
        views = [frame.to_ndarray(format="rgb24") for frame in decoded]
    example, hits = Example(from_bytes(jpeg(views.pop(VIEWS // 2)))), given.frames // SHOT
    with tempfile.TemporaryDirectory(dir=given.work) as temporary:
        unread = shutil.ignore_patterns("features", "thumbnails")
        copy = shutil.copytree(given.haystack, Path(temporary, "copy"), copy_function=os.link, ignore=unread)
        (copy / "thumbnails").symlink_to(given.haystack.resolve() / "thumbnails")
        plain = Service(copy).snapshot()
        timed_search(given, plain, example, 0)
        rows = [["the first page, before they are added", *timed_search(given, plain, example, 0), "", ""]]
        crowded = with_duplicates(plain, views, given.frames)
        thorough = replace(crowded, settings=crowded.settings.but(decisive=math.inf))
        measure = partial(timed_search, given, example=example)
        measure(crowded, offset=None)  # which brings the index into memory
        asked = {"the first page": 0, "from hit 1,000": 1000, "the last page of them": hits - 20, "every frame": None}
        for label, offset in asked.items():
            rows.append([label, *measure(crowded, offset=offset), *measure(thorough, offset=offset)])
    print_markdown(["asking for", "time", "verified", "time without the shortcut", "verified"], rows)


if __name__ == "__main__":
    main()
