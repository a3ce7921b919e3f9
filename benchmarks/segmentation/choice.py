"""Fitting a linear score that picks the best of several masks."""

import numpy as np
from scipy.optimize import minimize

SHARPNESS = 20.0  # a mask is wanted e times as much as one whose Jaccard index is 0.05 lower
RIDGE = 0.01


def fit_choice(lists: list[tuple[dict[str, np.ndarray], np.ndarray]]) -> dict[str, float]:
    """From each list's cues and Jaccard indices: weights under which a softmax favours its best masks."""
    names = list(lists[0][0])
    tables = [np.column_stack([cues[name] for name in names]).astype(np.float32) for cues, _ in lists]
    spread = np.mean([table.std(axis=0) for table in tables], axis=0) + 1e-6
    table = np.concatenate([(table - table.mean(axis=0)) / spread for table in tables])
    gains, lengths = SHARPNESS * np.concatenate([jaccards for _, jaccards in lists]), [len(t) for t in tables]
    starts = np.cumsum(lengths) - lengths

    def softmax(scores: np.ndarray) -> tuple[float, np.ndarray]:
        peaks = np.maximum.reduceat(scores, starts)
        powers = np.exp(scores - np.repeat(peaks, lengths))
        totals = np.add.reduceat(powers, starts)
        return np.mean(peaks + np.log(totals)), powers / np.repeat(totals, lengths) / len(lists)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (table @ weights.astype(np.float32)).astype(float)
        (everything, given), (best, wanted) = softmax(scores), softmax(scores + gains)
        slope = (given - wanted).astype(np.float32) @ table
        return everything - best + RIDGE * weights @ weights, slope + 2 * RIDGE * weights

    weights = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"maxiter": 60}).x / spread
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}
