"""From a value for each unit to each group's interval, and to paired differences between groups."""

from typing import NamedTuple

import numpy as np

from eelma.stats.arrays import Floats, Ints
from eelma.stats.clustered import Means
from eelma.stats.comparisons import Difference


class Interval(NamedTuple):
    bits: float
    low: float
    high: float


class Estimates:
    """Group means with 95% intervals: the clustered sampling error, widened by each group's bias allowance.

    The true value of a group may lie `below` or `above` its mean by that much, whatever the sample. Groups
    that were fitted together share most of that bias. `unshared` is how far each could be off by itself,
    downwards and upwards, and only that widens a difference.
    """

    def __init__(
        self,
        values: Floats,
        group: Ints,
        cluster: Ints,
        *,
        below: Floats | float = 0,
        above: Floats | float = 0,
        unshared: tuple[Floats | float, Floats | float] = (0, 0),
    ) -> None:
        self._means = Means(values, group, cluster)
        self._below, self._above, self._down, self._up = (
            np.broadcast_to(allowance, self._means.means.shape) for allowance in (below, above, *unshared)
        )

    def interval(self, group: int) -> Interval:
        bits, margin = float(self._means.means[group]), self._means.margin(group, None, 1)
        low, high = bits - margin - self._below[group], bits + margin + self._above[group]
        return Interval(bits, float(low), float(high))

    def difference(self, a: int, b: int, pairs: int = 1) -> Difference:
        """The first group's mean less the second's. The interval holds for so many pairs at once."""
        bits, margin = self._means.difference(a, b), self._means.margin(a, b, pairs)
        return Difference(
            bits,
            bits - margin - float(np.hypot(self._down[a], self._up[b])),
            bits + margin + float(np.hypot(self._up[a], self._down[b])),
            self._means.error(a, b),
            int(self._means.clusters[a, b]),
        )
