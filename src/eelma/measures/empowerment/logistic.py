"""Multinomial logistic regression of one term on top of given chances, with a Gaussian prior on its weights.

The problem is convex, so a fit has one answer and no checkpoints. Held-out loss chooses the prior's width.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.stats.arrays import Floats, Ints, Singles, summing
from eelma.stats.solvers import Memory, dot, minimise

_ENOUGH_ROWS = 2000  # to see how features go together
_BETWEEN = 4  # points at which each stretch between two solutions is tried

Each = Callable[..., Iterator[Any]]  # `map`, or one that uses threads


class Term(Protocol):
    """A linear map from weights to a table of logits, [cell, class]. Each row of data reads one cell."""

    @property
    def cell(self) -> Ints: ...

    @property
    def cells(self) -> int: ...

    def table(self, weights: Singles) -> Singles: ...

    def transposed(self, table: Singles, power: int = 1) -> Singles:
        """The transposed map, with each of its entries raised to a power."""

    def only(self, rows: Ints) -> Self:
        """The term for some of its rows, with a smaller table."""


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
        values = self.right @ _along(weights, 3, self.classes)
        return _times(self.left, values.reshape(*weights.shape[:2], -1)).reshape(self.cells, -1)

    def transposed(self, table: Singles, power: int = 1) -> Singles:
        left, right, classes = (m if power == 1 else m**power for m in (self.left, self.right, self.classes))
        values = _times(left.T, table.reshape(self.groups, len(left), -1))
        return _along(right.T @ values.reshape(self.groups, left.shape[1], len(right), -1), 3, classes.T)

    def only(self, rows: Ints) -> Self:
        rest, item = np.divmod(self.cell[rows], len(self.right))
        used, item = _used(item)
        return replace(self, cell=rest * len(used) + item, right=self.right.take(used, 0))

    def rotations(self, chances: Singles, totals: Singles) -> list[Singles]:
        """For each side, the one that makes its features uncorrelated over these rows.

        The prior favours no direction, so this changes no answer. It halves the solver's steps.
        """
        uses = np.bincount(self.cell, totals, self.cells).astype(np.float32)
        uses = uses.reshape(self.groups, len(self.left), -1).sum(0)
        together = _squares(chances, totals)
        classes = self.classes.T @ (np.diag(together.sum(1)) - together) @ self.classes
        squares = _squares(self.left, uses.sum(1)), _squares(self.right, uses.sum(0)), classes
        return [np.linalg.eigh(square)[1] for square in squares]

    def rotated(self, rotations: list[Singles]) -> Self:
        left, right, classes = map(np.matmul, (self.left, self.right, self.classes), rotations)
        return replace(self, left=left, right=right, classes=classes)


@dataclass(frozen=True)
class Slope:
    """Given logits, each cell's multiplied by a number that is linear in the features of its group."""

    cell: Ints
    logits: Singles  # [cell, class]
    features: Singles  # [group, feature]
    group: Ints  # for each cell

    @property
    def cells(self) -> int:
        return len(self.logits)

    def table(self, weights: Singles) -> Singles:
        return (self.features @ weights)[self.group, None] * self.logits

    def transposed(self, table: Singles, power: int = 1) -> Singles:
        by_cell = np.einsum("ij,ij->i", table, self.logits if power == 1 else self.logits**power)
        by_group = np.bincount(self.group, by_cell, len(self.features)).astype(np.float32)
        return np.asarray(by_group @ self.features**power)

    def only(self, rows: Ints) -> Self:
        used, cell = _used(self.cell[rows])
        return replace(self, cell=cell, logits=self.logits.take(used, 0), group=self.group[used])


class Likelihood:
    """The negative log-likelihood of a term's weights, counted from that of the given chances.

    It solves for its own `term`, whose weights `restored` turns into those of the term that it was given.
    """

    def __init__(self, term: Term, chances: Singles, labels: sparse.csr_array) -> None:
        """`labels` is [row, class]: how often each class was seen in each row."""
        rows = np.flatnonzero(totals := labels.sum(1))
        self._axes = term.rotations(chances, totals) if isinstance(term, Product) else []
        term = term.only(rows)
        self.term = term = term.rotated(self._axes) if isinstance(term, Product) else term
        self._chances, self._totals = chances.take(rows, 0), totals[rows]
        self._sum = summing(term.cell, term.cells, self._totals)
        self.observed = term.transposed((summing(term.cell, term.cells).tocsr() @ labels[rows]).toarray())
        self._curvature = term.transposed(self._sum @ (self._chances * (1 - self._chances)), 2)
        self._memory, self._decay = Memory(), 0.0
        self._weights: Singles | None = None  # the latest that were tried, where the next solution starts

    def _penalised(self, weights: Singles, decay: float) -> tuple[float, Singles]:
        if weights is not self._weights:
            shape = self.term.cells, self._chances.shape[1]
            odds = _exp(self.term.table(weights)) if weights.any() else np.ones(shape, np.float32)
            normaliser = np.einsum("ij,ij->i", self._chances, odds.take(self.term.cell, 0))
            self._sum.data = self._totals / normaliser
            odds *= self._sum @ self._chances
            self._loss = (self._totals * np.log(normaliser)).sum(dtype=float) - dot(self.observed, weights)
            self._weights, self._gradient = weights, self.term.transposed(odds) - self.observed
        return self._loss + decay / 2 * dot(weights, weights), self._gradient + decay * weights

    def solve(self, deviation: float, start: Singles | None = None, slack: float = 1) -> tuple[Singles, bool]:
        """The likeliest weights, and whether they were reached. `slack` multiplies the tolerance."""
        decay = deviation**-2
        self._memory.bend(decay - self._decay)
        self._decay = decay
        return minimise(
            partial(self._penalised, decay=decay),
            np.zeros_like(self.observed) if start is None else start,
            1 / (self._curvature + decay),
            tolerance=slack * HYPER.tolerance,
            most_iterations=HYPER.most_iterations,
            memory=self._memory,
        )

    def restored(self, weights: Singles) -> Singles:
        for axis, rotation in enumerate(self._axes, 1):
            weights = _along(weights, axis, rotation)
        return np.ascontiguousarray(weights)


class Path:
    """One fold's solutions under ever wider priors, and the rows that it does not train on."""

    def __init__(
        self, term: Term, chances: Singles, seen: sparse.csr_array, held: sparse.csr_array, agent: Ints
    ) -> None:
        self.term, self.training = term, Likelihood(term, chances, seen)
        rows = np.flatnonzero(totals := held.sum(1))
        self._held, self._agent, self._totals = term.only(rows), agent[rows], totals[rows]
        self._chances, self._labels = chances.take(rows, 0), held[rows].toarray()
        self.solutions = [np.zeros_like(self.training.observed)]
        self._table: Singles = np.zeros((self._held.cells, chances.shape[1]), np.float32)
        self.converged: list[bool] = []

    def widen(self, deviation: float, agents: int) -> Floats:
        """[point, agent]: the held-out log-likelihood gained, at even steps on the way to the solution."""
        weights, converged = self.training.solve(deviation, self.solutions[-1])
        self.solutions.append(weights)
        self.converged.append(converged)
        start, self._table = self._table, self._held.table(self.training.restored(weights)).clip(-30, 30)
        step, cell = (self._table - start) / _BETWEEN, self._held.cell
        gained, gain = (np.einsum("ij,ij->i", self._labels, some.take(cell, 0)) for some in (start, step))
        odds, factor, found = self._chances * _exp(start).take(cell, 0), _exp(step).take(cell, 0), []
        for _ in range(_BETWEEN):
            gained += gain
            odds *= factor
            found.append(np.bincount(self._agent, gained - self._totals * np.log(_sums(odds)), agents))
        return np.array(found)


def cross_validated(
    paths: Sequence[Path], agents: int, by_agent: bool, each: Each, patient: bool
) -> tuple[list[Singles], bool]:
    """Each fold's weights, and whether they converged. With `by_agent`, each group is an agent.

    A fold widens its prior until loss rises on the steps that the *other* folds held out, and then averages
    its solutions, each by its likelihood there. So the steps that a fold scores neither end its path nor
    weigh its solutions, and a faint signal gives small weights.

    A narrow prior learns the broad trends of a table, which may be those of a few tasks, and only a wide one
    its cells. So a `patient` path goes on through a first loss.
    """
    gains, ends = np.zeros((1, len(paths), agents)), np.zeros(len(paths), int)  # [point, fold, agent]
    for deviation in HYPER.deviations:
        found = list(each(partial(Path.widen, deviation=deviation, agents=agents), paths))
        gains = np.concatenate([gains, np.stack(found, 1)])
        total = (others := gains.sum(1, keepdims=True) - gains).sum(2)
        past_the_best = total[-1] < np.minimum(total.max(0) - 1, total[-2] - 0.25)
        past_the_best &= (total[-1] > 0) | (not patient)
        level = (deviation >= 2) & (total[-1] < total[-1 - _BETWEEN] + 0.5)
        ends[(ends == 0) & (past_the_best | level)] = len(gains)
        if ends.all():
            break
    shares = (1 - abs(np.arange(len(gains))[:, None] / _BETWEEN - np.arange(len(paths[0].solutions)))).clip(0)
    chosen, converged = [], True
    for number, path in enumerate(paths):
        seen = others[: ends[number] or None, number]
        converged &= path.converged[max(int(seen.sum(1).argmax()) - 1, 0) // _BETWEEN]
        # An agent's own steps decide for it, with the average agent's as a prior.
        seen = seen + seen.mean(1, keepdims=True) if by_agent else seen.sum(1, keepdims=True)
        mixture = (shares[: len(seen)].T @ softmax(seen, 0)).astype(np.float32)  # [solution, group]
        chosen.append(path.training.restored(np.einsum("sg,sg...->g...", mixture, path.solutions)))
    return chosen, converged


def chances_of(logits: Singles) -> Singles:
    """The softmax of each row, in place. SciPy's takes eight times as long on such short rows."""
    odds = np.exp(logits.clip(-60, 60, out=logits), out=logits)
    odds /= _sums(odds)[:, None]
    return odds


def _sums(rows: Singles) -> Singles:
    return rows @ np.ones(rows.shape[1], rows.dtype)


def _along(weights: Singles, axis: int, matrix: Singles) -> Singles:
    """With the matrix applied to one axis."""
    moved = weights.swapaxes(axis, -1)
    return (moved.reshape(-1, moved.shape[-1]) @ matrix.T).reshape(*moved.shape[:-1], -1).swapaxes(axis, -1)


def _squares(rows: Singles, weights: Singles) -> Singles:
    """The weighted sum of the outer products of some of the rows."""
    some = slice(None, None, len(rows) // _ENOUGH_ROWS + 1)
    return (rows[some].T * weights[some]) @ rows[some]


def _times(left: Singles, right: Singles) -> Singles:
    """The left side of most terms is the number 1."""
    return right if left.size == 1 and left.item() == 1 else left @ right


def _used(items: Ints) -> tuple[Ints, Ints]:
    """The distinct items, of which there is at least one, and the number of each item among them."""
    used = np.bincount(np.append(items, 0)) > 0
    return np.flatnonzero(used), (used.cumsum() - 1)[items]


def _exp(logits: Singles) -> Singles:
    """In place."""
    return np.exp(logits.clip(-30, 30, out=logits), out=logits)
