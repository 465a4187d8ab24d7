"""Sums over each slice of the data, from which every fold's means and covariances follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eelma.measures.empowerment.columns import Matrix
from eelma.measures.empowerment.folds import SLICES, TRAINING
from eelma.text.sample import Ints

Floats = NDArray[np.float32]

_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Table:
    """The vectors of one kind of text, and each use of those texts."""

    matrix: Matrix
    text: Ints
    slices: Ints

    @cached_property
    def moments(self) -> "Moments":
        return Moments.of(Link(self, self, self.text, self.text, self.slices))

    def times(self, text: Ints, values: Floats) -> Floats:
        """The sum of each text's vector times its row of values: [feature, value]."""
        used, row = np.unique(text, return_inverse=True)
        totals = sparse.csr_array((np.ones(len(row), np.float32), (row, np.arange(len(row))))) @ values
        chunks = (slice(start, start + _CHUNK) for start in range(0, len(used), _CHUNK))
        return np.asarray(sum(dense(self.matrix[used[some]]).T @ totals[some] for some in chunks))


@dataclass(frozen=True)
class Link:
    """Pairs of texts that stand next to each other."""

    left: Table
    right: Table
    left_text: Ints
    right_text: Ints
    slices: Ints

    @cached_property
    def moments(self) -> "Moments":
        return Moments.of(self)


@dataclass(frozen=True)
class Moments:
    count: Ints  # each [slice, ...]
    left: Floats
    right: Floats
    product: Floats

    @classmethod
    def of(cls, link: Link) -> "Moments":
        left, right = link.left.matrix, link.right.matrix
        sums = [np.zeros((SLICES, *shape), np.float32) for shape in (left.shape[1:], right.shape[1:])]
        product = np.zeros((SLICES, left.shape[1], right.shape[1]), np.float32)
        for number in range(SLICES):
            inside = link.slices == number
            used, row = np.unique(link.left_text[inside], return_inverse=True)
            pairs = sparse.csr_array(
                (np.ones(len(row), np.float32), (row, link.right_text[inside])),
                shape=(len(used), right.shape[0]),
            )
            for start in range(0, len(used), _CHUNK):
                some = pairs[start : start + _CHUNK]
                own, others = dense(left[used[start : start + _CHUNK]]), dense(some @ right)
                sums[0][number] += some.sum(1) @ own
                sums[1][number] += others.sum(0)
                product[number] += own.T @ others
        return cls(np.bincount(link.slices, minlength=SLICES), sums[0], sums[1], product)

    def mean(self, fold: int) -> Floats:
        return np.asarray(self.left[TRAINING[fold]].sum(0) / self.size(fold), np.float32)

    def size(self, fold: int) -> int:
        return max(1, int(self.count[TRAINING[fold]].sum()))

    def covariance(self, fold: int) -> Floats:
        share = TRAINING[fold].astype(np.float32) / self.size(fold)
        return np.asarray(
            np.tensordot(share, self.product, 1) - np.outer(share @ self.left, share @ self.right)
        )


def dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), np.float32)
