"""How far each worker can be trusted, by their clicks on the gold objects."""

from collections import Counter
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from search_api.crowds.traces import Trace


class Worker(BaseModel):
    """What the gold objects say of a worker."""

    worker: str
    gold_clicks: int
    error: float | None = Field(description="The share of those clicks that were wrong")
    verdict: Literal["kept", "flipped", "dropped", "untested"]
    confidence: float = Field(description="The chance that a click is right, after any flip")


def judged(worker: str, clicks: int, wrong: int, max_error: float) -> Worker:
    """An untested worker is kept, with the least confidence that passes."""
    if not clicks:
        return Worker(worker=worker, gold_clicks=0, error=None, verdict="untested", confidence=1 - max_error)
    error, right = wrong / clicks, (clicks - wrong) / clicks
    return Worker(
        worker=worker,
        gold_clicks=clicks,
        error=error,
        verdict="kept" if error <= max_error else "flipped" if right <= max_error else "dropped",
        confidence=error if right <= max_error else right,
    )


class Tally:
    """Clicks and mistakes for each worker, counted one gold object at a time."""

    def __init__(self) -> None:
        self.clicks: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()

    def add(self, traces: list[Trace], truth: np.ndarray) -> None:
        """Count the traces of one gold object against its true mask."""
        for trace in traces:
            self.clicks[trace.worker] += len(trace.clicks)
            self.wrong[trace.worker] += sum(bool(truth[int(c.y), int(c.x)]) != c.foreground for c in trace.clicks)
