"""From a value for each unit to each group's interval, and to paired differences between groups."""

from typing import NamedTuple

import numpy as np

from eelma.stats.arrays import Floats, Ints
from eelma.stats.clustered import Means, margin
from eelma.stats.comparisons import Difference


class Interval(NamedTuple):
    bits: float
    low: float
    high: float


class Estimates:
    """Group means with 95% intervals: the clustered sampling error, widened by each group's bias allowance.

    The true value of a group may lie `below` or `above` its mean by that much, whatever the sample. Groups
    that were fitted together share most of that bias. `unshared` is how far each could be off by itself,
    downwards and upwards, and that widens a difference. So does what one group's allowance exceeds the
    other's by, which they cannot share. Without `unshared`, a difference has its sampling error alone.
    """

    def __init__(
        self,
        values: Floats,
        group: Ints,
        cluster: Ints,
        *,
        below: Floats | float = 0,
        above: Floats | float = 0,
        unshared: tuple[Floats, Floats] | None = None,
    ) -> None:
        self._means, self._unshared = Means(values, group, cluster), unshared
        self._below, self._above = (np.broadcast_to(side, self._means.means.shape) for side in (below, above))

    def interval(self, group: int) -> Interval:
        bits, half = float(self._means.means[group]), self._means.margin(group, None, 1)
        low, high = bits - half - self._below[group], bits + half + self._above[group]
        return Interval(bits, float(low), float(high))

    def difference(self, a: int, b: int, pairs: int = 1) -> Difference:
        """The first group's mean less the second's. The interval holds for so many pairs at once."""
        bits, half = self._means.difference(a, b), self._means.margin(a, b, pairs)
        return self._widened(a, b, bits, half, self._means.error(a, b))

    def on_shared(self, a: int, b: int, pairs: int = 1) -> Difference:
        """The same on just the clusters that both groups have."""
        bits, error = self._means.on_shared(a, b)
        return self._widened(a, b, bits, margin(error, self.shared(a, b), pairs), error)

    def shared(self, a: int, b: int) -> int:
        return int(self._means.clusters[a, b])

    def _widened(self, a: int, b: int, bits: float, half: float, error: float) -> Difference:
        low, high = bits - half - self._ahead(b, a), bits + half + self._ahead(a, b)
        return Difference(bits, low, high, error, self.shared(a, b))

    def _ahead(self, a: int, b: int) -> float:
        """How much further ahead of the second group the first may truly be."""
        if self._unshared is None:
            return 0
        down, up = self._unshared
        return float(np.hypot(max(up[a], self._above[a] - self._above[b]), down[b]))
