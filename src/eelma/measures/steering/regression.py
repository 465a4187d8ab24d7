"""Linear predictions from the phrases of a text."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from eelma.measures.steering.softmax import log_softmax
from eelma.stats.arrays import Floats, Ints

_PHRASES = 400  # that enter a regression, unless there are more than half as many targets
_CENTROID_PHRASES = 4096
_WEIGHT_DECAY, _ITERATIONS = 0.1, 40  # of the logistic regression
_ROUNDS = 6  # of re-estimating each phrase's prior variance; more change little


@dataclass(frozen=True, eq=False)
class Linear:
    columns: Ints
    weights: Floats  # [column, target]
    offset: Floats

    def __call__(self, texts: sparse.csr_array) -> Floats:
        return np.asarray(texts[:, self.columns] @ self.weights + self.offset)

    def mapped(self, matrix: Floats) -> "Linear":
        """The same predictions, multiplied by a matrix."""
        return Linear(
            self.columns,
            (self.weights @ matrix).astype(np.float32),
            (self.offset @ matrix).astype(np.float32),
        )


class _Moments(NamedTuple):
    columns: Ints
    mean: Floats
    cross: Floats  # [column, target]: sums of products around the means
    spread: Floats  # the sum of squares of the episodes' means


def regress(texts: sparse.csr_array, mixture: sparse.csr_array, targets: Floats) -> Linear:
    """Predict each episode's targets, less their mean, from a text drawn by its row of `mixture`.

    The targets have unit variance. This is ridge regression with a penalty for each phrase, set by automatic
    relevance determination (MacKay, 1992; Tipping, 2001). It drops the many phrases that are mere wording.
    """
    columns, mean, cross, spread = _strongest(mixture @ texts, targets, max(_PHRASES, 2 * targets.shape[1]))
    chosen, uses = texts[:, columns].astype(float), mixture.sum(0)
    gram = (chosen.T @ sparse.diags_array(uses) @ chosen).toarray() - uses.sum() * np.outer(mean, mean)
    # Averaging over an episode's futures removes this much of the noise that one drawn future would have.
    noise = np.median(spread / np.diag(gram).clip(1e-9)) if len(columns) else 1
    penalty, weights = np.full(len(columns), 3.0 * noise * targets.shape[1]), cross
    for _ in range(_ROUNDS if len(columns) else 0):
        inverse = linalg.inv(gram + np.diag(penalty), check_finite=False)
        weights = inverse @ cross
        determined = 1 - np.diag(inverse) * penalty
        penalty = (noise * determined.clip(1e-9) / (weights**2).mean(1).clip(1e-18)).clip(1e-3, 1e9)
    return Linear(columns, weights.astype(np.float32), (-mean @ weights).astype(np.float32))


def logistic(texts: sparse.csr_array, visits: sparse.csr_array, linear: Linear) -> Linear:
    """log p(task | text) / p(task), up to a constant. `visits` is [task, text].

    Where a state is made of several things, their evidence multiplies, which a linear regression cannot
    show. This one takes over its phrases, and penalises less those that it found relevant.
    """
    from scipy.optimize import minimize

    counts, scales = visits.T.toarray().astype(float), (linear.weights.astype(float) ** 2).mean(1) ** 0.25
    totals, log_prior = counts.sum(1, keepdims=True), np.log((counts.sum(0) + 1e-3) / counts.sum())
    scaled = texts[:, linear.columns] @ sparse.diags_array(scales)
    inputs = sparse.hstack([scaled, np.ones((len(counts), 1))], "csr")

    def loss(flat: Floats) -> tuple[float, Floats]:
        log_chance = log_softmax(log_prior + inputs @ flat.reshape(inputs.shape[1], -1))
        slope = (inputs.T @ (totals * np.exp(log_chance) - counts)).ravel()
        return _WEIGHT_DECAY / 2 * flat @ flat - (counts * log_chance).sum(), slope + _WEIGHT_DECAY * flat

    start = np.zeros(inputs.shape[1] * len(log_prior))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
    weights = found.reshape(inputs.shape[1], -1)
    return Linear(
        linear.columns, (weights[:-1] * scales[:, None]).astype(np.float32), weights[-1].astype(np.float32)
    )


def centroids(texts: sparse.csr_array, mixture: sparse.csr_array, targets: Floats) -> Linear:
    """The product with each target's mean text, less that with the mean of all. It suits rare words."""
    columns, mean, cross, _ = _strongest(mixture @ texts, targets, _CENTROID_PHRASES)
    weights = cross / len(targets)
    return Linear(columns, weights.astype(np.float32), (-mean @ weights).astype(np.float32))


def _strongest(means: sparse.csr_array, targets: Floats, most: int) -> _Moments:
    """The phrases that vary most with the targets, by their F statistic. Of equal ones, one is kept."""
    means = means.astype(float)
    count, mean = len(targets), means.sum(0) / len(targets)
    spread = means.power(2).sum(0) - count * mean**2
    cross = np.asarray(means.T @ (targets - targets.mean(0)))
    strength = (cross**2).mean(1) / spread.clip(1e-6)
    _, distinct = np.unique((np.random.default_rng(0).random(count) @ means).round(9), return_index=True)
    distinct = distinct[spread[distinct] > 1e-6 * (1 + count * mean[distinct] ** 2)]
    columns = distinct[np.argsort(-strength[distinct], kind="stable")[:most]]
    return _Moments(columns, mean[columns], cross[columns], spread[columns])
