"""How soon a new one-minute clip raises its alert, and what 50 standing topics add to the time of indexing it.

python -m benchmarks.watching DATA [--accuracy [PATTERN]]

The collection starts empty. The topics are the 20 of DATA/tracks, 21 logos and 9 buildings. Three minutes are cut from
DATA/videos and DATA/tracks, and are delivered one after the other. `--accuracy` delivers the 40 clips of DATA/tracks
instead, and counts misses and false alerts.
"""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.video.frame import VideoFrame

from benchmarks.common import options, print_markdown
from benchmarks.tracks_score import read_truth
from indexer.pipeline.run import Options
from indexer.store.collection import Collection
from search_api.commands import standing
from search_api.commands.watch import SETTLE
from search_api.monitoring.alerts import Alert
from search_api.monitoring.checker import Checker
from search_api.monitoring.courier import Courier
from search_api.monitoring.running import Teller
from search_api.monitoring.watcher import INTERVAL, Watcher, Watching
from search_api.service.core import Service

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


def topics_table(data: Path, path: Path) -> Path:
    """Fifty topics: all of `tracks`, an example of each logo and a second one of seven, and one of each building."""

    def rows(name: str) -> list[str]:
        lines = (data / name / "topics.csv").read_text().splitlines()[1:]
        return [line.replace("queries/", f"{data.resolve() / name}/queries/") for line in lines]

    chosen = rows("tracks") + rows("logos")[::4] + rows("logos")[1::4][:7] + rows("landmarks")[::5]
    path.write_text("\n".join(["topic,image,x,y,width,height", *chosen]))
    return path


@dataclass
class Cost:
    """Seconds by the clock, and of all cores together."""

    wall: float
    processor: float

    @classmethod
    def of(cls, work: Callable[[], object]) -> "Cost":
        wall, processor = time.perf_counter(), time.process_time()
        work()
        return cls(time.perf_counter() - wall, time.process_time() - processor)


class Rig:
    """The parts of `resight watch`, driven in turn so that each can be timed. It is its own outlet."""

    name = address = "the benchmark"

    def __init__(self, data: Path, scratch: Path) -> None:
        self.source, folder, teller, stop = (
            scratch / "in",
            scratch / "collection",
            Teller(lambda _: None),
            threading.Event(),
        )
        self.source.mkdir()
        service = Service(Collection.create(folder).folder)
        standing.add(collection=folder, topics=topics_table(data, scratch / "topics.csv"))
        self.patient, self.hasty = (
            Watcher(folder, [self.source], Options(), Watching(settle), teller) for settle in (SETTLE, 0)
        )
        self.checker, self.courier = Checker(service, teller, stop), Courier(service, self, teller, stop)
        self.alerts: list[Alert] = []

    def send(self, alert: Alert) -> None:
        self.alerts.append(alert)


def time_minutes(rig: Rig, clips: Sequence[Path]) -> None:
    """The first clip waits to settle as by default, and gives the time to its alert. It also pays for warming up."""
    rows = []
    for clip in clips:
        rig.alerts.clear()
        shutil.copy(clip, rig.source)
        delivered, watcher = time.perf_counter(), rig.hasty if rows else rig.patient
        indexing = Cost.of(watcher.step)
        while watcher.growing:
            time.sleep(INTERVAL)
            indexing = Cost.of(watcher.step)
        checking = Cost.of(rig.checker.check_due)
        rig.courier.send_due()
        if not rows:
            print(f"From the delivery of {clip.name} to its alert: {time.perf_counter() - delivered:.0f} s")
        shown = {Path(source).stem for source, _ in MINUTES[clip.stem] if source.startswith("tracks")}
        found = {alert["topic"] for alert in rig.alerts}
        ratios = f"{checking.wall / indexing.wall:.2f}", f"{checking.processor / indexing.processor:.2f}"
        errors = [", ".join(sorted(names)) or "none" for names in (shown - found, found - shown)]
        rows.append([clip.stem, indexing.wall, checking.wall, *ratios, len(rig.alerts), *errors])
    header = ["topics in it", "indexing, s", "checking, s", "ratio", "in processor time", "alerts", "missed", "false"]
    print_markdown(header, rows)


def count_errors(rig: Rig, tracks: Path, pattern: str) -> None:
    """Each clip is checked before the next one comes."""
    clips, truth = sorted((tracks / "gallery").glob(pattern)), read_truth(tracks / "frames.csv")
    for clip in clips:
        shutil.copy(clip, rig.source)
        rig.hasty.step()
        rig.checker.check_due()
    rig.courier.send_due()
    names = {clip.name for clip in clips}
    shown = {(topic, video) for topic, own in truth.items() for video, _ in own if video in names}
    found = {(alert["topic"], alert["path"]) for alert in rig.alerts}
    print(f"{len(rig.alerts)} alerts. Of {len(shown)} clips with a topic, missed: {sorted(shown - found)}")
    print(f"False alerts: {sorted(found - shown)}")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--accuracy", nargs="?", const="*.mp4", metavar="PATTERN", help="which clips of `tracks`")
    given = parser.parse_args()
    clips = [cut_minute(given.data, name, given.work / "watching") for name in MINUTES]
    with tempfile.TemporaryDirectory() as scratch:
        rig = Rig(given.data, Path(scratch))
        print(f"Learning the topics, once: {Cost.of(rig.checker.check_due).wall:.0f} s")
        if given.accuracy:
            count_errors(rig, given.data / "tracks", given.accuracy)
        else:
            time_minutes(rig, clips)


if __name__ == "__main__":
    main()
