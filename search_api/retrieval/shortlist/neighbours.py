"""The keyframes beside those that show the object.

A frame that missed the shortlist says nothing about the object. To tell where an appearance starts and ends, and
whether two are one, the frames between and around the likely ones must be scored too.
"""

import numpy as np

from indexer.store.table import FrameTable
from search_api.retrieval.scoring.evidence import Scored


def unscored_neighbours(table: FrameTable, scored: Scored, budget: int, between: bool) -> np.ndarray:
    """About `budget` rows, spread over the unscored gaps that touch a likely frame within its shot.

    A gap's first and last frames are always among them. Gaps `between` two likely frames count only if that is set, so
    that later rounds narrow down the edges of an appearance and leave its inside alone.
    """
    rows, likely = scored.rows, scored.evidence.likely & ~np.isnan(table.shots[scored.rows, 0])
    before, after = np.append(-1, rows), np.append(rows, len(table))  # each gap lies between two of these
    likely_before, likely_after = np.append(False, likely), np.append(likely, False)
    gaps = []
    for gap in np.flatnonzero((likely_before | likely_after) & (after - before > 1)).tolist():
        first, last = before[gap] + 1, after[gap] - 1
        sides = [
            row for row, is_likely in ((first - 1, likely_before[gap]), (last + 1, likely_after[gap])) if is_likely
        ]
        shots = [_shot_rows(table, row) for row in sides]
        if between or len(shots) == 1 or shots[0] != shots[1]:
            gaps += [(max(first, start), min(last, end - 1)) for start, end in set(shots)]
    probes = max(3, budget // max(1, len(gaps)))
    spread = [np.linspace(first, last, min(probes, last - first + 1)) for first, last in gaps if first <= last]
    return np.unique(np.concatenate([np.zeros(0), *spread]).round().astype(np.int64))


def _shot_rows(table: FrameTable, row: int) -> tuple[int, int]:
    """The first row of the shot that holds `row`, and the one after its last."""
    first = table.firsts[table.owners[row]]
    starts = table.shots[first : first + len(table.content(row).times), 0]
    return first + starts.searchsorted(table.shots[row, 0]), first + starts.searchsorted(table.shots[row, 0], "right")
