"""The feedback methods: the default, and the thesis's three on global vectors."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from indexer.encoding.generation import REGION, WHOLE
from indexer.features.vectors import unit
from indexer.parallel import each
from indexer.store.filters import Filter
from indexer.store.frames import load_keypoints
from search_api.retrieval.feedback.training import TrainingSet
from search_api.retrieval.fusion.terms import above_chance
from search_api.retrieval.modes.bow import KeypointQuery
from search_api.retrieval.question import MAX_EXAMPLES
from search_api.retrieval.scoring.global_vectors import GlobalViews
from search_api.retrieval.scoring.pool import Pool
from search_api.retrieval.scoring.vectors import similarities, stored_vectors
from search_api.retrieval.shortlist.vectors import nearest


class Method(Protocol):
    """What has been learnt from the judged frames."""

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The keys of frames to score beside those of the first search."""

    def rescore(self, pool: Pool, first: np.ndarray) -> np.ndarray:
        """New scores for the pool, whose frames had the scores `first`."""


def _nearest(judged: TrainingSet, field: str, vector: np.ndarray, count: int, where: Filter) -> np.ndarray:
    return nearest(judged.snapshot, judged.snapshot.index, field, unit(vector), count, where)


def _whole(pool: Pool) -> np.ndarray:
    return stored_vectors(pool, WHOLE)[:, 0]


class Auto:
    """Adds further opinions to the first search's: ridge regression on the judged regions and on each global network's
    vectors, kernel regression on the class tokens, and the keypoints in confirmed boxes."""

    def __init__(self, judged: TrainingSet) -> None:
        self.judged, self.tuned = judged, judged.snapshot.settings.feedback
        self.region = _ridge_direction(judged.regions, judged.labels, 1.0)
        self.directions = {
            network: _ridge_direction(vectors, labels, self.tuned.global_ridge)
            for network, (vectors, labels) in judged.global_vectors.items()
        }
        self.known = np.vstack([judged.whole, judged.background])
        labels = np.concatenate([judged.labels, np.zeros(len(judged.background))])
        self.shares = np.linalg.solve(self._kernel(self.known) + self.tuned.kernel_ridge * np.eye(len(labels)), labels)
        confirmed = judged.confirmed[: self.tuned.confirmed_queries]
        self.keypoint_queries = each(lambda pair: self._keypoint_query(*pair), confirmed)

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """Each opinion names some."""
        found = [query.by_tokens(max(1, depth // 10), where) for query in self.keypoint_queries]
        found.append(_nearest(self.judged, REGION, self.region, depth // 2, where))
        found.append(_nearest(self.judged, WHOLE, self.shares @ self.known, depth // 4, where))
        found += [_nearest(self.judged, network, own, depth // 4, where) for network, own in self.directions.items()]
        return np.concatenate(found)

    def rescore(self, pool: Pool, first: np.ndarray) -> np.ndarray:
        """The weighted sum of the `opinions`."""
        return np.sum([weight * scores for weight, scores in self.opinions(pool, first)], axis=0)

    def opinions(self, pool: Pool, first: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """Each one's weight, and its scores on a common scale."""
        tuned, global_spread = self.tuned, pool.snapshot.settings.fusion.global_spread
        by_region = similarities(pool, REGION, self.region[None])[0][:, 0]
        by_class_token = self._kernel(_whole(pool)) @ self.shares
        matched = [query.score(pool).scores for query in self.keypoint_queries]
        by_keypoints = np.max([np.zeros(len(pool)), *(above_chance(pool, own)(own) for own in matched)], axis=0)
        by_networks = [np.nan_to_num(GlobalViews.of(pool, name).cosines(own)) for name, own in self.directions.items()]
        return [
            (tuned.first_weight, pool.standard(first, float(first.std()) or 1)),
            (tuned.region_weight, pool.standard(by_region, tuned.region_spread)),
            (tuned.whole_weight, pool.standard(by_class_token, tuned.kernel_spread)),
            (tuned.confirmed_weight, by_keypoints),
            *((tuned.network_weight, pool.standard(cosines, global_spread)) for cosines in by_networks),
        ]

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        return np.exp(self.tuned.kernel_sharpness * (vectors @ self.known.T - 1))

    def _keypoint_query(self, row: int, box: np.ndarray) -> KeypointQuery:
        snapshot = self.judged.snapshot
        stored = load_keypoints(snapshot.collection, snapshot.table.frame(row))
        inside = stored.within(*box * ((stored.width, stored.height) * 2))
        largest = np.argsort(-inside.geometry[:, 2])[: self.tuned.confirmed_keypoints]
        return KeypointQuery.of(snapshot, inside.select(largest))


def _ridge_direction(vectors: np.ndarray, labels: np.ndarray, ridge: float) -> np.ndarray:
    """Solved among the vectors, of which there are usually far fewer than dimensions."""
    return unit(np.linalg.solve(vectors @ vectors.T + ridge * np.eye(len(vectors)), labels) @ vectors).astype(
        np.float32
    )


class Expansion:
    """Each relevant frame is one more example, and a frame scores by the nearest."""

    def __init__(self, judged: TrainingSet) -> None:
        self.judged, self.examples = judged, judged.whole[judged.labels]

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """The nearest frames of the latest examples."""
        asked = self.examples[-MAX_EXAMPLES:]
        return np.concatenate([_nearest(self.judged, WHOLE, vector, depth // len(asked), where) for vector in asked])

    def rescore(self, pool: Pool, first: np.ndarray) -> np.ndarray:
        """The cosine with the nearest example."""
        return (_whole(pool) @ self.examples.T).max(axis=1)


class Svm:
    """Until a frame is rejected, the background stands in for the negatives."""

    def __init__(self, kernel: str, judged: TrainingSet) -> None:
        from sklearn.svm import SVC

        vectors, labels = judged.whole, judged.labels
        if labels.all():
            others = judged.background if len(judged.background) else np.zeros_like(vectors[:1])
            vectors, labels = np.vstack([vectors, others]), np.concatenate([labels, np.zeros(len(others), bool)])
        self.judged, self.model = judged, SVC(kernel=kernel, class_weight="balanced").fit(vectors, labels)

    def candidates(self, depth: int, where: Filter) -> np.ndarray:
        """Along the linear SVM's normal, which for the RBF kernel is a first approximation."""
        return _nearest(self.judged, WHOLE, self.model.dual_coef_[0] @ self.model.support_vectors_, depth, where)

    def rescore(self, pool: Pool, first: np.ndarray) -> np.ndarray:
        """The distance from the SVM's boundary."""
        return self.model.decision_function(_whole(pool))


METHODS: dict[str, Callable[[TrainingSet], Method]] = {
    "auto": Auto,
    "expansion": Expansion,
    "linear-svm": partial(Svm, "linear"),
    "rbf-svm": partial(Svm, "rbf"),
}
