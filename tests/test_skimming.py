"""Passing over B-frames changes no cut, and a keyframe takes over global vectors only while nothing is new."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.features.parts import Parts
from indexer.media import files, video
from indexer.media.skimming import LONGEST_PASS
from indexer.pipeline.carrying import LONGEST_CARRY, Link
from tests.helpers import film, pan

SCENES = "chelsea", "page", None, "astronaut", "coffee"  # None is black, which takes hardly any bytes


def with_a_fixed_pattern(stream):
    """As cameras and broadcasters encode: the kind of a frame does not depend on where the cuts are."""
    stream.options = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=30", "preset": "veryfast"}


def read(path, fps, skimmed_pixels):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(video, "SKIMMED_PIXELS", skimmed_pixels)
        *keyframes, content = files.decode(path, *files.identify(path), fps, 1)
        with video.opened(path) as opened:
            return keyframes, content, sum(1 for _ in opened.frames(opened.can_skim))


@settings(max_examples=8)
@given(st.lists(st.integers(1, 30), min_size=len(SCENES), max_size=len(SCENES)))
def test_skimming_finds_the_very_same_cuts(tmp_path_factory, lengths):
    lengths[-1] += 30
    shots = [
        pan(name, count) if name else [np.zeros((240, 320, 3), np.uint8)] * count
        for name, count in zip(SCENES, lengths, strict=True)
    ]
    frames = [frame for shot in shots for frame in shot]
    path = film(tmp_path_factory.mktemp("skim") / "a.mp4", frames, 25, prepare=with_a_fixed_pattern)
    (keyframes, skimmed, decoded), (_, whole, _) = read(path, 2, 0), read(path, 2, 10**9)
    assert decoded < 0.85 * len(frames)
    assert (skimmed.cuts, skimmed.end, skimmed.damage, skimmed.seek_table) == (whole.cuts, whole.end, "", "")
    assert all(np.abs(np.array(whole.times) - time).min() <= LONGEST_PASS for time in skimmed.times)
    for keyframe in keyframes:
        assert (video.read_frame(path, keyframe.time, content=skimmed).pixels == keyframe.picture.pixels).all()


def parts(*kinds):
    return Parts(np.eye(8, dtype=np.float32)[list(kinds)], np.zeros((1, 1), np.uint8))


def test_vectors_are_carried_until_something_comes_or_goes_or_they_are_old():
    shot = [(0, (0, 1)), (1, (1, 0)), (2, (0, 1, 2)), (3, (0, 1)), (4, (0, 1)), (3.1 + LONGEST_CARRY, (0, 1))]
    link, seen_at = None, []
    for time, kinds in shot:
        link = Link(time, link)
        seen_at.append(link.vectors(parts(*kinds), lambda time=time: time).result())
    assert seen_at == [0, 0, 2, 3, 3, 3.1 + LONGEST_CARRY]


def test_a_keyframe_that_failed_keeps_none_waiting():
    failed = Link(0)
    failed.close()
    assert Link(1, failed).vectors(parts(0), lambda: "its own").result() == "its own"
