"""How likely a frame is to show the object. A small fitted model reads that from a few signs.

Some signs do not depend on the collection at all, such as a network's raw cosine or a verified match. Others are leads
over the look-alikes on the shortlist, or say how convincing its leaders are. So a confidence compares between searches
and between collections. `benchmarks.confidence` fits the models, and writes them to `confidence.json`.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from indexer.encoding.whitening import MIN_FRAMES
from indexer.features.networks import SEMANTIC_NETWORK
from search_api.retrieval.fusion.leaders import Leaders
from search_api.retrieval.scoring.global_vectors import GlobalQuery
from search_api.retrieval.scoring.measurements import Measurements
from search_api.retrieval.scoring.pool import Pool, Scale

FILE = "confidence.json"
VERIFIED_LOG_ODDS = 2.5  # a confidence of 0.92. More than that share of verified hits is right on every set


class Model(NamedTuple):
    """A perceptron with one hidden layer, whose output is log odds."""

    hidden: np.ndarray  # (signs + 1, units), the last row being the bias
    output: np.ndarray  # (units + 1,)

    def __call__(self, signs: np.ndarray) -> np.ndarray:
        units = np.tanh(signs @ self.hidden[:-1] + self.hidden[-1])
        return units @ self.output[:-1] + self.output[-1]


@cache
def models() -> dict[str, Model]:
    """One for each kind of query: an `example`, an example in a collection `without_semantics`, and `words` alone."""
    stored = json.loads((files(__package__) / FILE).read_text())
    return {kind: Model(np.array(own["hidden"]), np.array(own["output"])) for kind, own in stored.items()}


@dataclass(frozen=True)
class Calibration:
    """What one query's shortlist says about that query."""

    semantic: GlobalQuery | None  # the example's, or else that of the words
    leaders: Leaders | None
    usual_cosine: float  # of the semantic network with the look-alikes behind the leaders
    part_scale: Scale | None
    context: tuple[float, ...] = ()  # signs of the query and the collection, which all its frames share
    fitted_signs: np.ndarray | None = None  # those of the frames that it was fitted to

    @classmethod
    def fit(cls, pool: Pool, measured: Measurements, scores: np.ndarray, asked: Sequence[GlobalQuery]) -> "Calibration":
        """From a shortlist and its fused `scores`."""
        settings, order = pool.snapshot.settings, np.argsort(-scores[: pool.listed], kind="stable")
        semantic = next((query for query in asked if query.network == SEMANTIC_NETWORK.name), None)
        leaders = Leaders.of(pool, measured, scores)
        part_scale = measured.parts and pool.scale(measured.parts.scores, settings.fusion.part_spread)
        usual_cosine = 0.0
        if semantic and leaders:
            cosines = np.sort(_cosines(measured, semantic)[: pool.listed])[::-1]
            usual_cosine = cosines[min(settings.expansion.tail_ranks[0], pool.listed // 6)]
        calibration = cls(semantic, leaders, usual_cosine, part_scale)

        own = calibration.signs(measured, scores)
        convincing = leaders.weights @ own[leaders.places] if leaders else own[order[:1]].sum(axis=0)
        support, is_whitened = leaders.support if leaders else 0, pool.snapshot.published.fitted_frames >= MIN_FRAMES
        plainness = semantic.bias if semantic else 0
        context = (*convincing, np.log1p(support), bool(leaders), is_whitened, plainness)
        return replace(calibration, context=context, fitted_signs=_with_context(own, context))

    @property
    def kind(self) -> str:
        """Which of the models reads this query's signs."""
        if not self.part_scale:
            return "words"
        return "example" if self.semantic else "without_semantics"

    def signs(self, measured: Measurements, scores: np.ndarray) -> np.ndarray:
        """(frames, signs): what the model reads."""
        nothing = np.zeros(len(scores))
        if self.leaders:
            leads = self.leaders.tail(scores).clip(0)
            signs = [
                np.arcsinh(leads.clip(max=40) / 4),
                (leads / (self.leaders.weights @ self.leaders.leads + 1)).clip(max=2),
            ]
        else:
            signs = [nothing, nothing]
        if measured.keypoints and measured.parts and measured.class_token is not None and self.part_scale:
            keypoints, parts = measured.keypoints, measured.parts
            signs += [np.log1p(keypoints.scores.clip(0, 100)), keypoints.verified, measured.class_token]
            signs += [np.sqrt(parts.scores), np.arcsinh(self.part_scale(parts.scores).clip(-2, 20) / 2)]
            signs += [np.nan_to_num(parts.boxes[:, 2:].prod(axis=1))]
        if self.semantic:
            cosines = _cosines(measured, self.semantic)
            signs += [cosines, cosines - self.usual_cosine if self.leaders else nothing]
        return _with_context(np.column_stack(signs), self.context)

    def log_odds(self, measured: Measurements, signs: np.ndarray) -> np.ndarray:
        """That the frames with these `signs` show the object."""
        log_odds = models()[self.kind](signs)
        return at_least_verified(log_odds, measured.keypoints.verified) if measured.keypoints else log_odds


def at_least_verified(log_odds: np.ndarray, verified: np.ndarray) -> np.ndarray:
    """The model never talks a verified match down, however unlike its training the other signs are."""
    return np.where(verified, np.maximum(log_odds, VERIFIED_LOG_ODDS), log_odds)


def _with_context(signs: np.ndarray, context: tuple[float, ...]) -> np.ndarray:
    return np.hstack([signs, np.broadcast_to(context, (len(signs), len(context)))])


def _cosines(measured: Measurements, semantic: GlobalQuery) -> np.ndarray:
    """Where a frame lacks the semantic vector, its class token stands in. The two cosines go roughly together."""
    cosines = measured.networks[semantic.network].raw_cosines(semantic.vector)
    return np.where(
        np.isnan(cosines), 0 if measured.class_token is None else 0.5 + 0.45 * measured.class_token, cosines
    )
