"""How far can `confidence` be trusted? With --write, this also fits the models that Resight ships.

    python -m benchmarks.confidence DATA [--plot docs/images/reliability.png] [--write]

Each half of the objects is scored by models that were fitted on the other half. Each set is also scored by a model that
was fitted on the other sets alone, which is the harder test. The shipped models are fitted on everything.
"""

import json
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import isotonic_regression
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.common import SETS, indexed, options, print_markdown
from benchmarks.confidence.cases import Case, cases
from search_api.evaluation.plots import png
from search_api.retrieval.fusion import confidence
from search_api.retrieval.fusion.confidence import Model
from search_api.service.core import Service

UNITS, MEMBERS, PENALTY = 4, 3, 15.0  # hidden units of each of a few fits, whose log odds are averaged
TOP = 30  # frames of each search that all count in a fit. Of the others, a sample stands for those that are wrong
FREQUENT = 0.3  # the weight of a search whose shortlist was thinned, to make its object frequent. None is plotted
BINS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1.0])

Scored = list[tuple[Case, np.ndarray]]  # each search, with the confidences of its frames


def fit(examples: Sequence[Case]) -> Model:
    """Every set counts alike, however many topics it has."""
    random, sizes = np.random.default_rng(0), Counter(case.set for case in examples)
    signs, labels, weights = [], [], []
    for case in examples:
        counts = (np.arange(len(case.labels)) < TOP) | case.labels
        kept = counts | (random.random(len(counts)) < 0.1)
        signs.append(case.signs[kept])
        labels.append(case.labels[kept])
        weight = (FREQUENT if case.setting == "frequent" else 1) * len(examples) / len(sizes) / sizes[case.set]
        weights.append(np.where(counts, 1, 10)[kept] * weight)
    rows = np.vstack(signs)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-3
    hidden, output, bias = [], [], 0.0
    for seed in range(MEMBERS):
        network = MLPClassifier((UNITS,), "tanh", solver="lbfgs", alpha=PENALTY, max_iter=120, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # stopping early is meant
            network.fit((rows - mean) / deviation, np.concatenate(labels), np.concatenate(weights))
        first = network.coefs_[0] / deviation[:, None]
        hidden.append(np.vstack([first, network.intercepts_[0] - mean @ first]))
        output.append(network.coefs_[1][:, 0] / MEMBERS)
        bias += network.intercepts_[1][0] / MEMBERS
    return Model(np.hstack(hidden), np.append(np.concatenate(output), bias))


def held_out(examples: Sequence[Case], by: str) -> Scored:
    """Each search, scored by a model that has seen no search with its value of the field `by`."""
    scored = []
    for fold in sorted({getattr(case, by) for case in examples}):
        model = fit([case for case in examples if getattr(case, by) != fold])
        for case in (case for case in examples if getattr(case, by) == fold and case.setting != "frequent"):
            log_odds = confidence.at_least_verified(model(case.signs), case.verified)
            scored.append((case, isotonic_regression(expit(log_odds), increasing=False).x))
    return scored


def summary(scored: Scored) -> list[str]:
    """Precision and recall at 0.9, the recall of `verified`, and how often an absent object gets a hit over 0.5."""
    present = [(case, chances) for case, chances in scored if case.setting.startswith("present")]
    sure = np.concatenate([case.labels[chances >= 0.9] for case, chances in present])
    relevant = sum(case.relevant for case, _ in present)
    verified = sum((case.labels & case.verified).sum() for case, _ in present)
    cells = [f"{sure.mean() if len(sure) else 0:.0%}", f"{sure.sum() / relevant:.0%}", f"{verified / relevant:.0%}"]
    for setting in ("elsewhere", "taken out", "small"):
        absent = [chances for case, chances in scored if case.setting.startswith(setting) and not case.relevant]
        cells.append(f"{sum(chances.max(initial=0) > 0.5 for chances in absent)} of {len(absent)}")
    return cells


def plot(panels: dict[str, Scored]) -> bytes:
    """The reliability diagram of each set."""
    figure = Figure((10, 4.8), layout="constrained")
    for panel, (title, scored) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        panel.plot([0, 1], [0, 1], ":", color="0.4")
        for name in sorted({case.set for case, _ in scored}):
            labels = np.concatenate([case.labels for case, _ in scored if case.set == name])
            chances = np.concatenate([own for case, own in scored if case.set == name])
            bins = [own for number in range(1, len(BINS)) if (own := np.digitize(chances, BINS, True) == number).any()]
            panel.plot([chances[own].mean() for own in bins], [labels[own].mean() for own in bins], "o-", label=name)
        panel.set(title=f"fitted on {title}", xlabel="confidence", ylabel="share of those hits that are right")
    panel.legend(frameon=False)
    return png(figure)


def report(found: Sequence[Case], plot_path: Path | None, write: bool) -> None:
    """Print the table, and write what was asked for."""
    kinds, rows = {kind: [case for case in found if case.kind == kind] for kind in {case.kind for case in found}}, []
    panels = {"other objects": held_out(kinds["example"], "half"), "other sets": held_out(kinds["example"], "set")}
    tests = {("example", title): scored for title, scored in panels.items()}
    tests |= {(kind, "other objects"): held_out(kinds[kind], "half") for kind in ("without_semantics", "words")}
    for heading, scored in tests.items():
        for name in sorted({case.set for case, _ in scored}):
            rows.append([*heading, f"`{name}`", *summary([entry for entry in scored if entry[0].set == name])])
    if plot_path:
        plot_path.write_bytes(plot(panels))
    absent = [f"over 0.5 when {where}" for where in ("asked elsewhere", "taken out", "absent from a few files")]
    print_markdown(["query", "fitted on", "set", "right at 0.9", "found at 0.9", "found by `verified`", *absent], rows)
    if write:
        models = {kind: fit(examples)._asdict() for kind, examples in sorted(kinds.items())}
        rounded = {kind: {name: own.round(4).tolist() for name, own in model.items()} for kind, model in models.items()}
        Path(confidence.__file__).with_name(confidence.FILE).write_text(json.dumps(rounded) + "\n")


def main() -> None:
    parser = options(__doc__, (*SETS, "tracks"))
    parser.add_argument("--named", nargs="+", default=["logos"], help="sets whose topics are named after their objects")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    snapshots = {name: Service(indexed(given, name)).snapshot() for name in given.sets}
    haystack = Service(given.work / "haystack").snapshot() if (given.work / "haystack").exists() else None
    report(list(cases(given, snapshots, haystack)), given.plot, given.write)


if __name__ == "__main__":
    main()
