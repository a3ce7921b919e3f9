"""How far can `verified` be trusted? Topics are asked of their own set, and of another, where the object is absent.

python -m benchmarks.verified DATA
"""

from benchmarks.common import indexed, judgements, options, print_markdown
from search_api.evaluation.topics import read_topics
from search_api.retrieval.modes import parse_mode
from search_api.retrieval.question import Question
from search_api.service import Service


def main() -> None:
    given, rows = options(__doc__, ("landmarks", "logos")).parse_args(), []
    services = {name: Service(indexed(given, name)) for name in given.sets}
    for asked in given.sets:
        topics, grades = read_topics(given.data / asked / "topics.csv"), judgements(given, asked)
        questions = [Question(topic.examples(), top=1000, verified_only=True) for topic in topics]
        for name, service in services.items():
            found = service.search_all(parse_mode("bow"), questions)
            own = [
                grades[topic.id].get(hit.document, 0) for topic, hits in zip(topics, found, strict=True) for hit in hits
            ]
            right, wrong = sum(grade > 0 for grade in own), own.count(0)
            relevant = sum(grade > 0 for topic in topics for grade in grades[topic.id].values()) * (name == asked)
            rows.append([asked, name, f"{sum(map(bool, found))} of {len(topics)}", f"{right} of {relevant}", wrong])
    print_markdown(["topics", "collection", "topics with a verified hit", "relevant verified", "others verified"], rows)


if __name__ == "__main__":
    main()
