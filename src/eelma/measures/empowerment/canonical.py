"""Canonical correlation of one kind of text with several things around it, in one fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from eelma.measures.empowerment.folds import STOPPING, TRAINING
from eelma.measures.empowerment.moments import Floats, Link, Table
from eelma.text.sample import Ints

WIDTH = 64  # directions that are kept, at most
_RIDGE = 1.0  # times the total variance, over the number of texts
_SIGNIFICANT = 2.5  # standard errors that a held-out correlation must reach
_FLAT = 1e-3  # a direction that varies less, beside its ridge, holds only rounding errors
_ON_PROBATION = 8  # directions that are kept even so, with no strength, for a later pass to build on


@dataclass(frozen=True)
class Side:
    """How a text goes with one thing around it."""

    correlation: Floats  # [own direction, other direction], both whitened
    held_text: Ints  # the uses that are held out for stopping,
    held_other: Callable[[Floats], Floats]  # and the other thing at each, along given whitened directions
    weight: float


@dataclass(frozen=True)
class Directions:
    weights: Floats  # [feature, direction]; each gives a variance of 1
    strength: Floats  # the weighted sum of its squared held-out correlations, in falling order


@dataclass(frozen=True)
class Space:
    """A table's vectors in one fold, and the ridge that they are whitened with."""

    table: Table
    fold: int
    covariance: Floats
    root: Floats

    @classmethod
    def of(cls, table: Table, fold: int) -> Self:
        covariance = table.moments.covariance(fold)
        return cls(table, fold, covariance, covariance).trusting(np.ones(len(covariance), np.float32))

    def trusting(self, trust: Floats) -> Self:
        """The same space, with less ridge on the features that are trusted more."""
        total = max(float(self.covariance.diagonal() @ trust), 1e-3)
        ridge = total * (_RIDGE / self.table.moments.size(self.fold) + 1e-5) / trust
        ridge, extra = ridge + 1e-4 * self.covariance.diagonal(), 1e-6 * total
        while True:
            try:
                root = linalg.cholesky(self.covariance + np.diag(ridge), lower=True)
                return type(self)(self.table, self.fold, self.covariance, root)
            except linalg.LinAlgError:  # rounding has left the covariance short of definite
                ridge, extra = ridge + extra, extra * 10

    def values(self, weights: Floats) -> Floats:
        """[text, direction], centred."""
        return np.asarray(self.table.matrix @ weights - self.table.moments.mean(self.fold) @ weights)

    def variances(self, weights: Floats) -> Floats:
        return np.asarray(np.maximum((weights * (self.covariance @ weights)).sum(0), 1e-12))

    def sides(self, other: "Space", link: Link) -> tuple[Side, Side]:
        """Both ends of a link that leads from this space to another."""
        correlation = _solve(self.root, _solve(other.root, link.moments.covariance(self.fold).T).T)
        held = STOPPING[self.fold, link.slices]
        left, right = link.left_text[held], link.right_text[held]
        return (
            Side(correlation, left, lambda axes: other._along(axes, right), 1),
            Side(correlation.T, right, lambda axes: self._along(axes, left), 1),
        )

    def side(self, text: Ints, other: Floats, slices: Ints, weight: float) -> Side:
        """Uses of this space's texts, each beside a row of values."""
        training, held = TRAINING[self.fold, slices], STOPPING[self.fold, slices]
        seen = other[training] - other[training].mean(0)
        white = whitening(seen)
        product = self.table.times(text[training], seen) @ white / len(seen)
        held_values = other[held] @ white
        return Side(_solve(self.root, product), text[held], lambda axes: held_values @ axes, weight)

    def directions(self, sides: list[Side], rng: np.random.Generator) -> Directions:
        """The directions that correlate with the sides, as far as that still holds on held-out uses."""
        axes = leading(np.hstack([side.correlation * side.weight**0.5 for side in sides]), rng)
        strength = np.zeros(axes.shape[1], np.float32)
        for side in sides:
            own, other = self._along(axes, side.held_text), side.held_other(side.correlation.T @ axes)
            strength += side.weight * _squared_correlations(own, other)
        weights = _solve(self.root, axes, transposed=True)
        variances = self.variances(weights)
        strength[variances < _FLAT] = 0
        order = np.argsort(-strength, kind="stable")[: max(_ON_PROBATION, int(np.count_nonzero(strength)))]
        return Directions(
            np.asarray(weights / np.sqrt(np.maximum(variances, _FLAT)), np.float32)[:, order], strength[order]
        )

    def _along(self, axes: Floats, text: Ints) -> Floats:
        return np.asarray(self.table.matrix[text] @ _solve(self.root, axes, transposed=True))


def whitening(centred: Floats) -> Floats:
    """A matrix that decorrelates the columns. Directions that hardly vary are dropped, not blown up."""
    spread, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    typical = spread.mean() if len(spread) else 0
    kept = spread > 1e-3 * typical + 1e-8
    return np.asarray(axes[:, kept] / np.sqrt(spread[kept] + 0.05 * typical), np.float32)


def leading(factor: Floats, rng: np.random.Generator) -> Floats:
    """The leading left singular vectors of a matrix, by subspace iteration."""
    if min(factor.shape) == 0:
        return np.zeros((len(factor), 0), np.float32)
    basis = factor @ rng.standard_normal((factor.shape[1], WIDTH + 16), np.float32)
    for _ in range(3):
        basis = factor @ (factor.T @ np.linalg.qr(basis).Q)
    basis = np.linalg.qr(basis).Q
    axes, values, _ = np.linalg.svd(basis.T @ factor, full_matrices=False)
    return np.asarray((basis @ axes)[:, values > 1e-4 * values[0] + 1e-6][:, :WIDTH], np.float32)


def _solve(root: Floats, values: Floats, transposed: bool = False) -> Floats:
    solved = linalg.solve_triangular(root, values, lower=True, trans=int(transposed), check_finite=False)
    return np.asarray(solved, np.float32)


def _squared_correlations(left: Floats, right: Floats) -> Floats:
    """Of each pair of columns, or 0 where chance could explain it."""
    if len(left) < 3:
        return np.zeros(left.shape[1], np.float32)
    left, right = left - left.mean(0), right - right.mean(0)
    correlation = (left * right).sum(0) / np.sqrt((left**2).sum(0) * (right**2).sum(0) + 1e-20)
    return np.where(correlation > _SIGNIFICANT / np.sqrt(len(left)), correlation**2, 0).astype(np.float32)
