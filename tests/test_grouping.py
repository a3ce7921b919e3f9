"""From scored keyframes to appearances, with made-up evidence."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.media.content import Content
from indexer.store.collection import Collection
from indexer.store.records import File
from indexer.store.table import FrameTable
from search_api.retrieval.fusion.leaders import Leaders
from search_api.retrieval.mode import PlainQuery
from search_api.retrieval.modes.hybrid import Hybrid
from search_api.retrieval.question import Question
from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.measurements import Measurements
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.search import Search
from search_api.retrieval.settings import DEFAULTS

SECONDS, CUT = 3000, 2000


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """One video with a keyframe a second: a long shot, and then 100 short ones."""
    collection = Collection.create(tmp_path_factory.mktemp("grouping"))
    catalog = collection.catalog()
    (source,) = catalog.sources_at([collection.library])
    times = [float(second) for second in range(SECONDS)]
    content = Content("0" * 24, 4, 3, None, 1.0, times, [0.0, *times[CUT::10]], float(SECONDS))
    catalog.record([File(source.id, "yard.mp4", 1, 2, content)])
    return SimpleNamespace(table=FrameTable.of(catalog), settings=DEFAULTS.but(depths=(20,)), background=np.arange(5))


class Known(PlainQuery):
    """Knows where the object is, but its shortlist has only the `listed` rows."""

    def __init__(self, table, present, listed):
        self.keys, self.present = table.keys[listed], present

    def candidates(self, depth, where):
        return self.keys

    def score(self, pool):
        odds = np.where(self.present[pool.rows], 3.0, -6.0)
        return Evidence.of(odds)._replace(log_odds=odds)


def spans(snapshot, present, listed):
    hits = Search(snapshot, Hybrid(), [Known(snapshot.table, present, listed)], Question([], 99, text="it")).page()
    return sorted(hit.span for hit in hits if hit.confidence > 0.5)


@given(st.lists(st.integers(0, CUT // 20 - 1), min_size=2, max_size=8, unique=True), st.randoms(use_true_random=False))
def test_frames_that_missed_the_shortlist_neither_split_nor_shorten_an_appearance(snapshot, edges, random):
    edges = sorted(20 * edge + random.randrange(5) for edge in edges)
    expected, present = list(zip(edges[::2], edges[1::2], strict=False)), np.zeros(SECONDS, bool)
    for start, end in expected:
        present[start:end] = True
    listed = {random.randrange(start, end) for start, end in expected for _ in range(random.randint(1, 3))}
    assert spans(snapshot, present, sorted(listed)) == expected


def test_an_appearance_is_bounded_in_a_short_shot_and_ends_at_a_cut(snapshot):
    present = np.isin(np.arange(SECONDS), [2003, 2004, 2006, 2018, 2019, 2020])
    assert spans(snapshot, present, [2004, 2019, 2020]) == [(2003, 2007), (2018, 2020), (2020, 2021)]


def test_expansion_draws_on_different_shots(snapshot):
    pool = Pool(snapshot, np.arange(SECONDS))
    leaders = Leaders.of(pool, Measurements(), np.linspace(9, 0, SECONDS))
    assert leaders.places.tolist() == [0, *range(CUT, SECONDS, 10)][: DEFAULTS.expansion.leaders]
    assert Leaders.of(Pool(snapshot, np.arange(CUT)), Measurements(), np.linspace(9, 0, CUT)) is None
