"""The regressions of the learned judge, each of which scores the candidate tasks from one observation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from eelma.measures.steering import softmax
from eelma.measures.steering.judging import Panel
from eelma.measures.steering.phrases import Phrases, Vocabulary, indicator
from eelma.measures.steering.regression import Linear, centroids, logistic, regress
from eelma.stats.arrays import Flags, Floats, Ints

# The kinds of score, in their order. Those of the first observation come first.
KINDS = ("opening", "opening_centroids", "start", "quoted", "future", "own", "logistic", "future_centroids")
OPENING = KINDS.index("future")

_FLOOR = 0.02  # added to a predicted ratio, which can be 0 or less, before its logarithm is taken
_OWN_RUNS, _OWN_GOALS = 30, 100  # with fewer episodes, an agent gets no regression of its own
_LOGISTIC_CELLS = 500_000  # texts times tasks, beyond which the logistic regression costs too much
_GOAL_PHRASES, _COMPONENTS = 600, 96  # the commonest phrases of the goals, and their principal components
_WEAK = 0.1  # a direction that is predicted less well than this share of the best one is left out


class Texts(NamedTuple):
    present: sparse.csr_array  # [text, phrase]
    unit: sparse.csr_array

    @classmethod
    def of(cls, phrases: Phrases, vocabulary: Vocabulary) -> "Texts":
        present = phrases.present(vocabulary.hashes)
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

    def scores(self, first: Texts, future: Texts, agents: Ints, names: list[str], goals: Texts) -> Floats:
        """[row, candidate, kind]. `goals` are those of the candidates, and matter only with a basis.

        "start" is what the first observation would say if it were the future. Taken off the future's score,
        it leaves the progress made. "quoted" is how much of a goal the first observation holds.
        """
        predicted = self.future(future.present)
        own = np.zeros_like(predicted)
        for number in np.unique(agents).tolist():
            if regression := self.own.get(names[number]):
                own[agents == number] = regression(future.present[agents == number])
        coordinates = self.basis(goals.present).T if self.basis else None

        def by_candidate(predicted: Floats) -> Floats:
            return predicted if coordinates is None else predicted @ coordinates

        def log_ratio(excess: Floats) -> Floats:
            return np.asarray(np.log((1 + by_candidate(excess)).clip(0) + _FLOOR))

        nothing = np.zeros_like(by_candidate(own))
        scores = {
            "opening": log_ratio(self.opening(first.present)),
            "opening_centroids": softmax.COSINE * by_candidate(self.opening_centroids(first.unit)),
            "start": log_ratio(self.future(first.present)),
            "quoted": softmax.COSINE * (first.unit @ goals.unit.T).toarray() if self.basis else nothing,
            "future": log_ratio(predicted),
            "own": log_ratio(own),
            "logistic": self.logistic(future.present) if self.logistic else nothing,
            "future_centroids": softmax.COSINE * by_candidate(self.future_centroids(future.unit)),
        }
        return np.stack([scores[kind] for kind in KINDS], 2, dtype=np.float32)


class Teacher:
    """Fits the predictors on some of a panel's episodes. `mixture` is [episode, text]: their futures."""

    def __init__(self, panel: Panel, texts: Texts, mixture: sparse.csr_array, by_goal: bool) -> None:
        runs = panel.runs
        self._panel, self._texts, self._mixture = panel, texts, mixture
        self._first, self._goal = (indicator(at, len(runs.texts)).T.tocsr() for at in (runs.first, runs.goal))
        self._acted = runs.mean(np.ones(len(runs.episode))) > 0
        self._components = _components(texts.present[runs.goal]) if by_goal else None

    def taught(self, by: Flags) -> Predictors:
        (present, unit), task, tasks = self._texts, self._panel.task, self._panel.tasks
        acted = by & self._acted if (by & self._acted).any() else by
        basis = None if self._components is None else self._basis(acted, self._components[acted])

        def fitted(
            method: Callable[..., Linear], texts: sparse.csr_array, mixture: sparse.csr_array, rows: Flags
        ) -> Linear:
            if basis:
                return method(texts, mixture[rows], basis(self._goal[rows] @ present).astype(float))
            scale = np.diag(np.sqrt(rows.sum() / np.bincount(task[rows], minlength=tasks).clip(1)))
            return method(texts, mixture[rows], scale[task[rows]]).mapped(scale)

        agents = np.array(self._panel.runs.agents)
        names, counts = np.unique(agents[acted], return_counts=True)
        enough = (counts >= (_OWN_GOALS if basis else max(_OWN_RUNS, 2 * tasks))) & (len(names) > 1)
        future, visits = fitted(regress, present, self._mixture, acted), indicator(task[acted], tasks)
        affordable = not basis and present.shape[0] * tasks <= _LOGISTIC_CELLS
        return Predictors(
            opening=fitted(regress, present, self._first, by),
            opening_centroids=fitted(centroids, unit, self._first, by),
            future=future,
            future_centroids=fitted(centroids, unit, self._mixture, acted),
            own={
                name: fitted(regress, present, self._mixture, acted & (agents == name))
                for name in names[enough].tolist()
            },
            logistic=logistic(present, visits @ self._mixture[acted], future) if affordable else None,
            basis=basis,
        )

    def _basis(self, by: Flags, components: Floats) -> Linear:
        """Coordinates for a goal: the directions in which goals and futures predict each other.

        This is one round of alternating regressions, which converge to canonical correlation analysis.
        """
        present = self._texts.present
        for mixture in (self._mixture[by], self._goal[by]):
            regression = regress(present, mixture, components)
            predicted = mixture @ regression(present).astype(float)
            whitening = _whitening(predicted, _WEAK)
            components = predicted @ whitening
        return regression.mapped(whitening)


def _components(goals: sparse.csr_array) -> Floats:
    """[episode, component]. They read no future, so all folds share them."""
    common = goals[:, np.argsort(-goals.sum(0), kind="stable")[:_GOAL_PHRASES]].toarray().astype(float)
    centred = np.column_stack([common - common.mean(0), np.zeros(len(common))])
    return np.asarray(centred @ _whitening(centred, 1e-6)[:, -_COMPONENTS:])


def _whitening(centred: Floats, weakest: float) -> Floats:
    """The matrix that takes rows to their principal components at unit variance, the strongest last."""
    variances, directions = linalg.eigh(centred.T @ centred / len(centred))
    kept = variances >= min(weakest * variances[-1], variances[-1])
    return np.asarray(directions[:, kept] / np.sqrt(variances[kept].clip(1e-9)))
