"""Learning from grades: a ridge regression of reward, which starts from the risk without grades.

Its features are the signals and the hashed words. It is a Gaussian process with a linear kernel, solved in
linear time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from eelma.encoders.hashes import Hashes
from eelma.measures.bags import places
from eelma.measures.job import group_means
from eelma.measures.success.words import Entries, Words
from eelma.stats.arrays import TINY, Flags, Floats, Ints, distinct
from eelma.stats.solvers import minimise


@dataclass(frozen=True)
class Settings:
    """The variances are shares of the noise in one grade."""

    risk: float = 0.05  # of the slope on the risk without grades
    signals: float = 0.01  # of each signal's own slope
    correlation: float = 0.45  # of risk with failure, until the grades say otherwise
    folds: int = 20
    fewest_grades: int = 5
    most_grades: int = 5000  # that are learned from, which bounds the time


SETTINGS = Settings()


class Features(NamedTuple):
    dense: Floats  # [run, feature]; the first is the risk that learning starts from
    words: Sequence[tuple[Ints, Words]]  # for each part, beside the numbers of its runs


@dataclass(frozen=True, eq=False)
class Regression:
    """It predicts a run's reward, and from that the chance that the run fell short of the full reward."""

    centre: Floats
    scale: Floats  # with `centre`, it standardises the dense features
    keys: Hashes  # sorted
    weights: Floats  # for a constant, the dense features and the keys
    calibration: Floats  # the intercept and the slope of the log-odds of failure, on the predicted reward
    taught: Hashes  # the fingerprints of the runs that it learned from, sorted
    leaks: Floats  # for each of those, what its own grade adds to its prediction

    def predict(self, features: Features) -> Floats:
        """A run that taught it is predicted as when held out, or its error would pass for smaller."""
        predicted, fingerprints = self.by_words(features, np.ones(len(features.dense), bool))
        place, known = places(fingerprints, self.taught)
        return predicted + self.dense_part(features.dense) - known * self.leaks[place]

    def by_words(self, features: Features, wanted: Flags) -> tuple[Floats, Hashes]:
        """What the constant and the words add to the predictions of the `wanted` runs. Also fingerprints."""
        found, fingerprints = np.full(len(wanted), self.weights[0]), np.zeros(len(wanted), np.uint64)
        weights = self.weights[1 + len(self.scale) :]
        for numbers, words in features.words:
            entries = words.entries(np.arange(len(numbers)), wanted[numbers])
            column, known = places(entries.key, self.keys)
            found[numbers] += np.bincount(entries.run, entries.value * weights[column] * known, len(numbers))
            fingerprints[numbers] = entries.fingerprints(len(numbers))
        return found, fingerprints

    def dense_part(self, dense: Floats) -> Floats:
        """What the signals add to a prediction."""
        return np.asarray((dense - self.centre) * self.scale @ self.weights[1 : 1 + len(self.scale)])

    def chance_of_failure(self, predicted: Floats) -> Floats:
        return np.asarray(expit(self.calibration[0] + self.calibration[1] * predicted))


def teachers(reward: Floats, seed: int) -> Ints:
    """The graded runs to learn from, in a random order. There may be too few, and then it is none."""
    graded = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(reward)))
    return graded[: SETTINGS.most_grades if len(graded) >= SETTINGS.fewest_grades else 0]


def learn(
    features: Features, reward: Floats, task: Ints, failed: Flags, taught: Ints
) -> tuple[Regression, Floats]:
    """The regression, and each run's predicted reward. No run's prediction has seen its own grade."""
    graded = ~np.isnan(reward)
    row = np.full(len(reward), -1)  # of each run among the taught ones
    row[taught] = np.arange(len(taught))
    entries = Entries.joined([words.entries(row[own], row[own] >= 0) for own, words in features.words])
    centre, spread = features.dense.mean(0), features.dense.std(0)
    variances = np.append(SETTINGS.risk, np.full(len(centre) - 1, SETTINGS.signals))
    scale = np.sqrt(variances) / np.where(spread > 1e-9, spread, np.inf)
    dense = np.column_stack([np.ones(len(taught)), (features.dense[taught] - centre) * scale])
    keys, words, unmerged = _merged(entries, len(taught))
    design, grades = sparse.hstack([sparse.csr_array(dense), words], "csr"), reward[taught]

    def fit(rows: Flags) -> Floats:
        start = np.zeros(design.shape[1])
        if not rows.any():
            return start
        # Equal grades say nothing of the slope, and the order of the risk should still stand.
        start[0] = grades[rows].mean()
        start[1] = -SETTINGS.correlation * max(grades[rows].std(), 0.01) / SETTINGS.risk**0.5
        own = design[rows]
        return np.asarray(start + lsqr(own, grades[rows] - own @ start, damp=1, atol=1e-5, btol=1e-5)[0])

    fold, held_out = _folds(taught, task, graded), np.zeros(len(taught))
    for number in np.unique(fold):
        held_out[fold == number] = design[fold == number] @ fit(fold != number)
    weights = fit(fold >= 0)
    fingerprints, which = np.unique(entries.fingerprints(len(taught)), return_inverse=True)
    leaks = group_means(design @ weights - held_out, which, len(fingerprints))
    weights = np.append(weights[: dense.shape[1]], unmerged @ weights[dense.shape[1] :])
    regression = Regression(centre, scale, keys, weights, np.zeros(2), fingerprints, leaks)
    predicted = regression.by_words(features, row < 0)[0] + regression.dense_part(features.dense)
    predicted[taught] = held_out
    return replace(regression, calibration=_calibration(predicted, graded, failed)), predicted


def _merged(entries: Entries, runs: int) -> tuple[Hashes, sparse.csr_array, sparse.csr_array]:
    """The keys, the words as [run, column], and [key, column], which takes weights back to the keys.

    Most words stand in one run alone. One column of their joint length does for all those of a run.
    """
    keys, key, counts = np.unique(entries.key, return_inverse=True, return_counts=True)
    lone = counts[key] == 1
    lengths = np.sqrt(np.bincount(entries.run, lone * entries.value**2, runs)).clip(TINY)
    column, share = runs + np.cumsum(counts > 1) - 1, np.ones(len(keys))
    column[key[lone]], share[key[lone]] = entries.run[lone], (entries.value / lengths[entries.run])[lone]
    merging = sparse.csr_array((share, column, np.arange(len(keys) + 1)))
    return keys, sparse.csr_array((entries.value, (entries.run, key)), (runs, len(keys))) @ merging, merging


def _folds(taught: Ints, task: Ints, graded: Flags) -> Ints:
    """A held-out run should get no more help than an ungraded one does, or its error would understate theirs.

    So where the grades were drawn task by task, whole tasks are held out.
    """
    helpers = np.bincount(task, graded)[task] - graded
    by_run = graded.all() or helpers[graded].mean() <= 1.5 * helpers[~graded].mean()
    first, place = distinct(taught if by_run else task[taught])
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
