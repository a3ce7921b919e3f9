"""How soon a new one-minute clip raises its alert, and what 50 standing topics add to the time of indexing it.

python -m benchmarks.watching DATA [--accuracy]

The collection starts empty. The topics are the 20 of DATA/tracks, 21 logos and 9 buildings. Three minutes are cut from
DATA/videos and DATA/tracks, and are delivered one after the other. `--accuracy` delivers the 40 clips of DATA/tracks
instead, and counts misses and false alerts.
"""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.video.frame import VideoFrame

SIZE, RATE = (960, 540), 25
# Each minute as its pieces: a file below DATA, and the seconds that are taken from its start.
MINUTES = {
    "one": [
        ("videos/moviepy_big_buck_bunny_0_30.webm", 26),
        ("videos/skvideo_bikes.mp4", 10),
        ("tracks/gallery/dog.mp4", 7),
        ("videos/mdn_monster.webm", 7),
        ("videos/intel_bottle-detection.mp4", 10),
    ],
    "none": [("videos/mdn_tears-of-steel-battle-clip-medium.webm", 60)],
    "seven": [
        ("tracks/gallery/parkour.mp4", 12),
        ("tracks/gallery/breakdance.mp4", 10),
        ("tracks/gallery/car-roundabout.mp4", 9),
        ("tracks/gallery/mountain-bike.mp4", 8),
        ("tracks/gallery/horsejump-high.mp4", 5),
        ("tracks/gallery/libby.mp4", 5),
        ("tracks/gallery/car9.mp4", 11),
    ],
}


def frames_of(path: Path, seconds: int) -> Iterator[VideoFrame]:
    """The start of a video, at `RATE` and in `SIZE` with bars."""
    with av.open(path) as video:
        graph, stream = av.filter.Graph(), video.streams.video[0]
        steps = [
            ("fps", str(RATE)),
            ("scale", "{}:{}:force_original_aspect_ratio=decrease:force_divisible_by=2".format(*SIZE)),
            ("pad", "{}:{}:-1:-1".format(*SIZE)),
        ]
        nodes = [graph.add_buffer(template=stream), *(graph.add(*step) for step in steps), graph.add("buffersink")]
        graph.link_nodes(*nodes).configure()
        left = seconds * RATE
        for frame in video.decode(stream):
            graph.vpush(frame)
            while left:
                try:
                    yield graph.vpull()
                except av.BlockingIOError:
                    break
                left -= 1
            if not left:
                return


def cut_minute(data: Path, name: str, folder: Path) -> Path:
    """One of `MINUTES`, which is made only the first time."""
    path = folder / f"{name}.mp4"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with av.open(draft := folder / "draft.mp4", "w") as video:
            stream = video.add_stream("libx264", RATE, options={"preset": "veryfast", "g": str(2 * RATE)})
            stream.width, stream.height = SIZE
            pieces = (frames_of(data / source, seconds) for source, seconds in MINUTES[name])
            for number, frame in enumerate(frame for piece in pieces for frame in piece):
                frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, RATE), av.video.frame.PictureType.NONE
                video.mux(stream.encode(frame))
            video.mux(stream.encode())
        draft.rename(path)
    return path
