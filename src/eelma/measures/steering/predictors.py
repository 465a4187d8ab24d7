"""The regressions of the learned classifier, each of which scores the tasks from one observation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.special import log_softmax

from eelma.measures.steering.classifier import TaskGroup
from eelma.measures.steering.settings import SteeringSettings
from eelma.measures.steering.text import Vocabulary
from eelma.stats.arrays import Flags, Floats, Ints, occurring, summing
from eelma.stats.solvers import minimise

# The kinds of score, in their order. Those of the first observation come first.
KINDS = ("opening", "opening_centroids", "start", "quoted", "future", "own", "logistic", "future_centroids")
OPENING = KINDS.index("future")


@dataclass(frozen=True, eq=False)
class Linear:
    columns: Ints
    weights: Floats  # [column, target]
    offset: Floats

    def __call__(self, texts: sparse.csr_array) -> Floats:
        return np.asarray(texts[:, self.columns] @ self.weights + self.offset)

    def mapped(self, matrix: Floats) -> "Linear":
        """The same predictions, multiplied by a matrix."""
        return _linear(self.columns, self.weights @ matrix, self.offset @ matrix)


def _linear(columns: Ints, weights: Floats, offset: Floats) -> Linear:
    return Linear(columns, weights.astype(np.float32), offset.astype(np.float32))


class Texts(NamedTuple):
    present: sparse.csr_array  # [text, phrase]
    unit: sparse.csr_array

    @classmethod
    def of(cls, present: sparse.csr_array, vocabulary: Vocabulary) -> "Texts":
        return cls(present, vocabulary.unit(present))

    def rows(self, numbers: Ints) -> "Texts":
        return Texts(self.present[numbers], self.unit[numbers])


@dataclass(frozen=True, eq=False)
class Predictors:
    """Each predicts a task's coordinates: one for each named task, or those that `basis` gives a goal."""

    opening: Linear
    opening_centroids: Linear
    future: Linear
    future_centroids: Linear
    own: Mapping[str, Linear]  # as `future`, from one agent's runs
    logistic: Linear | None
    basis: Linear | None

    def scores(
        self, first: Texts, future: Texts, agents: NDArray[np.str_], goals: Texts, settings: SteeringSettings
    ) -> Floats:
        """[row, candidate, kind]. `goals` are those of the candidates, and matter only with a basis.

        "start" is what the first observation would say if it were the future. Taken off the future's score,
        it leaves the progress made. "quoted" is how much of a goal the first observation holds.
        """
        predicted = self.future(future.present)
        own = np.zeros_like(predicted)
        for name, regression in self.own.items():
            own[agents == name] = regression(future.present[agents == name])
        coordinates = self.basis(goals.present).T if self.basis else None

        def by_candidate(predicted: Floats) -> Floats:
            return predicted if coordinates is None else predicted @ coordinates

        def log_ratio(excess: Floats) -> Floats:
            return np.asarray(np.log((1 + by_candidate(excess)).clip(0) + settings.ratio_floor))

        nothing, scale = np.zeros_like(by_candidate(own)), settings.cosine_scale
        scores = {
            "opening": log_ratio(self.opening(first.present)),
            "opening_centroids": scale * by_candidate(self.opening_centroids(first.unit)),
            "start": log_ratio(self.future(first.present)),
            "quoted": scale * (first.unit @ goals.unit.T).toarray() if self.basis else nothing,
            "future": log_ratio(predicted),
            "own": log_ratio(own),
            "logistic": self.logistic(future.present) if self.logistic else nothing,
            "future_centroids": scale * by_candidate(self.future_centroids(future.unit)),
        }
        return np.stack([scores[kind] for kind in KINDS], 2, dtype=np.float32)


class _Mixtures(NamedTuple):
    """Each episode as a mixture of texts. A fit picks phrases, so those are the rows."""

    texts: sparse.csr_array  # [phrase, text]
    shares: sparse.csr_array  # [episode, text]
    means: sparse.csr_array  # [phrase, episode]
    squares: sparse.csr_array  # of the means

    @classmethod
    def of(cls, texts: sparse.csr_array, shares: sparse.csr_array) -> "_Mixtures":
        used = occurring(shares.indices)
        means = (shares @ texts).T.tocsr().astype(float)
        return cls(texts[used].T.tocsr(), shares[:, used], means, means.power(2))


class Trainer:
    """Fits the predictors on some of a group's episodes. `mixture` is [episode, text]: their futures."""

    def __init__(self, group: TaskGroup, texts: Texts, mixture: sparse.csr_array, by_goal: bool) -> None:
        runs = group.runs
        self._group, self._texts, self._mixture = group, texts, mixture
        self._settings = runs.settings
        first, goal = (summing(at, len(runs.texts)).T for at in (runs.first, runs.goal))
        self._first, self._first_unit = (_Mixtures.of(each, first) for each in texts)
        self._future, self._future_unit = (_Mixtures.of(each, mixture) for each in texts)
        self._goal = _Mixtures.of(texts.present, goal)
        self._acted = runs.mean(np.ones(len(runs.episode))) > 0
        self._components = _components(texts.present[runs.goal], runs.settings) if by_goal else None

    def fit(self, by: Flags) -> Predictors:
        present, task, tasks = self._texts.present, self._group.task, self._group.tasks
        settings = self._settings
        acted = by & self._acted if (by & self._acted).any() else by
        basis = None if self._components is None else self._basis(acted, self._components[acted])
        coordinates = basis(present[self._group.runs.goal]).astype(float) if basis else None

        def fitted(method: Callable[..., Linear], mixtures: _Mixtures, rows: Flags) -> Linear:
            if coordinates is not None:
                return method(mixtures, rows, coordinates[rows], settings)
            scale = np.diag(np.sqrt(rows.sum() / np.bincount(task[rows], minlength=tasks).clip(1)))
            return method(mixtures, rows, scale[task[rows]], settings).mapped(scale)

        agents = np.array(self._group.runs.agents)
        names, counts = np.unique(agents[acted], return_counts=True)
        fewest = settings.own_goals if basis else max(settings.own_runs, 2 * tasks)
        taught = names[counts >= fewest].tolist() if len(names) > 1 else []
        future, visits = fitted(_regress, self._future, acted), summing(task[acted], tasks)
        small = not basis and present.shape[0] * tasks <= settings.logistic_cells
        return Predictors(
            opening=fitted(_regress, self._first, by),
            opening_centroids=fitted(_centroids, self._first_unit, by),
            future=future,
            future_centroids=fitted(_centroids, self._future_unit, acted),
            own={name: fitted(_regress, self._future, acted & (agents == name)) for name in taught},
            logistic=_logistic(present, visits @ self._mixture[acted], future, settings) if small else None,
            basis=basis,
        )

    def _basis(self, by: Flags, components: Floats) -> Linear:
        """Coordinates for a goal: the directions in which goals and futures predict each other.

        This is one round of alternating regressions, which converge to canonical correlation analysis.
        """
        for mixtures in (self._future, self._goal):
            regression = _regress(mixtures, by, components, self._settings)
            predicted = regression(mixtures.means.T)[by]
            whitening = _whitening(predicted, self._settings.weak_direction)
            components = predicted @ whitening
        return regression.mapped(whitening)


def _components(goals: sparse.csr_array, settings: SteeringSettings) -> Floats:
    """[episode, component]. They read no future, so all folds share them."""
    commonest = np.argsort(-goals.sum(0), kind="stable")[: settings.goal_phrases]
    common = goals[:, commonest].toarray().astype(float)
    centred = np.column_stack([common - common.mean(0), np.zeros(len(common))])
    return np.asarray(centred @ _whitening(centred, 1e-6)[:, -settings.goal_components :])


def _whitening(centred: Floats, weakest: float) -> Floats:
    """The matrix that takes rows to their principal components at unit variance, the strongest last."""
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances >= min(weakest * variances[-1], variances[-1])
    return np.asarray(directions[:, kept] / np.sqrt(variances[kept].clip(1e-9)))


def _regress(mixtures: _Mixtures, by: Flags, targets: Floats, settings: SteeringSettings) -> Linear:
    """Predict the targets of some episodes, less their mean, from a text drawn from the mixture of each.

    The targets have unit variance. This is ridge regression with a penalty for each phrase, set by automatic
    relevance determination (MacKay, 1992; Tipping, 2001). It drops the many phrases that are mere wording.
    """
    most = max(settings.regression_phrases, 2 * targets.shape[1])
    columns, mean, cross, spread = _strongest(mixtures, by, targets, most)
    chosen, uses = mixtures.texts[columns], by.astype(float) @ mixtures.shares
    gram, total = (chosen @ sparse.diags_array(uses) @ chosen.T).toarray(), chosen @ uses
    gram -= np.outer(total, total) / max(uses.sum(), 1e-9)
    # Averaging over an episode's futures removes this much of the noise that one drawn future would have.
    noise = np.median(spread / np.diag(gram).clip(1e-9)) if len(columns) else 1
    penalty, weights = np.full(len(columns), 3.0 * noise * targets.shape[1]), cross
    root = np.empty_like(gram, order="F")  # which LAPACK changes in place
    for _ in range(settings.relevance_rounds if len(columns) else 0):
        root[:] = gram.T
        root[np.diag_indices_from(root)] += penalty
        root = linalg.lapack.dtrtri(linalg.cholesky(root, overwrite_a=True), overwrite_c=True)[0]
        weights = linalg.blas.dtrmm(1, root, linalg.blas.dtrmm(1, root, cross, trans_a=True))
        determined = 1 - np.einsum("ij,ij->i", root, root) * penalty  # root @ root.T is the inverse
        penalty = (noise * determined.clip(1e-9) / (weights**2).mean(1).clip(1e-18)).clip(1e-3, 1e9)
    return _linear(columns, weights, -mean @ weights)


def _logistic(
    texts: sparse.csr_array, visits: sparse.csr_array, linear: Linear, settings: SteeringSettings
) -> Linear:
    """log p(task | text) / p(task), up to a constant. `visits` is [task, text].

    Where a state is made of several things, their evidence multiplies, which a linear regression cannot
    show. This one takes over its phrases, and penalises less those that it found relevant.
    """
    counts, scales = visits.T.toarray().astype(float), (linear.weights.astype(float) ** 2).mean(1) ** 0.25
    totals, log_prior = counts.sum(1, keepdims=True), np.log((counts.sum(0) + 1e-3) / counts.sum())
    scaled = texts[:, linear.columns] @ sparse.diags_array(scales)
    inputs = sparse.hstack([scaled, np.ones((len(counts), 1))], "csr")

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_chance, decay = log_softmax(log_prior + inputs @ weights, 1), settings.weight_decay * weights
        slope = inputs.T @ (totals * np.exp(log_chance) - counts)
        return (decay * weights).sum() / 2 - (counts * log_chance).sum(), slope + decay

    weights, _ = minimise(loss, np.zeros((inputs.shape[1], len(log_prior))), tolerance=0, most_iterations=40)
    return _linear(linear.columns, weights[:-1] * scales[:, None], weights[-1])


def _centroids(mixtures: _Mixtures, by: Flags, targets: Floats, settings: SteeringSettings) -> Linear:
    """The product with each target's mean text, less that with the mean of all. It suits rare words."""
    columns, mean, cross, _ = _strongest(mixtures, by, targets, settings.centroid_phrases)
    return _linear(columns, cross / len(targets), -mean @ cross / len(targets))


def _strongest(
    mixtures: _Mixtures, by: Flags, targets: Floats, most: int
) -> tuple[Ints, Floats, Floats, Floats]:
    """The phrases that vary most with the targets, by their F statistic. Of equal ones, one is kept.

    With them come their means, their sums of products with the targets, and their sums of squares.
    """
    count, means, placed = len(targets), mixtures.means, summing(np.flatnonzero(by), len(by))
    mean = means @ by / count
    spread = mixtures.squares @ by - count * mean**2
    varied = np.flatnonzero(spread > 1e-6 * (1 + count * mean**2))
    signature = means @ (placed @ np.random.default_rng(0).random(count))
    distinct = varied[np.unique(signature[varied].round(9), return_index=True)[1]]
    cross = means[distinct] @ (placed @ (targets - targets.mean(0)))
    strength = np.einsum("ij,ij->i", cross, cross) / spread[distinct].clip(1e-6)
    columns = distinct[best := np.argsort(-strength, kind="stable")[:most]]
    return columns, mean[columns], cross[best], spread[columns]
