"""A comparison's plots, as PNG."""

import io
from itertools import cycle

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from search_api.evaluation.comparison import Comparison
from search_api.evaluation.metrics import RECALLS

NAMED_TOPICS = 60  # more names than this cannot be read along an axis


def png(figure: Figure) -> bytes:
    """A figure as the bytes of a PNG file."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return buffer.getvalue()


def _literal(text: str) -> str:
    """matplotlib reads `$` as mathematics, and hides a label that starts with `_`."""
    return " " + text[:60].replace("$", r"\$")


def by_topic(precision: pd.DataFrame) -> bytes:
    """As in TNO's paper: each run's AP (dot) against the median (dashes) and the best (box) of all runs."""
    precision = precision.loc[precision.median(axis=1).sort_values(ascending=False, kind="stable").index]
    named, places = len(precision) <= NAMED_TOPICS, range(len(precision))
    figure = Figure((11, 1.6 + 1.9 * precision.shape[1]), layout="constrained")
    panels = figure.subplots(precision.shape[1], squeeze=False, sharex=True)[:, 0]
    for panel, run in zip(panels, precision, strict=True):
        panel.plot(
            places, precision.max(axis=1), "s", color="0.55", fillstyle="none", ms=7 if named else 3, label="best"
        )
        panel.plot(places, precision.median(axis=1), "--", color="0.4", lw=1, label="median")
        panel.plot(places, precision[run], "o", color="#1f5fd6", ms=4.5 if named else 2.5, label="this run")
        panel.set(ylim=(-5, 105), ylabel="AP", xlim=(-1, len(places)))
        panel.set_title(_literal(run), loc="left")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    panels[-1].set_xlabel("topics, easiest first")
    if named:
        panels[-1].set_xticks(places, [_literal(topic[:24]) for topic in precision.index], rotation=90, fontsize=8)
    return png(figure)


def precision_recall(comparison: Comparison) -> bytes:
    """Each run's interpolated precision at each level of recall, averaged over the topics."""
    curves = comparison.measures.groupby("run", sort=False).mean().filter(like="P at recall")
    figure = Figure((9, 5), layout="constrained")
    panel = figure.subplots()
    styles = cycle((colormaps["tab10"](colour), dashes) for dashes in ("-", "--", ":", "-.") for colour in range(10))
    for (run, curve), (colour, dashes) in zip(curves.iterrows(), styles, strict=False):
        panel.plot(
            [100 * level for level in RECALLS], curve, dashes, color=colour, marker=".", label=_literal(str(run))
        )
    panel.set(xlabel="recall, %", ylabel="interpolated precision, %", xlim=(0, 100), ylim=(0, 102))
    panel.grid(color="0.92")
    figure.legend(loc="outside right upper", frameon=False)
    return png(figure)
