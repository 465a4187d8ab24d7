"""From scores of candidate tasks to bits, and the few weights that turn scores into honest probabilities."""

from typing import NamedTuple

import numpy as np

from eelma.stats.arrays import Floats, Ints

NEVER = -1e4  # the log-probability of what is no candidate
COSINE = 10  # puts a cosine on the scale of a log-probability, so that one penalty suits both

_DOUBT = 0.002  # the share of the prior that every judge keeps, which bounds a wrong guess at -9 bits


class Choices(NamedTuple):
    """Rows in each of which one candidate is the true one."""

    scores: Floats  # [row, candidate, kind of score]
    log_prior: Floats  # [row, candidate]
    truth: Ints
    weight: Floats

    def where(self, rows: Ints) -> "Choices":
        return Choices(self.scores[rows], self.log_prior[rows], self.truth[rows], self.weight[rows])


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def of_truth(values: Floats, truth: Ints) -> Floats:
    return values[np.arange(len(truth)), truth]


def ratio(logits: Floats, log_prior: Floats, truth: Ints) -> Floats:
    """How many times likelier the logits make the true candidate than its prior does."""
    return np.exp(of_truth(log_softmax(log_prior + logits), truth) - of_truth(log_prior, truth), dtype=float)


def bits(ratios: Floats, trust: Floats | float = 1) -> Floats:
    """The log-ratio of a judge that follows its scores with the chance `trust`, and else the prior."""
    trust = (1 - _DOUBT) * trust
    return np.asarray(np.log2(1 - trust + trust * ratios))


def informed(log_prior: Floats, logits: Floats) -> Floats:
    """The prior once the first observation has been seen."""
    followed = log_softmax(log_prior + logits) + np.log1p(-_DOUBT)
    return np.asarray(np.logaddexp(followed, log_prior + np.log(_DOUBT)))


def fit_weights(choices: Choices, centre: Floats, precision: float, start: Floats | None = None) -> Floats:
    """A conditional logit (McFadden, 1974) with a Gaussian prior around `centre`, by Newton's method."""
    scores, log_prior, truth, weight = choices
    chosen = weight @ scores[np.arange(len(truth)), truth]

    def evaluated(weights: Floats) -> tuple[float, Floats]:
        log_chance = log_softmax(log_prior + scores @ weights.astype(scores.dtype))
        loss = precision / 2 * ((weights - centre) ** 2).sum() - weight @ of_truth(log_chance, truth)
        return loss, np.exp(log_chance)

    weights = centre if start is None else start
    loss, chance = evaluated(weights)
    for _ in range(50):
        weighted = scores * chance[:, :, None]
        means = weighted.sum(1, dtype=float)
        slope = weight @ means - chosen + precision * (weights - centre)
        squares = np.tensordot(weight, weighted.transpose(0, 2, 1) @ scores, 1)
        step = np.linalg.lstsq(squares - (means.T * weight) @ means + precision * np.eye(len(centre)), slope)[
            0
        ]
        if slope @ step < 0.01:  # nats over all rows together
            break
        while (tried := evaluated(weights - step))[0] > loss and slope @ step > 0.01:
            step /= 2
        weights, (loss, chance) = weights - step, tried
    return weights
