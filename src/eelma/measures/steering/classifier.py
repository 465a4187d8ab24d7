"""What the classifiers share: the runs that they are fitted on, and the way from their scores to bits."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import log_softmax

from eelma.measures.steering.runs import Runs
from eelma.measures.steering.text import Vocabulary
from eelma.stats.arrays import Flags, Floats, Ints, pieces
from eelma.stats.solvers import minimise

NEVER = -1e4  # the log-probability of what is no candidate

_CELLS = 2_000_000  # scores that are held at once


@dataclass(frozen=True, eq=False)
class TaskGroup:
    """Runs whose tasks are told apart from each other. Tasks, sources and votes are numbered from 0.

    A fold holds the same source, or the same trial of it, for every task. So every candidate loses a run
    alike, and no agent's style is missing from the true task alone.
    """

    runs: Runs
    task: Ints
    source: Ints
    fold: Ints  # a classifier may join folds, and never splits one
    vote: Ints  # equal for runs that count as one
    weight: Floats  # its share of that vote
    teaches: Flags  # one run of each vote
    many_trials: bool

    @cached_property
    def tasks(self) -> int:
        return int(self.task.max()) + 1

    @cached_property
    def prior(self) -> Floats:
        return np.asarray(np.bincount(self.task, self.weight) / self.weight.sum())


class Scores(NamedTuple):
    """Bits for each episode."""

    bits: Floats
    ceiling: Floats  # what the first observation left to be told of its task
    entropy: Floats  # what there was to tell before that


class Classifier(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    def scores(self, runs: Runs, task: Ints) -> Scores:
        """For episodes that it has never seen. A classifier of goal text does not read `task`."""


class Fitted(NamedTuple):
    held_out: Scores
    missed: Floats  # the bias allowance: on average, the truth may lie this far above the held-out bits
    classifier: Classifier


class Choices(NamedTuple):
    """Rows in each of which one candidate is the true one."""

    scores: Floats  # [row, candidate, kind of score]
    log_prior: Floats  # [row, candidate]
    truth: Ints
    weight: Floats

    def where(self, rows: Ints) -> "Choices":
        return Choices(self.scores[rows], self.log_prior[rows], self.truth[rows], self.weight[rows])


def chunks(rows: Ints, width: int) -> list[Ints]:
    """The rows in pieces whose scores fit in memory."""
    return pieces(rows, max(_CELLS // width, 1))


def of_truth(values: Floats, truth: Ints) -> Floats:
    return values[np.arange(len(truth)), truth]


def ratio(logits: Floats, log_prior: Floats, truth: Ints) -> Floats:
    """How many times likelier the logits make the true candidate than its prior does."""
    posterior = log_softmax(log_prior + logits, 1)
    return np.exp(of_truth(posterior, truth) - of_truth(log_prior, truth), dtype=float)


def bits(ratios: Floats, trust: Floats | float) -> Floats:
    """The log-ratio of a classifier that follows its scores with the chance `trust`, and else the prior."""
    return np.asarray(np.log2(1 - trust + trust * ratios))


def informed(log_prior: Floats, logits: Floats, doubt: float) -> Floats:
    """The prior once the first observation has been seen."""
    followed, kept = log_softmax(log_prior + logits, 1) + math.log1p(-doubt), log_prior + math.log(doubt)
    # It is `logaddexp`, which takes several times as long.
    return np.asarray(np.maximum(followed, kept) + np.log(1 + np.exp(-abs(followed - kept))), np.float32)


def fit_weights(choices: Choices, centre: Floats, precision: float, start: Floats | None = None) -> Floats:
    """A conditional logit (McFadden, 1974) with a Gaussian prior around `centre`."""
    scores, log_prior, truth, weight = choices
    chosen, by_kind = weight @ of_truth(scores, truth), np.ascontiguousarray(np.moveaxis(scores, 2, 0))
    flat, share = by_kind.reshape(len(centre), -1), weight[:, None].astype(scores.dtype)

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_chance = log_softmax(log_prior + (weights.astype(flat.dtype) @ flat).reshape(log_prior.shape), 1)
        expected = flat @ (np.exp(log_chance) * share).ravel()
        pull = precision * (weights - centre)
        fit = weight @ of_truth(log_chance, truth)
        return float(pull @ (weights - centre) / 2 - fit), expected - chosen + pull

    even = np.full(scores.shape[1], 1 / scores.shape[1], scores.dtype)  # a product is far faster than `var`
    curvature = (by_kind**2 @ even - (by_kind @ even) ** 2).clip(0) @ weight + precision
    start = centre if start is None else start
    return minimise(loss, start, 1 / curvature, tolerance=0, most_iterations=100)[0]
