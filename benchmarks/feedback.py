"""Simulated relevance feedback: mAP against effort for each method.

    python -m benchmarks.feedback DATA [--plot docs/images/feedback.png]

As in the thesis, a simulated user judges the top of the first ranking, by the set's labels, so every method learns from
the same frames. Only frames not yet judged are scored, and the first ranking is scored with the same frames removed. A
topic drops out once all its relevant frames are judged. Frames with a negative grade are passed over.
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import indexed, judgements, mean_ap, options, print_markdown
from indexer.parallel import each
from search_api.evaluation.judgements import Judgements
from search_api.evaluation.plots import png
from search_api.evaluation.runs import RUN_DEPTH, Run, falling
from search_api.evaluation.topics import Topic, read_topics
from search_api.retrieval.feedback.methods import METHODS
from search_api.retrieval.hits import document
from search_api.retrieval.modes import DEFAULT_MODE, parse_mode
from search_api.retrieval.question import Feedback, Question
from search_api.retrieval.search import Search
from search_api.retrieval.snapshot import Snapshot
from search_api.service.core import Service

EFFORTS, REPORTED = (5, 10, 20, 30), 20


def simulate(
    snapshot: Snapshot, topic: Topic, grades: dict[str, int]
) -> dict[tuple[str, int], tuple[list, list, dict]]:
    """By method and effort: the ranking, the first ranking, and the grades with -1 for all that was judged."""
    mode, question, outcomes = parse_mode(DEFAULT_MODE), Question(topic.examples(), top=RUN_DEPTH), {}
    queries = mode.queries(snapshot, question.examples)

    def search(feedback: Feedback) -> dict[str, str]:
        page = Search(snapshot, mode, queries, replace(question, feedback=feedback)).page()
        return {document(snapshot.table, found.row): snapshot.table.frame(found.row) for found in page}

    first = search(Feedback())
    for effort in EFFORTS:
        judged = [name for name in first if grades.get(name, 0) >= 0][:effort]
        relevant = list(dict.fromkeys(first[name] for name in judged if grades.get(name, 0) > 0))
        rejected = list({first[name] for name in judged} - set(relevant))
        for method in METHODS:
            hits = search(Feedback(relevant, rejected, method))
            outcomes[method, effort] = list(hits), list(first), grades | dict.fromkeys(judged, -1)
    return outcomes


def study(collection: Path, topics: list[Topic], grades: Judgements) -> pd.DataFrame:
    snapshot, rows = Service(collection).snapshot(), []
    assert snapshot
    outcomes = dict(
        zip([topic.id for topic in topics], each(lambda t: simulate(snapshot, t, grades[t.id]), topics), strict=True)
    )
    for key in outcomes[topics[0].id]:
        left = {topic: own[key][2] for topic, own in outcomes.items() if max(own[key][2].values()) > 0}
        runs = (
            Run("", {t: falling((name, 0.0) for name in outcomes[t][key][which]) for t in left}) for which in (0, 1)
        )
        rows.append((*key, *(mean_ap(run, left) for run in runs), len(left)))
    table = pd.DataFrame(rows, columns=["method", "effort", "mAP", "first", "topics"])
    return table.assign(removed=100 * (table["mAP"] - table["first"]) / (100 - table["first"]))


def plot(tables: dict[str, pd.DataFrame]) -> bytes:
    figure = Figure((4.6 * len(tables), 4), layout="constrained")
    for panel, (name, table) in zip(figure.subplots(1, len(tables), squeeze=False)[0], tables.items(), strict=True):
        for method, own in table.groupby("method", sort=False):
            panel.plot(own["effort"], own["mAP"], marker="o", label=method)
        panel.plot(own["effort"], own["first"], ":", color="0.3", label="first ranking")
        panel.set(
            title=name, xlabel="judgements", ylabel="mAP on what is not yet judged", xticks=EFFORTS, ylim=(0, 100)
        )
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return png(figure)


def main() -> None:
    parser = options(__doc__, ("landmarks", "logos"))
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    tables = {
        name: study(indexed(given, name), read_topics(given.data / name / "topics.csv"), judgements(given, name))
        for name in given.sets
    }
    rows = [
        [name, f"`{row.method}`", row.topics, row.first, row.mAP, f"{row.removed:.0f} %"]
        for name, table in tables.items()
        for row in table[table["effort"] == REPORTED].itertuples()
    ]
    print_markdown(["set", "method", "topics", "first ranking", f"after {REPORTED} judgements", "error removed"], rows)
    if given.plot:
        given.plot.write_bytes(plot(tables))


if __name__ == "__main__":
    main()
