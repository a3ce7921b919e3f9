"""Which judgements a new one replaces, without any collection."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from search_api.workbench.topic import About, Described, StoredTopic
from tests.workbench.sightings import sighting, stretches


def new_topic():
    return StoredTopic("", Described.of("ann", About(name="t")))


@pytest.mark.parametrize(
    ("kept", "hit", "same"),
    [
        ((1, 0, 6), (4, 0, 6), True),  # another frame ranks best
        ((1, 0, 6), (4, 3, 5), True),  # another mode bounds it more tightly
        ((17, 16, 19), (30, 0, 40), True),  # or gives the whole shot
        ((17, 0, 40), (37, 36, 39), False),  # far from what was looked at
        ((17, 16, 19), (19, 19, 22), False),  # the next appearance
    ],
)
def test_what_is_one_appearance(kept, hit, same):
    assert sighting(*kept).is_appearance_of(sighting(*hit)) is same
    assert not sighting(*kept).is_appearance_of(sighting(*hit, content="b"))


@given(st.lists(st.tuples(st.sampled_from(["ann", "bob"]), stretches(), st.none() | st.booleans())))
def test_a_hit_shows_its_last_judgement_and_nobody_else_s_is_lost(judgements):
    topic = new_topic()

    def votes_of_others(user):
        return {(frame, *vote) for frame, kept in topic.kept.items() for vote in kept.votes.items() if vote[0] != user}

    for user, hit, relevant in judgements:
        others = votes_of_others(user)
        topic.apply(topic.judgement(user, [hit], relevant))
        assert topic.marked([hit])[0].votes.get(user) is relevant
        assert votes_of_others(user) == others


def test_people_who_see_different_frames_vote_on_one_appearance():
    topic = new_topic()
    for user, time, relevant in (("ann", 1, True), ("bob", 2, False), ("cy", 3, True)):
        topic.apply(topic.judgement(user, [sighting(time, 0, 6)], relevant))
    topic.apply(topic.saving("bob", [sighting(4, 0, 6)], True))
    [kept] = topic.kept.values()
    assert (kept.votes, kept.verdict(), kept.saved) == ({"ann": True, "bob": False, "cy": True}, True, True)
