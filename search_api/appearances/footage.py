"""One pass over the original of a shot, for all topics that may be in it."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

from indexer.media.content import Content
from indexer.media.locations import Location
from indexer.media.picture import Picture
from indexer.media.video import frames_between
from search_api.appearances.follower import Follower
from search_api.appearances.motion import Moment
from search_api.appearances.probing import LARGEST, probe
from search_api.appearances.screening import Lead, stretches
from search_api.appearances.target import Target

PROBES, PROBE_INTERVAL = 2, 10.0  # keyframes of a stretch that are looked at: so many, and one for so many seconds
WORTH_FOLLOWING = 0.2  # the chance after probing; following often finds a better view
SHARP_SIDE, SMALLEST = 128, 960  # pixels: frames are reduced until the object has that side, or they have this
FRAME_GAP = 1 / 16  # seconds; frames that come sooner are passed over
LOOK_BACK, LOOK_BACK_BYTES = 4.0, 128 << 20  # of the frames that are held, for following a thing backwards


def follower_for(
    target: Target, content: Content, leads: Sequence[Lead], read: Callable[[float], Picture], least: float
) -> Follower | None:
    """A follower for those stretches of a shot that probing bears out, if there are any."""
    accepted, finds = [], []
    for stretch in stretches(content, leads):
        familiarity = max(lead.familiarity for lead in stretch.leads)
        best_first = sorted(stretch.leads, key=lambda lead: -lead.promise)
        for lead in best_first[: PROBES + int((stretch.end - stretch.start) / PROBE_INTERVAL)]:
            find = probe(target, read(lead.time), lead)
            if find.confidence(lead, familiarity) >= min(least, WORTH_FOLLOWING):
                accepted.append(stretch)
                finds.append((lead.time, find.box))
                break
    return Follower(target, accepted, finds) if accepted else None


def walk(
    path: Location,
    content: Content,
    shot: tuple[float, float],
    followers: Sequence[Follower],
    tick: Callable[[float], None],
) -> None:
    """Show each follower the frames that it wants. What none wants is not decoded. `tick` is told the seconds."""
    if not followers:
        return
    time, end = shot
    zoom = SHARP_SIDE / min(follower.side for follower in followers)
    longest = min(LARGEST, max(SMALLEST, round(zoom * max(content.size(time)))))
    while (time := min(follower.next_wanted(time) for follower in followers)) < end:
        recent: deque[Moment] = deque()
        with closing(_moments(path, content, time, end, longest)) as moments:
            for moment in moments:
                tick(moment.until - moment.time)
                recent.append(moment)
                most = max(2, LOOK_BACK_BYTES // moment.picture.pixels.nbytes)
                while len(recent) > most or moment.time - recent[0].time > LOOK_BACK:
                    recent.popleft()
                for follower in followers:
                    if follower.next_wanted(moment.time) < moment.until:
                        follower.see(recent)
                time = moment.until
                if min(follower.next_wanted(time) for follower in followers) > time + LOOK_BACK:
                    break
    for follower in followers:
        follower.finish()


def _moments(path: Location, content: Content, start: float, end: float, longest: int) -> Generator[Moment, None, None]:
    """Frames that follow each other without a gap, the last of them until `end`."""
    held = None
    for time, frame in frames_between(path, content, start, end):
        if held is None or time - held[0] >= FRAME_GAP:
            if held:
                yield Moment(held[0], time, held[1])
            held = time, frame.picture(longest)
    if held:
        yield Moment(held[0], end, held[1])
