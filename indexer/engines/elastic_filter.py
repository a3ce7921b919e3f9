"""Facts and filters in Elasticsearch's terms. The fields are those of `mappings/index.json`."""

from collections.abc import Sequence
from typing import Any

from indexer.store.filters import Facts, Filter
from indexer.store.terms import TermRange

Clause = dict[str, Any]


def fact_fields(facts: Facts) -> dict[str, Any]:
    """The part of a document that filters look at."""
    return {
        "source": facts.source,
        "path": facts.path,
        "kind": facts.kind,
        "date": facts.date,
        "added": facts.added,
        "metadata": list(facts.terms),
    }


def filter_clauses(where: Filter) -> list[Clause]:
    """What must all hold. There are at most 5 clauses, and one more for each field and each range of own metadata."""
    clauses: list[Clause] = []
    if where.sources:
        clauses.append({"terms": {"source": where.sources}})
    if where.path_prefix:
        clauses.append({"prefix": {"path": where.path_prefix}})
    if where.kind:
        clauses.append({"term": {"kind": where.kind}})
    for name, (first, last) in where.periods.items():
        if bounds := {end: second for end, second in (("gte", first), ("lte", last)) if second is not None}:
            clauses.append({"range": {name: bounds}})
    return clauses + [_any_of(alternatives) for alternatives in where.metadata]


def _any_of(ranges: Sequence[TermRange]) -> Clause:
    clauses: list[Clause] = [
        {"range": {"metadata": {"gte": first, "lte": last}}} for first, last in ranges if first != last
    ]
    if terms := [first for first, last in ranges if first == last]:
        clauses.append({"terms": {"metadata": terms}})
    return clauses[0] if len(clauses) == 1 else {"bool": {"should": clauses, "minimum_should_match": 1}}
