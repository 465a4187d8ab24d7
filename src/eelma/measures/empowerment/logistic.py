"""Multinomial logistic regression of one term on top of given chances, with a Gaussian prior on its weights.

The problem is convex, so a fit has one answer and no checkpoints. Held-out loss chooses the prior's width.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from eelma.measures.empowerment.base import Singles, summing
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.stats.arrays import Floats, Ints

_BETWEEN = 4  # points at which each stretch between two solutions is tried


class Term(Protocol):
    """A linear map from weights to a table of logits, [cell, class]. Each row of data reads one cell."""

    @property
    def cell(self) -> Ints: ...

    @property
    def cells(self) -> int: ...

    def table(self, weights: Singles) -> Singles: ...

    def transposed(self, table: Singles, power: int = 1) -> Singles:
        """The transposed map, with each of its entries raised to a power."""


@dataclass(frozen=True)
class Product:
    """Logits that are linear in each of three feature vectors. Each group of rows has weights of its own."""

    cell: Ints  # the group, the left item and the right item, as the digits of one number
    left: Singles  # [item, feature]
    right: Singles
    classes: Singles
    groups: int = 1

    @property
    def cells(self) -> int:
        return self.groups * len(self.left) * len(self.right)

    def table(self, weights: Singles) -> Singles:
        values = self.left @ (self.right @ weights).reshape(*weights.shape[:2], -1)
        return values.reshape(self.cells, -1) @ self.classes.T

    def transposed(self, table: Singles, power: int = 1) -> Singles:
        left, right, classes = (m if power == 1 else m**power for m in (self.left, self.right, self.classes))
        values = left.T @ (table @ classes).reshape(self.groups, len(left), -1)
        return right.T @ values.reshape(self.groups, left.shape[1], len(right), -1)


@dataclass(frozen=True)
class Slope:
    """Given logits, each cell's multiplied by a number that is linear in its features."""

    cell: Ints
    logits: Singles  # [cell, class]
    features: Singles  # [cell, feature]

    @property
    def cells(self) -> int:
        return len(self.logits)

    def table(self, weights: Singles) -> Singles:
        return (self.features @ weights)[:, None] * self.logits

    def transposed(self, table: Singles, power: int = 1) -> Singles:
        return np.asarray(np.einsum("ij,ij->i", table, self.logits**power) @ self.features**power)


class Likelihood:
    """The negative log-likelihood of a term's weights, counted from that of the given chances."""

    def __init__(self, term: Term, chances: Singles, labels: sparse.csr_array) -> None:
        """`labels` is [row, class]: how often each class was seen in each row."""
        rows = np.flatnonzero(totals := labels.sum(1))
        self.term, self._chances, self._totals = term, chances[rows], totals[rows]
        self._cell, self._sum = term.cell[rows], summing(term.cell[rows], term.cells)
        self.observed = term.transposed((self._sum @ labels[rows]).toarray())
        variances = self._chances * (1 - self._chances) * self._totals[:, None]
        self._curvature = term.transposed(self._sum @ variances, 2)

    def _penalised(self, weights: Singles, decay: float) -> tuple[float, Singles]:
        odds = _exp(self.term.table(weights))
        normaliser = np.einsum("ij,ij->i", self._chances, odds.take(self._cell, 0))
        self._sum.data = self._totals / normaliser
        loss = (self._totals * np.log(normaliser)).sum(dtype=float)
        loss += _dot(decay / 2 * weights - self.observed, weights)
        return loss, self.term.transposed(
            odds * (self._sum @ self._chances)
        ) - self.observed + decay * weights

    def solve(self, deviation: float, start: Singles | None = None) -> tuple[Singles, bool]:
        """The likeliest weights, and whether they were reached. L-BFGS (Nocedal and Wright, 2006, 7.2)."""
        weights, decay = np.zeros_like(self.observed) if start is None else start, deviation**-2
        scale, (loss, gradient) = 1 / (self._curvature + decay), self._penalised(weights, decay)
        memory: list[tuple[Singles, Singles, float]] = []
        for iteration in range(HYPER.most_iterations):
            step, shares = gradient.copy(), []
            for moved, change, curvature in reversed(memory):
                shares.append(_dot(moved, step) / curvature)
                step -= shares[-1] * change
            step *= scale * (memory[-1][2] / _dot(memory[-1][1], scale * memory[-1][1]) if memory else 1)
            for (moved, change, curvature), share in zip(memory, reversed(shares), strict=True):
                step += (share - _dot(change, step) / curvature) * moved
            slope, length = _dot(gradient, step), 1.0
            if slope <= (HYPER.tolerance * abs(loss) + 0.01 if iteration else 1e-9):
                return weights, True
            while (tried := self._penalised(weights - length * step, decay))[
                0
            ] > loss - 1e-4 * length * slope:
                length *= min(max(length * slope / (2 * (tried[0] - loss + length * slope)), 0.1), 0.5)
                if length < 1e-6:  # rounding hides what is left to gain
                    return weights, True
            moved, change = -length * step, tried[1] - gradient
            weights, (loss, gradient) = weights + moved, tried
            if (curvature := _dot(moved, change)) > 1e-9:
                memory = [*memory[-3:], (moved, change, curvature)]
        return weights, False


@dataclass(frozen=True)
class HeldOut:
    """The rows that a fold does not train on."""

    cell: Ints
    chances: Singles
    labels: Singles
    agent: Ints

    @classmethod
    def of(cls, term: Term, chances: Singles, labels: sparse.csr_array, agent: Ints) -> Self:
        rows = np.flatnonzero(labels.sum(1))
        return cls(term.cell[rows], chances[rows], labels[rows].toarray(), agent[rows])

    def gains(self, before: Singles, after: Singles, agents: int) -> Floats:
        """[point, agent]: the log-likelihood gained, at even steps from one table of logits to another."""
        start, end, found = before.take(self.cell, 0), after.take(self.cell, 0), []
        for point in range(1, _BETWEEN + 1):
            logits = start + (end - start) * (point / _BETWEEN)
            normaliser = np.log(np.einsum("ij,ij->i", self.chances, _exp(logits)))
            gained = np.einsum("ij,ij->i", self.labels, logits - normaliser[:, None])
            found.append(np.bincount(self.agent, gained, agents))
        return np.array(found)


def cross_validated(
    training: Sequence[Likelihood], held_out: Sequence[HeldOut], agents: int, by_agent: bool
) -> tuple[list[Singles], bool]:
    """Each fold's weights, and whether they all converged. With `by_agent`, each group is an agent.

    The prior is widened until held-out loss rises. A fold then averages the solutions on that path, each by
    its likelihood on the steps that the *other* folds held out. So the steps that a fold scores do not weigh
    its solutions, and a faint signal gives small weights, and not all or nothing.
    """
    paths = [[np.zeros_like(fold.observed)] for fold in training]
    gains, converged = np.zeros((1, len(training), agents)), []  # [point, fold, agent]
    for deviation in HYPER.deviations:
        found, solved = [], []
        for path, fold, held in zip(paths, training, held_out, strict=True):
            weights, done = fold.solve(deviation, path[-1])
            found.append(held.gains(fold.term.table(path[-1]), fold.term.table(weights), agents))
            path.append(weights)
            solved.append(done)
        gains = np.concatenate([gains, np.stack(found, 1)])
        converged.append(all(solved))
        total = gains.sum((1, 2))
        past_the_best = total[-1] < min(total.max() - 1, total[-2] - 0.25)
        if past_the_best or (deviation >= 2 and total[-1] < total[-1 - _BETWEEN] + 0.5):
            break
    shares = (1 - abs(np.arange(len(gains))[:, None] / _BETWEEN - np.arange(len(paths[0])))).clip(0)
    chosen = []
    for number, path in enumerate(paths):
        others = gains.sum(1) - gains[:, number]
        # An agent's own steps decide for it, with the average agent's as a prior.
        others = others + others.mean(1, keepdims=True) if by_agent else others.sum(1, keepdims=True)
        mixture = (
            (softmax(others, 0).T @ shares)
            .astype(np.float32)
            .reshape(-1, len(path), *[1] * (path[0].ndim - 1))
        )
        chosen.append(np.sum([mixture[:, n] * weights for n, weights in enumerate(path)], 0))
    return chosen, converged[max(int(total.argmax()) - 1, 0) // _BETWEEN]


def _exp(logits: Singles) -> Singles:
    return np.asarray(np.exp(logits.clip(-30, 30)))


def _dot(left: Singles, right: Singles) -> float:
    return float(np.vdot(left, right))
