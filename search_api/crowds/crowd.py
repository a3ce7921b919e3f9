"""The steps from a campaign's traces to verdicts, boxes and masks. The command and the HTTP service both call these."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial

import cv2
import numpy as np
from scipy.special import expit

from indexer.errors import BadInput, NotFound, TooLarge, Unavailable
from indexer.ids import FRAME_ID
from search_api.crowds import consensus, fusion
from search_api.crowds.asknseek import clue_box, consistency, seeds
from search_api.crowds.defaults import MAX_ERROR, METHOD, THRESHOLD
from search_api.crowds.traces import Campaign, Gold, Subject, Trace
from search_api.crowds.workers import Tally, Worker, judged
from search_api.segmentation.export import coco
from search_api.segmentation.methods import METHODS
from search_api.segmentation.prepared import Prepared, prepared
from search_api.segmentation.prompts import MAX_CLICKS, Click, Prompt
from search_api.segmentation.runs import Runs
from search_api.values.originals import Original
from search_api.values.regions import Box, check_mask, read_mask

MAX_OBJECT_POINTS = 5_000  # clicks and clues about one object, from all workers
FUSIONS = ("seen", "map", "best-candidate", "grabcut")


@dataclass(frozen=True)
class Images:
    """How the names in a campaign are resolved."""

    original: Callable[[str], Original]
    mask_file: Callable[[str], bytes]


@dataclass(frozen=True)
class Fused:
    """An object's mask."""

    mask: Runs
    chances: np.ndarray | None = None  # the probability map at reduced size, if the method has one

    def map_png(self) -> bytes | None:
        """The probability map in grey."""
        if self.chances is None:
            return None
        return cv2.imencode(".png", np.rint(255 * self.chances).astype(np.uint8))[1].tobytes()


@dataclass(frozen=True)
class Skipped:
    """Why an object has no mask."""

    cause: str


def by_subject(traces: list[Trace]) -> dict[Subject, list[Trace]]:
    """The traces about each object."""
    groups = defaultdict(list)
    for trace in traces:
        groups[trace.subject].append(trace)
    return dict(groups)


def cleaned(campaign: Campaign) -> Campaign:
    """Without the Ask'nSeek clues that contradict an `on` clue about the same object."""
    groups = by_subject(campaign.traces)
    tests = {subject: consistency([clue for t in traces for clue in t.clues]) for subject, traces in groups.items()}
    traces = [t.model_copy(update={"clues": list(filter(tests[t.subject], t.clues))}) for t in campaign.traces]
    return campaign.model_copy(update={"traces": traces})


def median_box(boxes: list[Box]) -> Box | None:
    """Each side is the median of that side."""
    if not boxes:
        return None
    low, high = np.median(np.reshape(boxes, (-1, 2, 2)).cumsum(axis=1), axis=0)
    return Box(*low.tolist(), *(high - low).tolist())


class Crowd:
    """A campaign, checked against its images, with its workers judged."""

    def __init__(self, campaign: Campaign, images: Images, max_error: float = MAX_ERROR, clean: bool = True) -> None:
        if not campaign.traces:
            raise BadInput("there are no traces")
        if not 0 <= max_error < 0.5:
            raise BadInput(f"the error that is allowed must be at least 0 and below 0.5, not {max_error:g}")
        self._images, self._names = images, _distinct_names(campaign)
        self._sizes: dict[str, tuple[int, int]] = {}
        self._gone: dict[str, str] = {}  # the cause, by image
        for subject, traces in by_subject(campaign.traces).items():
            self._check(subject, traces)
        self._traces = by_subject((cleaned(campaign) if clean else campaign).traces)
        golden = {gold.subject: gold for gold in campaign.gold}
        tally = Tally()
        for subject, gold in golden.items():
            with _about(f"the gold mask of {subject}"):
                tally.add(*self._tested_on(gold))
        names = dict.fromkeys(trace.worker for trace in campaign.traces)
        self.workers: dict[str, Worker] = {n: judged(n, tally.clicks[n], tally.wrong[n], max_error) for n in names}
        self.subjects = [subject for subject in self._traces if subject not in golden]

    def _check(self, subject: Subject, traces: list[Trace]) -> None:
        if sum(len(trace.clicks) + len(trace.clues) for trace in traces) > MAX_OBJECT_POINTS:
            raise TooLarge(f"{subject} is past the limit of {MAX_OBJECT_POINTS} clicks and clues")
        if subject.image not in self._sizes:
            try:
                original = self._images.original(subject.image)
            except NotFound as error:
                if not FRAME_ID.fullmatch(subject.image):
                    raise
                self._gone[subject.image] = f"its file is not in the collection ({error})"
                return
            self._sizes[subject.image] = original.width, original.height
        _check_within(traces, self._sizes[subject.image])

    def _tested_on(self, gold: Gold) -> tuple[list[Trace], np.ndarray]:
        """A gold object's traces and true mask. It tests workers even if its image has left the collection."""
        if gold.subject not in self._traces:
            raise BadInput("no trace has this image and object")
        truth = read_mask(self._images.mask_file(gold.mask)) if isinstance(gold.mask, str) else gold.mask.decode()
        size = self._sizes.get(gold.image, (truth.shape[1], truth.shape[0]))
        check_mask(truth, *size)
        _check_within(self._traces[gold.subject], size)
        return self._traces[gold.subject], truth

    def named(self, subject: Subject) -> Subject:
        """With the name of the image's file in place of its id, where the campaign gives one."""
        return subject._replace(image=self._names.get(subject.image, subject.image))

    def _trusted(self, subject: Subject) -> list[Trace]:
        return [trace for trace in self._traces[subject] if self.workers[trace.worker].verdict != "dropped"]

    def box(self, subject: Subject) -> Box | None:
        """The median of the boxes that workers drew, and of the one that the clues give."""
        if subject.image in self._gone:
            return None
        traces, size = self._trusted(subject), self._sizes[subject.image]
        boxes = [Box(*trace.box) for trace in traces if trace.box]
        from_clues = clue_box([clue for trace in traces for clue in trace.clues], *size)
        box = median_box([*boxes, from_clues] if from_clues else boxes)
        return box and Prompt.checked(*size, (), box).box

    def boxes(self) -> list[dict]:
        """Each object with its box."""
        return [subject._asdict() | {"box": self.box(subject)} for subject in self.subjects]

    def _clicks(self, trace: Trace) -> list[Click]:
        """At the centres of their pixels, and put right if the worker swapped the buttons."""
        is_flipped = self.workers[trace.worker].verdict == "flipped"
        clicks = [Click(click.x, click.y, click.foreground != is_flipped) for click in trace.clicks]
        return [click.centred(*self._sizes[trace.image]) for click in clicks]

    def evidence(self, subject: Subject) -> tuple[Prompt, np.ndarray]:
        """Everyone's clicks, which may contradict one another, with the median box; and each click's confidence."""
        size, clicks, confidences = self._sizes[subject.image], [], []
        for trace in self._trusted(subject):
            own = self._clicks(trace) + [seed.centred(*size) for seed in seeds(trace.clues)]
            clicks += own
            confidences += [self.workers[trace.worker].confidence] * len(own)
        return Prompt(*size, tuple(clicks), self.box(subject)), np.array(confidences)

    def _sessions(self, subject: Subject) -> tuple[list[Prompt], np.ndarray]:
        """The clicks of each trusted worker who clicked on the object, as the page sent them; and their confidence."""
        prompts, confidences = [], []
        for trace in self._trusted(subject):
            by_pixel = {click[:2]: click for click in self._clicks(trace)}  # the last click on a pixel counts
            clicks = list(by_pixel.values())[:MAX_CLICKS]
            if any(click.foreground for click in clicks):
                box = Box(*trace.box) if trace.box else None
                prompts.append(Prompt.checked(*self._sizes[subject.image], clicks, box))
                confidences.append(self.workers[trace.worker].confidence)
        return prompts, np.array(confidences)

    def fuse(self, subject: Subject, method: str = METHOD, threshold: float = THRESHOLD) -> Fused | Skipped:
        """The object's mask, or why it has none."""
        if method not in FUSIONS:
            raise BadInput(f"there is no method {method!r} for a crowd: choose from {', '.join(FUSIONS)}")
        if not 0 < threshold < 1:
            raise BadInput(f"the threshold must lie between 0 and 1, not {threshold:g}")
        if subject.image in self._gone:
            return Skipped(self._gone[subject.image])
        prompt, confidences = self.evidence(subject)
        if not prompt.labels.any() and not prompt.box:
            return Skipped("no trusted worker showed where it is")
        image = prepared(self._images.original(subject.image))
        try:
            image.pixels()
        except Unavailable as error:  # the original of a frame
            return Skipped(str(error))
        sessions, trust = self._sessions(subject)
        if method == "seen" and sessions:
            fused = _as_seen(image, sessions, trust)
        elif method in ("seen", "map") and prompt.labels.any():
            fused = _by_map(image, prompt, confidences, threshold)
        else:
            field = METHODS["grabcut" if method == "grabcut" else "best-candidate"].cut(image, prompt, "hierarchy")[0]
            fused = Fused(Runs.of_field(field, prompt.width, prompt.height))
        return fused if fused.mask.area() else Skipped("the workers' clicks give an empty mask")

    def as_coco(self, results: Mapping[Subject, Fused | Skipped]) -> dict:
        """A COCO annotation file. The objects that got no mask are listed under `skipped`."""
        named = [(self.named(subject), result) for subject, result in results.items()]
        masks = [(*subject, result.mask) for subject, result in named if isinstance(result, Fused)]
        skipped = [subject._asdict() | asdict(result) for subject, result in named if isinstance(result, Skipped)]
        return coco(masks) | {"skipped": skipped}


def _as_seen(image: Prepared, sessions: list[Prompt], confidences: np.ndarray) -> Fused:
    fields = [consensus.seen_field(image, prompt) for prompt in sessions]
    agreeing = consensus.agreeing_workers(fields, sessions, confidences)
    first = sessions[agreeing[0]]
    if len(agreeing) == 1:  # to the pixel what that worker saw
        field = fields[agreeing[0]]
        mask = Runs.of_field(field, first.width, first.height).agreeing(first.clicks)
    else:
        field = consensus.averaged([fields[place] for place in agreeing], confidences[agreeing])
        mask = Runs.of_field(field, first.width, first.height)
    return Fused(mask, cv2.resize(expit(field), image.pixels(fusion.SIDE).shape[1::-1]))


def _by_map(image: Prepared, prompt: Prompt, confidences: np.ndarray, threshold: float) -> Fused:
    pixels = image.pixels(fusion.SIDE)
    layers = image.once("partitions", partial(fusion.partitions, pixels))
    chances = fusion.probability_map(pixels, layers, prompt, confidences)
    return Fused(Runs.of_field(fusion.thresholded(chances, threshold), prompt.width, prompt.height), chances)


def _check_within(traces: list[Trace], size: tuple[int, int]) -> None:
    for trace in traces:
        with _about(f"{trace.worker}'s trace of {trace.subject}"):
            for point in (*trace.clicks, *trace.clues):
                Click(point.x, point.y, True).centred(*size)
            if trace.box:
                Box(*trace.box).window(*size)


def _distinct_names(campaign: Campaign) -> dict[str, str]:
    """Where two images have one name, each is put below its id, so that a COCO file keeps them apart."""
    uses = Counter(campaign.names.values())
    return {image: name if uses[name] == 1 else f"{image}/{name}" for image, name in campaign.names.items()}


@contextmanager
def _about(what: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{what}: {error}") from error
