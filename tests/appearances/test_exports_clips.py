"""Clips, from tiny films in which a frame's brightness and the pitch of the sound tell the time."""

from fractions import Fraction

import av
import numpy as np
import pytest

from indexer.errors import Unavailable, Unreadable
from indexer.media.content import Content
from indexer.media.video import opened
from search_api.appearances.appearance import Appearance, TrackPoint
from search_api.appearances.exports import clips
from search_api.appearances.exports.findings import Footage
from search_api.appearances.exports.timecode import Timebase
from search_api.values.regions import Box
from tests.helpers import difference, film

RATE, SAMPLES = 10, 44_100


def grey(number):
    return np.full((32, 48, 3), 20 + 5 * number, np.uint8)


def film_with_sound(path, seconds, codec="aac"):
    """Second n has the pitch 500 × (n + 1) Hz."""
    with av.open(str(path), "w") as container:
        pictures = container.add_stream("libx264", RATE, width=48, height=32, options={"g": "8"})
        sound = container.add_stream(codec, SAMPLES, layout="mono")
        for place, second in enumerate(seconds):
            for number in range(second * RATE, (second + 1) * RATE):
                container.mux(pictures.encode(av.VideoFrame.from_ndarray(grey(number), "rgb24")))
            wave = np.sin(2 * np.pi * 500 * (second + 1) * np.arange(SAMPLES) / SAMPLES).astype(np.float32) / 2
            tone = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
            tone.sample_rate, tone.pts = SAMPLES, place * SAMPLES
            container.mux(sound.encode(tone))
        container.mux([*pictures.encode(), *sound.encode()])
    return path


def footage_of(path):
    with opened(path) as video:
        times = [time for time, _ in video.frames()]
        content = Content("id", 48, 32, None, float(video.rate), end=video.end, seek_table=video.seek_table())
        return Footage(content, path, *Timebase.of(video.rate, None)), times


def cut(footage, start, end, path):
    track = (TrackPoint(start, Box(0, 0, 1, 1)),)
    clips.write_clip(footage, Appearance("logo", "films", "a.mp4", start, end, 1.0, track, "id", 48, 32), path)
    with av.open(str(path)) as clip:
        stream = clip.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in clip.decode(stream)]
        return frames, float(stream.duration * stream.time_base)


def numbers(frames):
    return [round((pixels.mean() - 19.5) / 5) for _, pixels in frames]


def pitches(path):
    """Of each tenth of a second."""
    with av.open(str(path)) as clip:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    tenths = sound[: len(sound) // 4800 * 4800].reshape(-1, 4800)
    return (10 * np.abs(np.fft.rfft(tenths)).argmax(axis=1)).tolist()


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "flac"), ("a.ts", "mp2")])
def test_a_clip_has_the_frames_and_the_sound_of_its_appearance(tmp_path, monkeypatch, name, codec):
    monkeypatch.setattr(clips, "SOUND_SECONDS", 0.65)
    footage, times = footage_of(film_with_sound(tmp_path / name, range(4), codec))
    frames, length = cut(footage, times[17], times[32], tmp_path / "clip.mp4")
    assert numbers(frames) == list(range(17, 32)) and length == pytest.approx(1.5, abs=0.002)
    assert pitches(tmp_path / "clip.mp4") == [1000] * 3 + [1500] * 10 + [2000] * 2


def test_a_clip_runs_across_the_join_of_two_recordings_with_the_same_clock(tmp_path):
    halves = [film_with_sound(tmp_path / f"{first}.ts", (first, first + 1), "mp2").read_bytes() for first in (0, 2)]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(halves))
    footage, times = footage_of(joined)
    frames, _ = cut(footage, times[15], times[33], tmp_path / "clip.mp4")
    assert numbers(frames) == list(range(15, 33))
    assert pitches(tmp_path / "clip.mp4") == [1000] * 5 + [1500] * 10 + [2000] * 3
    cut(footage, times[2], times[6], tmp_path / "early.mp4")
    assert pitches(tmp_path / "early.mp4") == [500] * 4


def test_an_uneven_rate_keeps_its_times_and_an_instant_has_a_frame(tmp_path):
    footage, _ = footage_of(film(tmp_path / "a.mkv", list(map(grey, range(5))), times=[0, 100, 130, 900, 1000]))
    frames, length = cut(footage, 0.1, 1.0, tmp_path / "clip.mp4")
    assert [time for time, _ in frames] == pytest.approx([0, 0.03, 0.8]) and length == pytest.approx(0.9)
    assert numbers(cut(footage, 0.13, 0.13, tmp_path / "instant.mp4")[0]) == [2]


def test_a_clip_is_upright_with_square_pixels_and_true_colours(tmp_path):
    def turn(stream):
        stream.set_display_rotation(90)
        stream.codec_context.sample_aspect_ratio = Fraction(17, 16)

    pixels = np.full((32, 48, 3), (200, 40, 40), np.uint8)
    pixels[:, 24:] = 40, 180, 40
    footage, _ = footage_of(film(tmp_path / "a.mp4", [pixels] * 3, prepare=turn))
    (_, shown), *_ = cut(footage, 0.0, 0.2, tmp_path / "clip.mp4")[0]
    assert shown.shape == (52, 32, 3)
    assert difference(shown[:20], (40, 180, 40)) < 4 and difference(shown[-20:], (200, 40, 40)) < 4


def test_a_failure_leaves_no_file(tmp_path):
    footage, _ = footage_of(film(tmp_path / "a.mp4", [grey(0)] * 3))
    with pytest.raises(Unavailable, match="cannot be read"):
        cut(Footage(footage.content, None, footage.timebase), 0.0, 0.2, tmp_path / "clip.mp4")
    footage.original.write_bytes(b"no longer a film")
    with pytest.raises(Unreadable):
        cut(footage, 0.0, 0.2, tmp_path / "clip.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
