"""Learning from grades: a ridge regression of reward, which starts from the risk without grades.

Its features are hashed words, some of them paired with the run's task, so that a grade carries over to the
runs of that task which ended alike. It is a Gaussian process with a linear kernel, solved in linear time.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from eelma.measures.job import group_means, task_of
from eelma.measures.success.agreement import Bags, Keys
from eelma.measures.success.prior import Prior
from eelma.measures.success.signals import Run, words_of
from eelma.stats.arrays import Flags, Floats, Ints
from eelma.stats.solvers import minimise


@dataclass(frozen=True)
class Settings:
    """The variances are of each kind of feature's effect, as shares of the noise in one grade."""

    risk: float = 0.05  # of the slope on the risk without grades
    signals: float = 0.01  # of each signal's own slope
    agent: float = 0.03
    task: float = 0.1
    anywhere: float = 0.3  # of the order of tools, the words of the calls, and the final answer
    in_task: float = 0.4  # of each aspect in which runs of one task are alike
    correlation: float = 0.45  # of risk with failure, until the grades say otherwise
    folds: int = 20
    most_grades: int = 5000  # that are learned from, which bounds the time


SETTINGS = Settings()

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses nothing of a hash


class Features(NamedTuple):
    """The sparse part has an entry for each word of each run."""

    dense: Floats  # [run, feature]; the first is the risk that learning starts from
    fingerprint: Keys  # of each run
    run: Ints
    key: Keys
    value: Floats

    @classmethod
    def of(cls, prior: Prior, risk: Floats) -> Self:
        runs = prior.runs
        first = dict(zip(prior.task.tolist()[::-1], runs[::-1], strict=True))  # for a name that lasts
        tasks = Bags(
            [task_of(first[task].episode) or ""] if task >= 0 else [] for task in prior.task.tolist()
        )
        task_key = np.zeros(len(runs), np.uint64)
        task_key[tasks.run] = tasks.keys
        tools = Bags(map(_tools, runs))
        calls = Bags(words_of(step.action.text for step in run.worked[-8:]) for run in runs)
        groups = [
            (Bags([run.episode.agent] for run in runs), SETTINGS.agent, False),
            (tasks, SETTINGS.task, False),
            *((bags, SETTINGS.anywhere, False) for bags in (tools, calls, prior.bags["final answer"])),
            *((bags, SETTINGS.in_task, True) for bags in (tools, *prior.bags.values())),
        ]
        entries = []
        for number, (bags, variance, in_task) in enumerate(groups):
            key, value = bags.keys * _MIXER + np.uint64(number), np.sqrt(variance / bags.sizes[bags.run])
            if in_task:
                key, value = key * _MIXER + task_key[bags.run], value * (prior.task[bags.run] >= 0)
            entries.append((bags.run, key, value))
        run, key, value = map(np.concatenate, zip(*entries, strict=True))
        fingerprint = np.zeros(len(runs), np.uint64)
        np.add.at(fingerprint, run, key * (key >> np.uint64(32)))
        return cls(np.column_stack([risk, prior.values]), fingerprint, run, key, value)


def _tools(run: Run) -> set[str]:
    names = [f"{step.action.program}{' failed' if step.failed else ''}" for step in run.steps]
    return {*names, *(f"{first} then {second}" for first, second in pairwise([*names, "(end)"]))}


@dataclass(frozen=True, eq=False)
class Regression:
    """It predicts a run's reward, and from that the chance that the run fell short of the full reward."""

    centre: Floats
    scale: Floats  # with `centre`, it standardises the dense features
    keys: Keys  # sorted
    weights: Floats  # for a constant, the dense features and the keys
    calibration: Floats  # the intercept and the slope of the log-odds of failure, on the predicted reward
    taught: Keys  # the fingerprints of the runs that it learned from, sorted
    leaks: Floats  # for each of those, what its own grade adds to its prediction

    def predict(self, features: Features) -> Floats:
        """A run that taught it is predicted as when held out, or its error would pass for smaller."""
        place, known = _places(features.fingerprint, self.taught)
        predicted = _design(features, self.centre, self.scale, self.keys) @ self.weights
        predicted[known] -= self.leaks[place[known]]
        return np.asarray(predicted)

    def dense_part(self, dense: Floats) -> Floats:
        """What the signals add to a prediction. The rest comes from the words."""
        return np.asarray((dense - self.centre) * self.scale @ self.weights[1 : 1 + len(self.scale)])

    def chance_of_failure(self, predicted: Floats) -> Floats:
        return np.asarray(expit(self.calibration[0] + self.calibration[1] * predicted))


def learn(
    features: Features, reward: Floats, task: Ints, failed: Flags, seed: int
) -> tuple[Regression, Floats]:
    """The regression, and each run's predicted reward. No run's prediction has seen its own grade."""
    rng, graded = np.random.default_rng(seed), ~np.isnan(reward)
    taught = rng.permutation(np.flatnonzero(graded))[: SETTINGS.most_grades]
    keys = np.unique(features.key[np.isin(features.run, taught)])
    centre, spread = features.dense.mean(0), features.dense.std(0)
    variances = np.append(SETTINGS.risk, np.full(len(centre) - 1, SETTINGS.signals))
    scale = np.sqrt(variances) / np.where(spread > 1e-9, spread, np.inf)
    design = _design(features, centre, scale, keys)

    def fit(rows: Ints) -> Floats:
        start = np.zeros(design.shape[1])
        if not len(rows):
            return start
        # Equal grades say nothing of the slope, and the order of the risk should still stand.
        start[:2] = (
            reward[rows].mean(),
            -SETTINGS.correlation * max(reward[rows].std(), 0.01) / SETTINGS.risk**0.5,
        )
        own = design[rows]
        return np.asarray(start + lsqr(own, reward[rows] - own @ start, damp=1, atol=1e-5, btol=1e-5)[0])

    weights = fit(taught)
    predicted = design @ weights
    fold = _folds(taught, task, graded)
    for number in np.unique(fold):
        held_out = taught[fold == number]
        predicted[held_out] = design[held_out] @ fit(taught[fold != number])
    fingerprints, which = np.unique(features.fingerprint[taught], return_inverse=True)
    leaks = group_means(design[taught] @ weights - predicted[taught], which, len(fingerprints))
    calibration = _calibration(predicted, graded, failed)
    return Regression(centre, scale, keys, weights, calibration, fingerprints, leaks), predicted


def _places(wanted: Keys, keys: Keys) -> tuple[Ints, Flags]:
    """Where each stands among the sorted keys, and whether it is one of them."""
    place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return place, keys[place] == wanted


def _design(features: Features, centre: Floats, scale: Floats, keys: Keys) -> sparse.csr_array:
    dense = np.column_stack([np.ones(len(features.dense)), (features.dense - centre) * scale])
    column, known = _places(features.key, keys)
    words = sparse.csr_array(
        (features.value[known], (features.run[known], column[known])), (len(dense), len(keys))
    )
    return sparse.csr_array(sparse.hstack([sparse.csr_array(dense), words]))


def _folds(taught: Ints, task: Ints, graded: Flags) -> Ints:
    """A held-out run should get no more help than an ungraded one does, or its error would understate theirs.

    So where the grades were drawn task by task, whole tasks are held out.
    """
    unit = np.where(task >= 0, task, task.max() + 1 + np.arange(len(task)))
    helpers = np.bincount(unit, graded)[unit] - graded
    if graded.all() or helpers[graded].mean() <= 1.5 * helpers[~graded].mean():
        unit = np.arange(len(task))
    _, first, place = np.unique(unit[taught], return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[place] % SETTINGS.folds)


def _calibration(predicted: Floats, graded: Flags, failed: Flags) -> Floats:
    """Platt's scaling, with a prior that a higher prediction means fewer failures."""
    centre, spread = predicted.mean(), max(predicted.std(), 1e-9)
    design = np.column_stack([np.ones(graded.sum()), (predicted[graded] - centre) / spread])
    start, precision = np.array([0.0, -1.0]), np.array([0.2, 1.0])

    def loss(weights: Floats) -> tuple[float, Floats]:
        logit, moved = design @ weights, weights - start
        total = np.logaddexp(0, logit).sum() - logit @ failed[graded] + precision @ moved**2 / 2
        return float(total), design.T @ (expit(logit) - failed[graded]) + precision * moved

    intercept, slope = minimise(loss, start, 4 / len(design), tolerance=1e-8, most_iterations=100)[0]
    slope = min(slope, -0.05) / spread
    return np.array([intercept - slope * centre, slope])
