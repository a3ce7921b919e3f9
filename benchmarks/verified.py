"""How far can `verified` be trusted? Topics are asked of their own set, and of the others, where the object is absent.

    python -m benchmarks.verified DATA

The rule's constants were chosen on those topics. The photographs of `berkeley` and `coco` were no queries in that: each
is asked of all three sets, whole and then by the box of its first object.
"""

from pathlib import Path

from benchmarks.common import judgements, options, print_markdown
from benchmarks.scale.archive import real, set_root
from indexer.parallel import slices
from search_api.evaluation.topics import read_topics
from search_api.retrieval.examples import Example
from search_api.retrieval.hits import Hit
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import Conditions, Question
from search_api.service.core import Service
from search_api.values.originals import from_file
from search_api.values.regions import bounds, read_mask


def unseen(data: Path) -> list[Example]:
    examples = []
    for image in sorted([*data.glob("berkeley/images/*"), *data.glob("coco/images/*")]):
        mask = read_mask(min(image.parent.parent.glob(f"masks/{image.stem}_*")))
        examples += [Example(from_file(image)), Example(from_file(image), bounds(mask))]
    return examples


def main() -> None:
    given, rows = options(__doc__).parse_args(), []
    service = Service(real(given))
    sources = {source.root: source.name for source in service.table().sources.values()}

    def verified(examples: list[Example], sets: list[str]) -> list[list[Hit]]:
        where = Conditions([sources[set_root(given, name)] for name in sets])
        questions = [Question([example], top=1000, conditions=where, verified_only=True) for example in examples]
        parts = slices(len(questions), 16, 16)
        return [hits for part in parts for hits in service.search_all(parse_mode("bow"), questions[part])]

    for name in given.sets:
        topics, grades = read_topics(given.data / name / "topics.csv"), judgements(given, name)
        examples = [topic.examples()[0] for topic in topics]
        found = zip(topics, verified(examples, [name]), strict=True)
        own = [grades[topic.id].get(hit.path, 0) for topic, hits in found for hit in hits]
        relevant = sum(grade > 0 for topic in topics for grade in grades[topic.id].values())
        absent = verified(examples, [other for other in given.sets if other != name])
        right = f"{sum(grade > 0 for grade in own)} of {relevant}"
        rows.append([f"`{name}`", right, own.count(0), f"{sum(map(bool, absent))} of {len(topics)}"])
    absent = verified(unseen(given.data), given.sets)
    rows.append(["`berkeley`, `coco`", "", "", f"{sum(map(bool, absent))} of {len(absent)}"])
    print_markdown(["queries", "relevant verified", "others verified", "with a verified hit where absent"], rows)


if __name__ == "__main__":
    main()
