from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.errors import NotMedia
from indexer.media import files, hdr
from indexer.media.video import read_frame
from tests.helpers import difference, film, pan, pasted, photo

STILL = photo("coffee", (320, 240))


def decode(path, fps=1.0):
    *keyframes, content = files.decode(path, *files.identify(path), fps, 1)
    return keyframes, content


@settings(max_examples=8)
@given(st.lists(st.integers(3, 25), min_size=1, max_size=4), st.sampled_from([0.2, 1, 4]))
def test_every_shot_is_found_and_sampled(tmp_path_factory, lengths, fps):
    frames = [
        frame
        for name, length in zip(("chelsea", "coffee", "astronaut", "rocket"), lengths, strict=False)
        for frame in pan(name, length)
    ]
    content = decode(film(tmp_path_factory.mktemp("shots") / "film.mp4", frames, rate=20), fps)[1]
    starts = np.cumsum([0, *lengths])
    assert content.cuts == pytest.approx(starts[:-1] / 20) and content.end == pytest.approx(starts[-1] / 20)
    due = [frame / 20 for start, end in pairwise(starts) for frame in range(start, end, round(20 / fps))]
    assert content.times == pytest.approx(due)


def test_a_cut_between_black_bars_is_found_and_a_flash_is_no_cut(tmp_path):
    first, second = (pasted(np.zeros_like(STILL), photo(name, (110, 240)), 105, 0) for name in ("chelsea", "coffee"))
    assert decode(film(tmp_path / "bars.mp4", [first] * 10 + [second] * 10))[1].cuts == [0, 1]
    flash = (STILL * 1.3 + 25).clip(0, 255).astype(np.uint8)
    assert decode(film(tmp_path / "flash.mp4", [STILL] * 9 + [flash] + [STILL] * 9))[1].cuts == [0]


def test_a_still_scene_is_skipped_but_not_for_long_and_not_when_something_small_enters(tmp_path):
    grain = np.random.default_rng(0)
    scenes = [STILL] * 46 + [pasted(STILL, np.full((8, 8, 3), (0, 0, 255), np.uint8), 50, 50)] * 6
    frames = [(scene + grain.normal(0, 3, scene.shape)).clip(0, 255).astype(np.uint8) for scene in scenes]
    content = decode(film(tmp_path / "still.mp4", frames, rate=2))[1]
    assert content.cuts == [0] and content.times == [0, 9, 18, 23]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.avi", "libx264"),
        ("a.h264", "libx264"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_a_keyframe_is_found_again_by_its_time(tmp_path, name, codec):
    path = film(tmp_path / name, pan("astronaut", 60), rate=25, codec=codec)
    keyframes, content = decode(path, fps=3)
    assert content.end == pytest.approx(2.4, abs=0.13) and len(keyframes) >= 7 and not content.damage
    for keyframe in keyframes:
        assert (read_frame(path, keyframe.time).pixels == keyframe.picture.pixels).all()
        assert (read_frame(path, keyframe.time, None, content).pixels == keyframe.picture.pixels).all()


def test_any_time_is_found_by_seeking(tmp_path):
    frames = pan("astronaut", 60)
    shown = read_frame(film(tmp_path / "a.avi", frames, codec="mpeg4"), 4.56).pixels
    assert difference(shown, frames[45]) < 6 < difference(frames[44], frames[45])


def test_times_count_from_the_start_and_follow_uneven_gaps(tmp_path):
    times, frames = [10_000, 10_100, 11_500, 11_600, 14_000], pan("astronaut", 5)
    path = film(tmp_path / "late.mkv", frames, times=times)
    content = decode(path)[1]
    assert content.times == [0, 1.5, 4] and not content.damage
    assert difference(read_frame(path, 3.0).pixels, frames[3]) < 4


@pytest.mark.parametrize(("degrees", "mirrored"), [(0, True), (90, False), (180, False), (-90, False), (90, True)])
def test_rotation_and_mirroring(tmp_path, degrees, mirrored):
    path = film(
        tmp_path / "turned.mp4",
        [STILL] * 3,
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    shown = np.rot90(STILL, degrees // 90)[:, :: -1 if mirrored else 1]
    (keyframe,), content = decode(path)
    assert (content.height, content.width) == shown.shape[:2] and difference(keyframe.picture.pixels, shown) < 5


def test_pixels_that_are_not_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    assert read_frame(film(tmp_path / "wide.mp4", [STILL] * 3, prepare=widen), 0).pixels.shape == (240, 480, 3)


@pytest.mark.parametrize(("transfer", "paper_white"), [(hdr.PQ, 0.58), (hdr.HLG, 0.75)])
def test_hdr_paper_white_is_light_and_the_peak_is_white(transfer, paper_white):
    signal = (np.array([[0, paper_white, 1]])[:, :, None].repeat(3, 2) * 65535).astype(np.uint16)
    assert hdr.tone_map(signal, transfer)[0, :, 1].tolist() == pytest.approx([0, 190, 255], abs=2)


def test_a_film_that_breaks_off_keeps_its_beginning(tmp_path):
    whole = film(
        tmp_path / "whole.mkv", [frame for name in ("chelsea", "coffee", "astronaut") for frame in pan(name, 40)]
    )
    (tmp_path / "half.mkv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    content = decode(tmp_path / "half.mkv")[1]
    assert "breaks off" in content.damage and 2 < content.end < 11


def test_sound_alone_and_playlists_are_not_media(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # FFmpeg is not told where a playlist lies, so it would look here
    with av.open(str(tmp_path / "sound.webm"), "w") as container:
        stream = container.add_stream("libopus", 48000)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.int16), "s16", "mono")
        silence.sample_rate = 48000
        container.mux(stream.encode(silence) + stream.encode())
    with pytest.raises(NotMedia, match="sound but no picture"):
        decode(tmp_path / "sound.webm")
    film(tmp_path / "private.ts", pan("coffee", 5))
    playlists = {
        "list.mp4": "ffconcat version 1.0\nfile private.ts\n",
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nprivate.ts\n#EXT-X-ENDLIST\n",
    }
    for name, text in playlists.items():
        (tmp_path / name).write_text(text)
        with pytest.raises(NotMedia):
            decode(tmp_path / name)
