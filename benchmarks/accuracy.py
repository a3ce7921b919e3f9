"""mAP of modes on the retrieval sets, through `resight run` with default settings.

python -m benchmarks.accuracy DATA [--modes hybrid bow cnn ebow sift] [--engine URL]
"""

from benchmarks.common import indexed, judgements, mean_ap, options, print_markdown, resight
from search_api.evaluation.judgements import parse_run


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--modes", nargs="+", default=["hybrid", "bow", "cnn", "ebow", "sift"])
    parser.add_argument("--engine", default="embedded")
    given = parser.parse_args()
    scores: dict[str, list[float]] = {mode: [] for mode in given.modes}
    for name in given.sets:
        collection, topics = indexed(given, name, given.engine), given.data / name / "topics.csv"
        for mode in given.modes:
            path = given.work / "runs" / f"{name}-{mode}.run"
            resight("run", topics, "-c", collection, "--mode", mode, "-o", path)
            run = parse_run(path.read_text(), path.name, mode)
            scores[mode].append(mean_ap(run, judgements(given, name)))
            print(f"{name}, {mode}: {scores[mode][-1]:.2f}", flush=True)
    print_markdown(["mode", *given.sets], [[f"`{mode}`", *own] for mode, own in scores.items()])


if __name__ == "__main__":
    main()
