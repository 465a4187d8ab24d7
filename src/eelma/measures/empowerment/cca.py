"""Reducing each text to a short vector, by PCA and by canonical correlation analysis (CCA), in one fold.

Wording is drawn afresh at each step and the state is not, so the directions of a text that correlate with
its neighbours see through paraphrase. They are found by alternation, starting from the principal components:
observations against the steps around them, then actions against the observations. Later passes add products,
since it often takes an observation *and* an action to foretell the next observation.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from eelma import workers
from eelma.measures.empowerment.features import Matrix
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.sample import SLICES, TRAINING, VALIDATION
from eelma.stats.arrays import TINY, Ints, Singles, summing

_SPARSE = 0.1  # of the entries: with more, a dense product is the faster


class Projection(NamedTuple):
    """The arguments of `features.projected`."""

    weights: Singles  # [feature, component]
    offset: Singles
    canonical: int  # the number of canonical components, which come before the principal ones


class Moves(NamedTuple):
    """For each scored step, the numbers of its texts, and its slice."""

    before: Ints
    action: Ints
    after: Ints
    goal: Ints
    end: Ints  # the last observation of its episode
    slices: Ints


class Features:
    """The features of one kind of text, with their sums over each slice, which serve all folds."""

    def __init__(self, matrix: Matrix, text: Ints, slices: Ints, cluster: Ints) -> None:
        """`text`, `slices` and `cluster` describe each use of a text."""
        uses = summing(cluster, cluster.max() + 1) @ summing(text, matrix.shape[0]).T
        sizes, share = uses.sum(1), uses.sum(0) / len(text)
        mean, totals = share @ matrix, uses @ matrix
        between = (totals * totals).sum(0) - 2 * mean * (sizes @ totals) + mean**2 * (sizes @ sizes)
        # A word that comes in bursts, in a few tasks, rests on less evidence than its count suggests. So each
        # is divided by the root of its design effect (Kish, 1965).
        effect = between / len(text) / (share @ (matrix * matrix) - mean**2).clip(TINY)
        self.scale = 1 / np.sqrt((effect * sparse.issparse(matrix)).clip(1), dtype=np.float32)
        self.centre = mean.astype(np.float32)
        self.counts, self.sums, self.squares = np.bincount(slices, minlength=SLICES), [], []
        for number in range(SLICES):
            used, count = np.unique(text[slices == number], return_counts=True)
            weighted = self._standard(matrix[used])
            weighted *= (root := np.sqrt(count, dtype=np.float32))[:, None]
            self.sums.append(root @ weighted)
            self.squares.append(weighted.T @ weighted)
        # The features are `values` less `shift`, so that sparse ones can stay so.
        if not isinstance(matrix, np.ndarray) and matrix.nnz < _SPARSE * np.prod(matrix.shape):
            self.values, self.shift = sparse.csr_array(matrix * self.scale), self.centre * self.scale
        else:
            self.values, self.shift = self._standard(matrix), 0 * self.centre

    def _standard(self, matrix: Matrix) -> Singles:
        values: Singles = matrix.copy() if isinstance(matrix, np.ndarray) else matrix.toarray()
        values -= self.centre
        values *= self.scale
        return values


class _Block:
    """Values with a row for each move. The first so many train, and the rest are held out."""

    def __init__(self, values: Singles, training: int) -> None:
        self.values, self.held = values, values[training:]
        self.rows = values[:training] - np.full(training, 1 / training, np.float32) @ values[:training]
        # The matrix that decorrelates them. Directions that hardly vary are not blown up.
        self.whitening = square = self.rows.T @ self.rows / training
        if square.size:
            np.fill_diagonal(square, square.diagonal() + 0.05 * square.diagonal().mean() + 1e-7)
            self.whitening = linalg.lapack.strtri(np.linalg.cholesky(square).T)[0]

    def times(self, other: "_Block", width: int, other_width: int) -> "_Block":
        """The products of the first columns of each."""
        products = np.einsum("ij,ik->ijk", self.values[:, :width], other.values[:, :other_width])
        return _Block(products.reshape(len(products), -1), len(self.rows))


class _Space:
    """One kind of text in one fold. `current` holds each text's values along the best directions so far."""

    def __init__(self, features: Features, training: int, fold: int, rng: np.random.Generator) -> None:
        self._features, self._training, self._rng = features, training, rng
        own = np.flatnonzero(TRAINING[fold])
        self._size = max(int(features.counts[own].sum()), 1)
        self._mean = np.sum([features.sums[n] for n in own], 0) / self._size
        squares = sum(features.squares[n] for n in own)
        self._covariance = squares / self._size - np.outer(self._mean, self._mean)
        variances, self._principal = _leading(self._covariance, rng)
        self._deviations = np.sqrt(variances)
        self._canonical, self.strength = self._principal[:, :0], variances[:0]
        self.current = self._along(np.asarray(self._principal / self._deviations, np.float32))

    def at(self, text: Ints) -> _Block:
        return _Block(self.current.take(text, 0), self._training)

    def correlate(self, *ends: tuple[Ints, Sequence[tuple[_Block, float]]], evenly: bool = False) -> None:
        """Find the directions that correlate with these weighted neighbours of these texts, and test them.

        With `evenly` the weights count only in the test, since a heavy neighbour may still be mere noise.
        """
        workers.stop_if_abandoned()
        blocks = []
        for text, around in ends:
            read, which = np.unique(text[: self._training], return_inverse=True)
            values, by_text = self._features.values[read].T, summing(which, len(read))
            for block, weight in around:
                some = values @ (by_text @ block.rows) @ block.whitening
                blocks.append((some, weight, text[self._training :], block))
        cross = np.hstack([some if evenly else some * weight**0.5 for some, weight, *_ in blocks])
        cross /= self._training
        if not cross.size:
            return

        def tested(ridge: Singles) -> tuple[Singles, Singles, Singles]:
            weights = self._directions(cross, ridge)
            along, strength = self._along(weights), np.zeros(weights.shape[1], np.float32)
            for some, weight, text, block in blocks:
                strength += weight * _proven(along[text], block.held @ (block.whitening @ (some.T @ weights)))
            return weights, strength, along

        (weights, strength, along), *narrower = map(tested, self._ridges())
        for other in narrower:  # it flatters the critics' training steps, so it must be clearly better
            if other[1].sum() > HYPER.clearly * strength.sum():
                weights, strength, along = other
        # A few directions that failed the test are kept, with no strength, for the next pass to build on.
        kept = np.argsort(-strength, kind="stable")[: max(8, np.count_nonzero(strength))]
        self._canonical, self.strength, self.current = weights[:, kept], strength[kept], along.take(kept, 1)

    def _directions(self, cross: Singles, ridge: Singles) -> Singles:
        """[feature, direction], each of variance 1. `cross` has the covariances with whitened neighbours."""
        ridged = self._covariance.copy().T  # in LAPACK's order
        np.fill_diagonal(ridged, ridged.diagonal() + ridge)
        root = linalg.cho_factor(ridged, lower=True, overwrite_a=True, check_finite=False)[0]
        white = linalg.solve_triangular(root, cross, lower=True, check_finite=False)
        if white.shape[0] < white.shape[1]:
            axes = _leading(white @ white.T, self._rng)[1]
        else:
            squares, axes = _leading(white.T @ white, self._rng)
            axes = white @ axes / np.sqrt(squares)
        weights = linalg.solve_triangular(root, axes, lower=True, trans=1, check_finite=False)
        variances = (weights * (self._covariance @ weights)).sum(0)
        return np.asarray(weights[:, (varying := variances > 1e-3)] / np.sqrt(variances[varying]))

    def _ridges(self) -> Iterator[Singles]:
        """Less for the features that carried the last pass's correlations, as in relevance determination.

        With few uses for each feature, the size of the ridge decides whether the state is found at all.
        """
        variances = self._covariance.diagonal().clip(0)
        use = self._canonical**2 @ (self.strength + 0.01)
        trust = use * variances.sum() / (use @ variances) + 0.01 if use @ variances else np.ones(len(use))
        is_few = self._size < HYPER.uses_per_feature * len(use) and self.strength.any()
        for size in HYPER.cca_ridges[: None if is_few else 1]:
            ridge = max(variances @ trust, 1e-3) * (size / self._size + 1e-5) / trust
            yield np.asarray(ridge + 1e-4 * variances + 1e-6 * variances.sum(), np.float32)

    def _along(self, weights: Singles) -> Singles:
        return np.asarray(self._features.values @ weights - (self._features.shift + self._mean) @ weights)

    def projection(self) -> Projection:
        """Canonical components weigh by their strength. The principal ones are half whitened."""
        strength = self.strength[self.strength > 0]
        canonical = self._canonical[:, : len(strength)] * strength / np.linalg.norm(strength)
        principal = self._principal / np.sqrt(self._deviations * self._deviations.sum())
        weights = np.hstack([canonical, principal, np.zeros((len(principal), 1), np.float32)])
        scaled = weights * self._features.scale[:, None]
        return Projection(scaled, self._features.centre @ scaled + self._mean @ weights, len(strength))


def projections(
    features: Sequence[Features], moves: Moves, fold: int, rng: np.random.Generator
) -> list[Projection]:
    """For observations, actions and, if there are features for them, goals."""
    training, held = (np.flatnonzero(role[fold, moves.slices]) for role in (TRAINING, VALIDATION))
    spaces = [_Space(some, len(training), fold, rng) for some in features]
    if len(training):
        _alternate(Moves._make(some[np.append(training, held)] for some in moves), *spaces)
    return [space.projection() for space in spaces]


def _alternate(moves: Moves, seen: _Space, done: _Space, *aims: _Space) -> None:
    (linear, most), (wide, narrow, both) = HYPER.passes, HYPER.product_components
    before, after, reached = seen.at(moves.before), seen.at(moves.after), 0.0
    echo = max(HYPER.echo, float(np.mean(moves.after == moves.end)) ** 2)  # the end lasts, whatever it says
    for number in range(linear + most):
        action, ends, is_early = done.at(moves.action), [], number <= linear
        for own, other, by_action in ((moves.before, after, 1), (moves.after, before, echo)):
            around = [(other, 1 if is_early else HYPER.persistence), (action, by_action)]
            if number >= linear:
                around.append((other.times(action, wide, narrow), 1))
            ends.append((own, around))
        seen.correlate(*ends, evenly=is_early)
        before, after = seen.at(moves.before), seen.at(moves.after)
        around = [(before, 1), (after, echo)]
        if number + 1 >= linear:
            around.append((before.times(after, both, both), 1))
        done.correlate((moves.action, around), evenly=is_early)
        if not is_early:
            if seen.strength.sum() <= HYPER.progress * reached:
                break
            reached = seen.strength.sum()
    for aim in aims:
        aim.correlate((moves.goal, [(seen.at(moves.end), 1), (done.at(moves.action), 1)]))


def _leading(square: Singles, rng: np.random.Generator) -> tuple[Singles, Singles]:
    """The largest eigenvalues and their vectors, in falling order, without those that are mere rounding."""
    basis = None
    if len(square) > 2 * (width := HYPER.components + 16):
        basis = rng.standard_normal((len(square), width), np.float32)
        for _ in range(3):  # subspace iteration (Halko, Martinsson and Tropp, 2011)
            basis = linalg.qr(square @ basis, mode="economic", check_finite=False)[0]
        square = basis.T @ square @ basis
    values, vectors = linalg.eigh(square, driver="evd", check_finite=False)
    kept = np.flatnonzero(values > 1e-4 * values.max(initial=0) + 1e-7)[::-1][: HYPER.components]
    return values[kept], vectors[:, kept] if basis is None else basis @ vectors[:, kept]


def _proven(left: Singles, right: Singles) -> Singles:
    """The squared correlation of each pair of columns, or 0 where chance could explain it."""
    if not len(left):
        return np.zeros(left.shape[1], np.float32)
    left, right = left - left.mean(0), right - right.mean(0)
    correlation = (left * right).sum(0) / np.sqrt((left**2).sum(0) * (right**2).sum(0) + TINY)
    return np.where(correlation > HYPER.significant / np.sqrt(len(left)), correlation**2, 0)
