"""Fitting a linear score that picks the best of several masks."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp


def fit_choice(lists: list[tuple[dict[str, np.ndarray], np.ndarray]], ridge: float = 0.01) -> dict[str, float]:
    """Weights under which a softmax over each list's cues puts its mass where the list's log-gains are high."""
    names = list(lists[0][0])
    tables = [np.column_stack([cues[name] for name in names]).astype(np.float32) for cues, _ in lists]
    spread = np.mean([table.std(axis=0) for table in tables], axis=0) + 1e-6

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = ridge * weights @ weights, 2 * ridge * weights
        for table, (_, gains) in zip(tables, lists, strict=True):
            scores = table @ (weights / spread).astype(np.float32)
            everything, wanted = logsumexp(scores), logsumexp(scores + gains)
            value += (everything - wanted) / len(lists)
            slope += (np.exp(scores - everything) - np.exp(scores + gains - wanted)) @ table / spread / len(lists)
        return value, slope

    weights = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"maxiter": 60}).x / spread
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}
