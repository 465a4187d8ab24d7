"""Fitting a fold's critics: each classifier term by term, and then the influence to expect."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from eelma import workers
from eelma.measures.empowerment.base import TINY, Singles, numbered, summing
from eelma.measures.empowerment.critics import Fold, Rows
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.lags import Lags
from eelma.measures.empowerment.logistic import Likelihood, Path, Product, Term, cross_validated
from eelma.stats.arrays import Flags, Floats, Ints

Labels = list[tuple[sparse.csr_array, sparse.csr_array]]  # for each fold, [row, class]: training, held out

# Steps without an action count this much, as steps without influence. So an observation that only ever
# ends an episode leaves no options, and one that merely can end it is all but unchanged.
_UNSCORED = 0.02
_WORTH_THREADS = 50_000  # rows times classes; with fewer, threads only wait for the interpreter


class Trainer:
    """Adds critics to the folds. `held_out` is [fold, position]."""

    def __init__(self, folds: Sequence[Fold], held_out: Flags, rng: np.random.Generator) -> None:
        self._folds, self._held_out, self._rng = folds, held_out, rng
        self._shared, self._sample = folds[0].shared, folds[0].shared.sample
        self.converged = True

    def policy(self) -> None:
        scored = self._sample.scored
        self._prior("policy", "action", scored, self._sample.action[scored], np.ones(len(scored)))

    def contrast(self, method: str, gamma: float, lag: int | None) -> None:
        sample, shared, name = self._sample, self._shared, f"{method}{lag or ''}"
        row, future, chance = Lags.of(gamma, lag).futures(sample, sample.scored)
        at = sample.scored[row]
        told, label = sample.observation[future], sample.action[at]
        prior, labels = "policy", "action"
        if method == "futures":
            prior, labels, told, label = f"dynamics{lag or ''}", "observation", label, told
            self._prior(prior, labels, at, label, chance)
        case = numbered(numbered(shared.agent, shared.situation)[at], told)
        if method == "actions":
            # Each case is kept with a chance that grows with its weight, and is weighted to make up for that.
            weight, kinds = np.bincount(case, chance), len(self._folds[0].arrays["action.kernel"])
            if len(weight) * kinds > HYPER.training_cells:
                kept = (weight * HYPER.training_cells / kinds / weight.sum()).clip(max=1)
                drawn = (self._rng.random(len(kept)) < kept)[case]
                at, future, label, chance, case = (
                    v[drawn] for v in (at, future, label, chance / kept[case], case)
                )
        _, first, case = np.unique(case, True, True)
        rows = self._folds[0].contrast_rows(name, labels, at[first], future[first])
        before = [fold.prior(prior, labels, at[first]) for fold in self._folds]
        self._classify(rows, before, self._labels(labels, at, case, label, chance))

    def _prior(self, name: str, labels: str, at: Ints, label: Ints, weight: Floats) -> None:
        shared = self._shared
        _, first, case = np.unique(numbered(shared.agent, shared.situation)[at], True, True)
        rows = self._folds[0].prior_rows(name, labels, at[first])
        counts = self._labels(labels, at, case, label, weight)
        for fold, (training, _) in zip(self._folds, counts, strict=True):
            own = (summing(rows.agent, len(shared.mixtures)) @ training).toarray()
            pooled = own.sum(0) + 0.1
            own += HYPER.prior_steps * pooled / pooled.sum()
            fold.arrays[f"{name}.frequencies"] = np.log(own / own.sum(1, keepdims=True))
        self._classify(rows, [fold.arrays[f"{name}.frequencies"][rows.agent] for fold in self._folds], counts)

    def _labels(self, labels: str, at: Ints, case: Ints, label: Ints, weight: Floats) -> Labels:
        def counted(fold: Fold, some: Flags) -> sparse.csr_array:
            places = case[some], fold.classes(labels)[label[some]]
            shape = case.max() + 1, len(fold.arrays[f"{labels}.kernel"])
            return sparse.csr_array((weight[some].astype(np.float32), places), shape=shape)

        roles = zip(self._folds, self._held_out[:, at], strict=True)
        return [(counted(fold, ~held), counted(fold, held)) for fold, held in roles]

    def _classify(self, rows: Rows, before: list[Singles], labels: Labels) -> None:
        logits = [np.zeros_like(own) for own in before]
        stages = [fold.terms(rows, own) for fold, own in zip(self._folds, logits, strict=True)]

        def path(piece: tuple[int, tuple[str, Term]]) -> Path:
            number, (name, term) = piece
            fold, (seen, held) = self._folds[number], labels[number]
            chances = softmax(before[number] + logits[number], 1) + TINY
            if name == "pair" and rows.given:
                learned = f"{rows.name}.pair"
                _learn_features(fold, learned, Likelihood(term, chances, seen), fold.pair(rows, ""))
                term = fold.pair(rows, learned)
            return Path(term, chances, seen, held, rows.agent)

        each = workers.in_threads if before[0].size > _WORTH_THREADS else map
        for stage in zip(*stages, strict=True):
            name, paths = stage[0][0], list(each(path, enumerate(stage)))
            weights, converged = cross_validated(paths, len(self._shared.mixtures), name == "agent", each)
            self.converged &= converged
            for fold, done, own, found in zip(self._folds, paths, logits, weights, strict=True):
                fold.arrays[f"{rows.name}.{name}.weights"] = found
                own += done.term.table(found)[done.term.cell]

    def expectation(self, targets: Floats) -> None:
        """A ridge regression of `targets`, [scored step, 2], on the situation: pooled, then by agent."""
        sample, agent, agents = self._sample, self._shared.agent, len(self._shared.mixtures)
        by_agent = summing(agent[sample.scored], agents)
        means = by_agent @ targets / by_agent.sum(1).clip(1)[:, None]
        residual = -means[agent]
        residual[sample.scored] += targets
        _, first, case = np.unique(numbered(agent, self._shared.situation), True, True)
        weight = np.where(sample.action >= 0, 1, _UNSCORED)
        roles = [
            [summing(case, len(first), weight * some) for some in (~held, held)] for held in self._held_out
        ]
        regressors = [fold.regressors(first) for fold in self._folds]
        common = _ridge([x for x, _ in regressors], roles, [residual] * len(roles))
        left = [residual - (x @ weights)[case] for (x, _), weights in zip(regressors, common, strict=True)]
        own = [
            _ridge(
                [x[rows] for _, x in regressors], [[m.tocsr()[rows] for m in pair] for pair in roles], left
            )
            for rows in (np.flatnonzero(agent[first] == number) for number in range(agents))
        ]
        for number, fold in enumerate(self._folds):
            fold.arrays |= {"expected.means": means.astype(np.float32), "expected.weights": common[number]}
            fold.arrays["expected.agent.weights"] = np.stack([weights[number] for weights in own])


def _learn_features(fold: Fold, name: str, likelihood: Likelihood, term: Product) -> None:
    """From a first fit, give each side of a table the directions that it used, as a low-rank prior would.

    Without this, the prior wastes its width on directions that hold only noise, and the estimate runs high.
    """
    weights = likelihood.solve(1.0)[0][0].astype(float)
    for axis, side in enumerate(("left", "right", "classes")):
        features = getattr(term, side)
        unfolded = np.moveaxis(weights, axis, 0).reshape(weights.shape[axis], -1)
        use, directions = np.linalg.eigh(unfolded @ unfolded.T)
        used = (use := (use + TINY) / (use[-1] + TINY)) > 1e-3
        learned = features @ (directions[:, used] * np.sqrt(use[used]))[:, ::-1]
        learned *= np.linalg.norm(features) / np.linalg.norm(learned)
        fold.arrays[f"{name}.{side}"] = learned.astype(np.float32)


def _ridge(
    regressors: list[Singles], roles: list[list[sparse.csc_array]], targets: list[Floats]
) -> list[Singles]:
    """For each fold, [regressor, target]. `roles` sum the weighted targets by row: training, held out."""
    paths, gains = [], []
    for x, (training, held), target in zip(regressors, roles, targets, strict=True):
        spread, axes = np.linalg.eigh(((x.T * training.sum(1)) @ x).astype(float))
        moments = axes.T @ (x.T @ (training @ target))
        ridges = np.array([np.inf, *HYPER.ridges])[:, None, None]
        path = axes @ (moments / (spread.clip(0)[:, None] + ridges))
        fitted = x @ path
        gains.append((fitted * (2 * (held @ target) - held.sum(1)[:, None] * fitted)).sum(1))
        paths.append(path)
    best = (np.sum(gains, 0) - gains).argmax(1)  # by the steps that the other folds held out
    return [path[own, :, [0, 1]].T.astype(np.float32) for path, own in zip(paths, best, strict=True)]
