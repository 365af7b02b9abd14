"""Logistic regression on a handful of named signals. It is stored as plain JSON, so scoring needs no library."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

Weights = Mapping[str, float]
"""A weight for each signal, and the intercept under `bias`."""


def predict(weights: Weights, signals: Mapping[str, float]) -> float:
    """Return the probability for these signals. A signal that has no weight is ignored."""
    total = weights["bias"] + sum(weights.get(name, 0.0) * value for name, value in signals.items())
    return 0.5 * (1 + math.tanh(total / 2))


def logit(probability: float) -> float:
    """Return the log-odds of a probability, clipped so that 0 and 1 give finite values."""
    clipped = min(max(probability, 0.001), 0.999)
    return math.log(clipped / (1 - clipped))


def fit(rows: Sequence[Mapping[str, float]], labels: Sequence[bool], prior: Weights | None = None) -> dict[str, float]:
    """Return the weights that fit the labels, by Newton's method.

    A unit Gaussian prior is centred on `prior`, or on zero, so a small sample moves the weights little.
    """
    names = ["bias", *sorted({name for row in (*rows, prior or {}) for name in row} - {"bias"})]
    x = np.array([[1.0, *(row.get(name, 0.0) for name in names[1:])] for row in rows]).reshape(-1, len(names))
    y, centre = np.array(labels, dtype=float), np.array([(prior or {}).get(name, 0.0) for name in names])

    def loss(weights: np.ndarray) -> float:
        return float(np.logaddexp(0, x @ weights).sum() - y @ x @ weights + ((weights - centre) ** 2).sum() / 2)

    weights = np.zeros(len(names))
    for _ in range(100):
        p = 0.5 * (1 + np.tanh(x @ weights / 2))
        curvature = (x.T * (p * (1 - p))) @ x + np.eye(len(names))
        step = np.linalg.solve(curvature, x.T @ (p - y) + weights - centre)
        while loss(weights - step) > loss(weights):  # a full step overshoots where the curve is flat, and may cycle
            step /= 2
        weights -= step
        if np.abs(step).max() < 1e-7:
            break
    return {name: round(float(weight), 4) for name, weight in zip(names, weights, strict=True)}
