"""The steps from a campaign's traces to verdicts, boxes and masks. The command and the HTTP service both call these."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from indexer.errors import BadInput, TooLarge
from search_api.crowds import fusion
from search_api.crowds.asknseek import clue_box, consistency, seeds
from search_api.crowds.defaults import MAX_ERROR, THRESHOLD
from search_api.crowds.traces import Campaign, Subject, Trace
from search_api.crowds.workers import Tally, Worker, judged
from search_api.segmentation.export import coco
from search_api.segmentation.methods import METHODS
from search_api.segmentation.prepared import prepared
from search_api.segmentation.prompts import Click, Prompt
from search_api.segmentation.runs import Runs
from search_api.values.originals import Original
from search_api.values.regions import Box, check_mask, read_mask

MAX_OBJECT_POINTS = 5_000  # clicks and clues about one object, from all workers
FUSIONS = ("map", "best-candidate", "grabcut")  # the methods that can bear contradictory clicks


@dataclass(frozen=True)
class Images:
    """How the names in a campaign are resolved."""

    original: Callable[[str], Original]
    mask_file: Callable[[str], bytes]


@dataclass(frozen=True)
class Fused:
    subject: Subject
    mask: Runs
    chances: np.ndarray | None  # the probability map at reduced size, if the method was `map`

    def map_png(self) -> bytes | None:
        return (
            None
            if self.chances is None
            else cv2.imencode(".png", np.rint(255 * self.chances).astype(np.uint8))[1].tobytes()
        )


def by_subject(traces: list[Trace]) -> dict[Subject, list[Trace]]:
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
        self._images = images
        self._sizes: dict[str, tuple[int, int]] = {}
        for subject, traces in by_subject(campaign.traces).items():
            self._check(subject, traces)
        self._traces = by_subject((cleaned(campaign) if clean else campaign).traces)
        tally = Tally()
        for subject, gold in {gold.subject: gold for gold in campaign.gold}.items():
            with _about(f"the gold mask of {subject}"):
                if subject not in self._traces:
                    raise BadInput("no trace has this image and object")
                truth = read_mask(images.mask_file(gold.mask)) if isinstance(gold.mask, str) else gold.mask.decode()
                check_mask(truth, *self._sizes[subject.image])
            tally.add(self._traces[subject], truth)
        names = dict.fromkeys(trace.worker for trace in campaign.traces)
        self.workers: dict[str, Worker] = {n: judged(n, tally.clicks[n], tally.wrong[n], max_error) for n in names}
        known = {gold.subject for gold in campaign.gold}
        self.subjects = [subject for subject in self._traces if subject not in known]

    def _check(self, subject: Subject, traces: list[Trace]) -> None:
        if sum(len(trace.clicks) + len(trace.clues) for trace in traces) > MAX_OBJECT_POINTS:
            raise TooLarge(f"{subject} is past the limit of {MAX_OBJECT_POINTS} clicks and clues")
        if subject.image not in self._sizes:
            original = self._images.original(subject.image)
            self._sizes[subject.image] = original.width, original.height
        size = self._sizes[subject.image]
        for trace in traces:
            with _about(f"{trace.worker}'s trace of {subject}"):
                for point in (*trace.clicks, *trace.clues):
                    Click(point.x, point.y, True).centred(*size)
                if trace.box:
                    Box(*trace.box).window(*size)

    def _trusted(self, subject: Subject) -> list[Trace]:
        return [trace for trace in self._traces[subject] if self.workers[trace.worker].verdict != "dropped"]

    def box(self, subject: Subject) -> Box | None:
        """The median of the boxes that workers drew, and of the one that the clues give."""
        traces, size = self._trusted(subject), self._sizes[subject.image]
        boxes = [Box(*trace.box) for trace in traces if trace.box]
        from_clues = clue_box([clue for trace in traces for clue in trace.clues], *size)
        box = median_box([*boxes, from_clues] if from_clues else boxes)
        return box and Prompt.checked(*size, (), box).box

    def boxes(self) -> list[dict]:
        return [subject._asdict() | {"box": self.box(subject)} for subject in self.subjects]

    def evidence(self, subject: Subject) -> tuple[Prompt, np.ndarray]:
        """Everyone's clicks, which may contradict one another, with the median box; and each click's confidence."""
        size, clicks, confidences = self._sizes[subject.image], [], []
        for trace in self._trusted(subject):
            worker = self.workers[trace.worker]
            own = [Click(c.x, c.y, c.foreground != (worker.verdict == "flipped")) for c in trace.clicks] + seeds(
                trace.clues
            )
            clicks += [click.centred(*size) for click in own]
            confidences += [worker.confidence] * len(own)
        return Prompt(*size, tuple(clicks), self.box(subject)), np.array(confidences)

    def fuse(self, subject: Subject, method: str = "map", threshold: float = THRESHOLD) -> Fused | None:
        """The object's mask, or None when no trusted worker showed where it is. Boxes alone give the best candidate."""
        if method not in FUSIONS:
            raise BadInput(f"there is no method {method!r} for a crowd: choose from {', '.join(FUSIONS)}")
        if not 0 < threshold < 1:
            raise BadInput(f"the threshold must lie between 0 and 1, not {threshold:g}")
        prompt, confidences = self.evidence(subject)
        if not prompt.labels.any() and not prompt.box:
            return None
        image, chances = prepared(self._images.original(subject.image)), None
        if method == "map" and prompt.labels.any():
            pixels = image.pixels(fusion.SIDE)
            layers = image.once("partitions", partial(fusion.partitions, pixels))
            chances = fusion.probability_map(pixels, layers, prompt, confidences)
            field = fusion.thresholded(chances, threshold)
        else:
            field = METHODS["best-candidate" if method == "map" else method].cut(image, prompt, "hierarchy")[0]
        return Fused(subject, Runs.of_field(field, prompt.width, prompt.height), chances)


def as_coco(masks: dict[Subject, Runs | None]) -> dict:
    """The objects that got no mask are listed under `skipped`."""
    skipped = [subject._asdict() for subject, mask in masks.items() if mask is None]
    return coco((*subject, mask) for subject, mask in masks.items() if mask) | {"skipped": skipped}


@contextmanager
def _about(what: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{what}: {error}") from error
