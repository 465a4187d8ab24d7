"""The sampling error of means, where only whole clusters are independent."""

import math
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from eelma.stats.arrays import Floats, Ints

_UNSEEN = 3  # in n clusters, by the rule of three: a kind that never came up, and differs by one bit


def standard_error(values: Floats, cluster: Ints) -> float:
    """Of the mean over steps, where only whole clusters are independent (Liang and Zeger, 1986)."""
    totals = np.bincount(np.unique(cluster, return_inverse=True)[1], values - values.mean())
    return float(np.sqrt((totals**2).sum() * len(totals) / (len(totals) - 1)) / len(values))


class Means:
    """Each group's mean, and how it moves when the sample is redrawn with one cluster left out.

    This is the cluster jackknife (MacKinnon, Nielsen and Webb, 2023). A task leaves every group at once,
    so whatever the groups share in it cancels from their difference.
    """

    def __init__(self, values: Floats, group: Ints, cluster: Ints) -> None:
        sizes = np.bincount(group)
        self.means = np.bincount(group, values) / np.maximum(sizes, 1)
        width = int(cluster.max()) + 1
        cells, cell, counts = np.unique(group * width + cluster, return_inverse=True, return_counts=True)
        row, column = np.divmod(cells, width)
        self._sums, self._counts = (
            sparse.csc_array((entries, (row, column))) for entries in (np.bincount(cell, values), counts)
        )
        self._paired: dict[int, Floats] = {}
        moves = np.bincount(cell, values - self.means[group]) / np.maximum(sizes[row] - counts, 1)
        moved, present = (
            sparse.csr_array((entries, (row, column))) for entries in (moves, np.ones(len(row)))
        )
        self._covariance = (moved @ moved.T).toarray()
        self.clusters = (present @ present.T).toarray().astype(int)  # that each two groups have in common

    def difference(self, a: int, b: int) -> float:
        return float(self.means[a] - self.means[b])

    def error(self, a: int, b: int | None = None) -> float:
        """The standard error of one group's mean, or of its difference from another's."""
        spread = self._covariance.item
        other = 0 if b is None else spread(b, b) - 2 * spread(a, b)
        return math.sqrt(max(spread(a, a) + other, 0))

    def margin(self, a: int, b: int | None, pairs: int, draws: int | None = None) -> float:
        other = a if b is None else b
        clusters = min(self.clusters.item(a, a), self.clusters.item(other, other))
        return margin(self.error(a, b), clusters, pairs, draws)

    def on_shared(self, a: int, b: int) -> list[float]:
        """The difference and its standard error, on just the clusters that both groups have."""
        if a not in self._paired:
            self._paired[a] = self._with_all(a)
        return list(map(float, self._paired[a][b]))

    def _with_all(self, a: int) -> Floats:
        own = self._counts[[a]].nonzero()[1]
        sums, counts = self._sums[:, own].toarray(), self._counts[:, own].toarray()

        def side(sums: Floats, counts: Ints) -> tuple[Floats, Floats]:
            sizes = counts.sum(1, keepdims=True)
            means = sums.sum(1, keepdims=True) / np.maximum(sizes, 1)
            return means, (sums - counts * means) / np.maximum(sizes - counts, 1)

        (mean, moves), (means, others) = (
            side(sums[a] * (counts > 0), counts[a] * (counts > 0)),
            side(sums, counts),
        )
        return np.column_stack([mean - means, np.linalg.norm(moves - others, axis=1)])


def margin(error: float, clusters: int, pairs: int, draws: int | None = None) -> float:
    """Half of an interval that holds for all of so many pairs at once, 95 times in 100 (Bonferroni).

    `draws` is how many chances a rare outcome had to come up. By default each cluster is one.
    """
    clusters = max(clusters, 2)
    return math.hypot(_quantile(clusters - 1, pairs) * error, _UNSEEN / (draws or clusters))


@lru_cache(4096)
def _quantile(freedom: int, pairs: int) -> float:
    return float(stdtrit(freedom, 1 - 0.025 / pairs))
