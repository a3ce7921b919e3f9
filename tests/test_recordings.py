"""Video as archives hold it: joined, damaged, without timestamps, and changing on the way."""

import io
import struct
import tempfile
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import pairwise
from json import dumps, loads
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

from indexer.errors import NotMedia
from indexer.media import decoder, files, video
from indexer.media.content import Content
from indexer.media.timeline import Clock, timed, whole_milliseconds
from indexer.media.video import frames_between, read_frame
from tests.helpers import difference, encoded, film, photo

SCENES = ("chelsea", "coffee", "astronaut")
LENGTH = 30  # frames in a scene
OPTIONS = {
    "libx264": {"g": "10", "preset": "veryfast", "crf": "14"},
    "libx265": {"g": "10", "preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "mpeg2video": {"g": "10", "bf": "2", "qmax": "3"},
    "mpeg4": {"g": "10", "bf": "2", "qmax": "3"},
    "mjpeg": {"qmax": "3", "strict": "unofficial"},
}


def scene(number, size=(128, 96)):
    """Frames that drift across a photograph, with their number in the film as eight squares along the bottom."""
    wide = photo(SCENES[number % 3], (size[0] + 2 * LENGTH, size[1]))
    for step in range(LENGTH):
        pixels = wide[:, 2 * step : 2 * step + size[0]].copy()
        bits = np.unpackbits(np.uint8(number * LENGTH + step))
        pixels[-8:] = 80 + 96 * bits.repeat(size[0] // 8)[:, None]
        yield pixels


def number_in(picture):
    row = picture.pixels[-3, :, 1]
    return int(np.packbits(row[((np.arange(8) + 0.5) * len(row) / 8).astype(int)] > 127)[0])


@cache
def recorded(scenes, format="mpegts", codec="libx264", start=0, rate=25, pid=256, size=(128, 96), aspect=1):
    """The bytes of a recording whose clock starts at `start` seconds."""
    buffer = io.BytesIO()
    muxing = {"mpegts_start_pid": str(pid)} if format == "mpegts" else {}
    with av.open(buffer, "w", format, container_options=muxing) as container:
        stream = container.add_stream(codec, rate, options=OPTIONS.get(codec))
        stream.width, stream.height = size
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for count, pixels in enumerate(pixels for number in scenes for pixels in scene(number, size)):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = round(start * rate) + count
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return buffer.getvalue()


def indexed(path, data=None, fps=2, threads=1, tolerance=0):
    """The file's record as it comes back from storage, once every keyframe has been read back as itself."""
    if data:
        path.write_bytes(data)
    *keyframes, content = files.decode(path, *files.identify(path), fps, threads)
    content = Content(**loads(dumps(asdict(content))))
    for keyframe in keyframes:
        ((time, frame),) = frames_between(path, content, keyframe.time, keyframe.time, threads)
        served = frame.picture()
        assert time == keyframe.time and difference(served.pixels, keyframe.picture.pixels) <= tolerance
        assert content.size(keyframe.time) == (served.width, served.height)
    assert content.is_current
    return content


def numbers(path, content, start=0, end=np.inf):
    return [number_in(frame.picture()) for _, frame in frames_between(path, content, start, end)]


@settings(max_examples=8, phases=[Phase.generate])  # shrinking takes minutes
@given(
    st.sampled_from([("mpegts", "libx264"), ("mpegts", "mpeg2video"), ("vob", "mpeg2video")]),
    st.lists(st.tuples(st.sampled_from([0, 3600, 95_443.4]), st.sampled_from([256, 300])), min_size=3, max_size=3),
    st.floats(0, 3.5),
)
def test_joined_recordings_play_on_and_every_keyframe_reads_back_as_itself(kind, joins, start):
    data = b"".join(recorded((number,), *kind, start=clock, pid=pid) for number, (clock, pid) in enumerate(joins))
    with tempfile.TemporaryDirectory() as folder:
        content = indexed(path := Path(folder) / "joined", data)
        assert content.cuts == pytest.approx([0, 1.2, 2.4], abs=0.05) and not content.damage
        walked = list(frames_between(path, content, 0, np.inf))
        assert [number_in(frame.picture()) for _, frame in walked] == list(range(3 * LENGTH))
        on_screen = max(0, sum(time <= start for time, _ in walked) - 1)
        assert numbers(path, content, start) == list(range(on_screen, 3 * LENGTH))


@settings(max_examples=10, phases=[Phase.generate])
@given(st.sampled_from([("mpegts", "libx264"), ("vob", "mpeg2video")]), st.floats(0.2, 0.6), st.floats(0, 0.2))
def test_every_keyframe_reads_back_after_a_dropout(kind, start, length):
    data = recorded((0, 1, 2), *kind) + recorded((3, 4), *kind)
    with tempfile.TemporaryDirectory() as folder:
        left = data[: int(start * len(data))] + data[int((start + length) * len(data)) :]
        # A block that is lost may show whatever the decoder's memory held. Neighbouring frames differ by far more.
        content = indexed(path := Path(folder) / "dropout", left, tolerance=3)
        assert number_in(read_frame(path, content.end, None, content)) == 5 * LENGTH - 1


def test_threads_do_not_change_how_a_damaged_frame_is_patched(tmp_path):
    data = recorded((0, 1, 2))
    with av.open(io.BytesIO(data)) as source:
        cut = [packet.pos for packet in source.demux() if packet.is_keyframe][6] + 2 * 188
    content = indexed(path := tmp_path / "a.ts", data[:cut] + data[cut + 3 * 188 :], threads=3)
    alone, together = (frames_between(path, content, 2, 3, threads) for threads in (1, 3))
    for (_, first), (_, second) in zip(alone, together, strict=True):
        assert np.array_equal(first.picture().pixels, second.picture().pixels)


def test_a_stream_that_appears_long_after_the_start_and_leaves_again(tmp_path):
    padding = (b"\x47\x1f\xff\x10" + b"\xff" * 184) * 30_000  # more than FFmpeg looks at when it opens a file
    parts = [recorded((0,)), recorded((1,), codec="mpeg2video", pid=300), recorded((2,))]
    content = indexed(path := tmp_path / "a.ts", padding.join(parts) + padding, fps=1)
    assert numbers(path, content) == list(range(3 * LENGTH)) and not content.damage


@pytest.mark.parametrize("codecs", [("libx264", "mpeg2video", "libx265"), ("mpeg2video", "libx264", "mpeg2video")])
def test_the_codec_may_change(tmp_path, codecs):
    data = b"".join(recorded((number,), codec=codec) for number, codec in enumerate(codecs))
    content = indexed(path := tmp_path / "a.ts", data)
    found = set(numbers(path, content))
    assert found >= {LENGTH * number + step for number in range(3) for step in range(10, 25)}
    assert content.damage or len(found) == 3 * LENGTH  # FFmpeg cuts the frames at the join by the old codec's rules


@pytest.mark.parametrize("format", ["mpegts", "matroska"])
def test_a_second_programme_is_reported(tmp_path, format):
    with av.open(tmp_path / "two", "w", format) as container:
        streams = [container.add_stream("mpeg2video", 25, width=128, height=96) for _ in range(2)]
        for pictures in zip(scene(0), scene(1), strict=True):
            for stream, pixels in zip(streams, pictures, strict=True):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
    assert indexed(tmp_path / "two").damage.count("another programme") == 1


@pytest.mark.parametrize("name", ["a.ts", "a.h264", "a.avi", "a.mkv"])
def test_seeking_decodes_little_wherever_it_goes(tmp_path, monkeypatch, name):
    format = {"a.ts": "mpegts", "a.h264": "h264", "a.avi": "avi", "a.mkv": "matroska"}[name]
    data = recorded((0, 1, 2), format) * 4 if format in ("mpegts", "h264") else recorded((0, 1, 2) * 4, format)
    content = indexed(tmp_path / name, data, fps=0.1)
    decoded, decode = [], decoder.Decoder.decode
    monkeypatch.setattr(decoder.Decoder, "decode", lambda self, packet: decoded.append(1) or decode(self, packet))
    assert number_in(read_frame(tmp_path / name, content.cuts[-1], None, content)) == 2 * LENGTH
    assert len(decoded) < 100


def test_a_record_without_a_seek_table_still_gives_the_right_frame(tmp_path):
    content = indexed(path := tmp_path / "a.ts", b"".join(recorded((number,)) for number in range(3)))
    for record in (replace(content, seek_table="", reader=0), None):
        assert [number_in(read_frame(path, time, None, record)) for time in content.cuts] == [0, 30, 60]
    assert [time for time, _ in files.frames_at(path, content.times[3:], content)] == content.times[3:]


@pytest.mark.parametrize(("format", "late"), [("mp4", 9000), ("matroska", 9000), ("mpegts", 9000), ("mpegts", 5)])
def test_one_stray_timestamp_moves_nothing(tmp_path, format, late):
    with av.open(io.BytesIO(recorded((0, 1, 2), "mp4"))) as source, av.open(tmp_path / "a", "w", format) as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for count, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts += round(late / packet.time_base) * (count == 15)
            packet.stream = stream
            copy.mux(packet)
    content = indexed(tmp_path / "a")
    assert content.cuts == [0, 1.2, 2.4] and content.end == pytest.approx(3.6) and not content.damage


@dataclass
class Stamp:
    stamp: float | None
    duration: float = 0.04


@given(st.lists(st.none() | st.floats(-1e5, 1e5) | st.floats(0, 1), max_size=30), st.booleans())
def test_times_grow_whatever_the_stamps_and_resume_anywhere(stamps, may_jump):
    frames, clock = list(map(Stamp, stamps)), Clock(0, may_jump)
    states = [(time, clock.shift) for time, _ in timed(frames, clock)]
    times = [time for time, _ in states]
    assert all(0 <= whole_milliseconds(first) < whole_milliseconds(second) for first, second in pairwise(times))
    for start, (time, shift) in enumerate(states):
        assert [each for each, _ in timed(frames[start:], Clock(shift, may_jump), time)] == times[start:]


@given(st.integers(0, 39), st.integers(1, 5), st.sampled_from([-9000, -3, 3, 9000]), st.booleans())
def test_a_few_strays_leave_the_other_frames_where_they_were(first, count, error, may_jump):
    frames = [Stamp(0.04 * number + error * (first <= number < first + count)) for number in range(50)]
    times = [time for time, _ in timed(frames, Clock(0, may_jump))]
    assert times == pytest.approx(0.04 * np.arange(50))


@pytest.mark.parametrize(
    ("format", "codec", "rate"),
    [("h264", "libx264", 12), ("hevc", "libx265", 15), ("mpeg2video", "mpeg2video", 30), ("m4v", "mpeg4", 12)],
)
def test_a_raw_stream_keeps_its_rate(tmp_path, format, codec, rate):
    content = indexed(path := tmp_path / "stream", recorded((0, 1, 2), format, codec, rate=rate), fps=1)
    assert content.cuts == pytest.approx(np.arange(3) * LENGTH / rate, abs=0.001)
    with video.opened(path) as opened:
        assert opened.rate == rate


@pytest.mark.parametrize("between", [b"", bytes(500), b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n"])
def test_motion_jpeg_is_video_under_any_name(tmp_path, between):
    data = between.join(encoded(pixels, "JPEG") for number in range(3) for pixels in scene(number))
    assert indexed(tmp_path / "camera%d.jpg", data).cuts == [0, 1.2, 2.4]


def test_a_photograph_with_a_preview_behind_it_is_no_video(tmp_path):
    data = encoded(photo("coffee"), "JPEG") + encoded(photo("coffee", (60, 40)), "JPEG")
    (path := tmp_path / "a.jpg").write_bytes(data)
    assert not next(files.identify(path)).is_video


def test_a_recorders_own_container(tmp_path):
    """Dahua's DHAV, which FFmpeg reads but cannot write."""
    chunks = []
    with av.open(io.BytesIO(recorded((0, 1, 2), "h264"))) as source:
        for count, packet in enumerate(packet for packet in source.demux() if packet.size):
            extras = bytes([0x80, 0, 128 // 8, 96 // 8, 0x81, 0, 8, 25])  # the size, and H.264 at 25 frames a second
            length, kind = 24 + len(extras) + packet.size + 8, 0xFD if packet.is_keyframe else 0xFC
            date = (20 << 26) + (1 << 22) + (1 << 17) + count // 25
            header = struct.pack("<4sB3xIIIHBx", b"DHAV", kind, count, length, date, 40 * count, len(extras))
            chunks += [header, extras, bytes(packet), struct.pack("<4sI", b"dhav", length)]
    content = indexed(path := tmp_path / "camera.dav", b"".join(chunks))
    assert content.cuts == pytest.approx([0, 1.2, 2.4], abs=0.1) and numbers(path, content) == list(range(3 * LENGTH))


@pytest.mark.parametrize("format", ["GIF", "PNG"])
def test_an_animation_is_video(tmp_path, format):
    first, *others = (photo(name, (64, 48)) for name in SCENES)
    data = encoded(first, format, save_all=True, append_images=list(map(Image.fromarray, others)), duration=500)
    assert indexed(tmp_path / "moving", data).cuts == [0, 0.5, 1]


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_size_and_aspect_may_change(tmp_path, codec):
    shapes = [((128, 96), 1), ((128, 96), Fraction(4, 3)), ((64, 64), 1)]
    data = b"".join(
        recorded((number,), codec=codec, size=size, aspect=aspect) for number, (size, aspect) in enumerate(shapes)
    )
    content = indexed(path := tmp_path / "a.ts", data)
    expected = [(128, 96)] * LENGTH + [(171, 96)] * LENGTH + [(64, 64)] * LENGTH
    walked = list(frames_between(path, content, 0, np.inf))
    assert [frame.size for _, frame in walked] == [content.size(time) for time, _ in walked] == expected


def test_rotation_may_change(tmp_path):
    quarter_turn = b"\0\0\0\1\x06\x2f\x03\x08\x00\x09\x80"  # H.264's display orientation message
    second = recorded((1,), "h264").replace(b"\0\0\1\x65", quarter_turn + b"\0\0\1\x65")
    content = indexed(path := tmp_path / "a.h264", recorded((0,), "h264") + second + recorded((2,), "h264"))
    assert content.sizes == [[1.2, 96, 128], [2.4, 128, 96]]
    assert difference(read_frame(path, 1.4, None, content).pixels, np.rot90(list(scene(1))[5])) < 6


def test_a_time_is_never_after_its_frame(tmp_path):
    rate = Fraction(30000, 1001)
    content = indexed(path := tmp_path / "a.mp4", recorded((0, 1, 2), "mp4", rate=rate), fps=4)
    for time in content.times:
        first_not_before = -(-Fraction(str(time)) * rate // 1)  # the frame at which `ffmpeg -ss` starts
        assert number_in(read_frame(path, time, None, content)) == first_not_before


def test_rate_and_timecode(tmp_path):
    def tag(stream):
        stream.metadata["timecode"] = "10:00:00;00"

    with video.opened(film(tmp_path / "a.mov", list(scene(0))[:3], Fraction(30000, 1001), prepare=tag)) as opened:
        assert (opened.rate, opened.timecode()) == (Fraction(30000, 1001), "10:00:00;00")


def written(path, frame, **settings):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 25, width=frame.width, height=frame.height, pix_fmt=frame.format.name)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        container.mux(stream.encode(frame) + stream.encode())
    return path


@pytest.mark.parametrize(("matrix", "tolerance"), [(8, 1.5), (10, 3), (14, 3)])
def test_colour_matrices_that_the_scaler_refuses(tmp_path, matrix, tolerance):
    rgb = photo("astronaut", (64, 48))
    luma = np.array([0.2627, 0.678, 0.0593])
    bt2020 = [luma, ([0, 0, 1] - luma) / 1.8814, ([1, 0, 0] - luma) / 1.4746]
    weights = [[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0, -0.5]] if matrix == 8 else bt2020
    planes = (rgb @ np.transpose(weights) * 219 / 255 + [16, 128, 128]).round().astype(np.uint8)
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.moveaxis(planes, 2, 0)), "yuv444p")
    path = written(tmp_path / "a.mkv", frame, colorspace=matrix, color_range=1)
    indexed(path)
    assert difference(read_frame(path, 0).pixels, rgb) < tolerance


def test_interlaced_motion_leaves_no_comb(tmp_path):
    combed = np.zeros((96, 128, 3), np.uint8)
    combed[0::2, 20:50] = combed[1::2, 60:90] = 255

    def interlace(stream):
        stream.codec_context.options |= {"flags": "+ildct+ilme"}

    pixels = read_frame(film(tmp_path / "a.mp4", [combed] * 3, prepare=interlace), 0).pixels
    assert difference(pixels[8:-8:2], pixels[9:-7:2]) < 3


@pytest.mark.parametrize(
    "data",
    [b"\x1b[1;31mRed text\x1b[0m\n" * 200, b'/* XPM */\nstatic char *a[] = {"1 1 1 1"};', b"\0\0\1\x0f\xff" * 900],
    ids=["text", "icon", "start codes"],
)
def test_what_only_resembles_video_is_not_media(tmp_path, data):
    (path := tmp_path / "notes.nfo").write_bytes(data)
    with pytest.raises(NotMedia):
        next(files.identify(path))
