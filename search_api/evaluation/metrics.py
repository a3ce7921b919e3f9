"""trec_eval's measures, through ir-measures, and the significance of their differences."""

import ir_measures
import numpy as np
import pandas as pd
from ir_measures import AP, IPrec, P, R
from scipy.stats import permutation_test

from search_api.evaluation.documents import JudgedDocuments
from search_api.evaluation.judgements import Judgements
from search_api.evaluation.runs import RUN_DEPTH, Run, falling

RECALLS = [level / 10 for level in range(11)]
MEASURES = {"AP": AP, "P@10": P @ 10, "recall": R @ RUN_DEPTH} | {f"P at recall {r}": IPrec @ r for r in RECALLS}


def aligned(run: Run, judgements: Judgements) -> Run:
    """The run's top 1,000 under the names that the judgements use."""
    topics = {}
    for topic, ranked in run.topics.items():
        judged = JudgedDocuments(judgements.get(topic, ()))
        topics[topic] = falling((judged.match(document), score) for document, score in ranked)[:RUN_DEPTH]
    return Run(run.name, topics)


def measure(run: Run, judgements: Judgements) -> pd.DataFrame:
    """A row for each judged topic and a column for each measure, in percent. A topic that the run lacks scores 0."""
    kept = {topic: {doc: grade for doc, grade in grades.items() if grade >= 0} for topic, grades in judgements.items()}
    scores = {
        topic: {doc: float(-rank) for rank, (doc, _) in enumerate(run.topics.get(topic, ())) if grades.get(doc, 0) >= 0}
        for topic, grades in judgements.items()
    }
    names = {measure: name for name, measure in MEASURES.items()}
    values: dict[str, dict[str, float]] = {name: {} for name in MEASURES}
    for result in ir_measures.pytrec_eval.iter_calc(list(names), kept, {t: own for t, own in scores.items() if own}):
        values[names[result.measure]][result.query_id] = 100 * result.value
    return pd.DataFrame(values, index=pd.Index(list(judgements), name="topic"), dtype=float).fillna(0)


def p_value(first: pd.Series, second: pd.Series) -> float:
    """Two-sided paired randomisation test: the chance of so large a mean difference if the two runs were as good."""
    differences = (first - second).to_numpy()
    if len(differences) < 2 or not differences.any():
        return 1.0
    return float(permutation_test((differences,), np.mean, permutation_type="samples", batch=1000, rng=0).pvalue)
