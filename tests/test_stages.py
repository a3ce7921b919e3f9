"""Shortlists are merged by rank, and `hybrid` matches keypoints in stages without losing a verified frame."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from search_api.retrieval.scoring.evidence import Evidence
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.staged_matching import StagedMatching
from search_api.retrieval.settings import DEFAULTS
from search_api.retrieval.shortlist.merging import chained, interleaved, merged

FRAMES, LISTED = 5000, 2000


@given(st.lists(st.lists(st.integers(0, 12), unique=True), min_size=1, max_size=4))
def test_rankings_are_merged(rankings):
    arrays = [np.array(own, np.int64) for own in rankings]
    best = {frame: min(own.index(frame) for own in rankings if frame in own) for own in rankings for frame in own}
    frames, ranks = merged(arrays)
    assert list(zip(frames.tolist(), ranks.tolist(), strict=True)) == sorted(best.items())
    assert interleaved(arrays).tolist() == sorted(best, key=lambda frame: (best[frame], frame))
    assert chained(arrays).tolist() == list(best)


class Oracle:
    """Verifies the frames in which the object is, and notes which it was asked about."""

    def __init__(self, present):
        self.present, self.asked = present, []

    def score(self, pool, rescored):
        self.asked += pool.rows.tolist()
        return Evidence.of(np.where(self.present[pool.rows], 50.0, 0.5), self.present[pool.rows])


@given(st.integers(0, LISTED), st.integers(0, 2**32 - 1))
def test_stages_go_on_while_they_verify_and_match_no_frame_twice(count, seed):
    """The tokens rank the frames at random. The fused score puts the object's first, among a few that are not its."""
    random = np.random.default_rng(seed)
    snapshot = SimpleNamespace(table=range(FRAMES), settings=DEFAULTS, background=random.permutation(FRAMES)[:128])
    pool = Pool(snapshot, np.arange(LISTED), standings=random.permutation(LISTED) / 1000)
    oracle = Oracle(np.arange(FRAMES) < count)
    matching = StagedMatching(oracle, pool, [random.random(len(pool))])
    lacking = count - matching.evidence.verified.sum()

    assert matching.go_on(-pool.rows + 40 * random.random(len(pool))) == bool(lacking)
    assert (matching.evidence.verified == oracle.present[pool.rows]).all()
    assert len(set(oracle.asked)) == len(oracle.asked) <= 600 + 4 * count
    assert (matching.evidence.scores[~matching.evidence.verified] == 0.5).all()


def test_a_search_in_stages_verifies_the_same_frames(search, embedded_collection, media, tune):
    asked = media / "photos/motorcycle_left.png", "-c", embedded_collection, "--verified"
    whole = search(*asked)
    tune(all_matched=0, first_share=0.0001, network_favoured=0, random_matched=1, later_batch=2)
    assert [(hit["path"], hit["box"]) for hit in search(*asked)] == [(hit["path"], hit["box"]) for hit in whole]
    assert len(whole) == 2
