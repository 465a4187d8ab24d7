"""How far ahead the future lies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eelma.text.sample import Ints, Sample

_MOST = 64  # lags that are told apart
_TAIL = 0.002  # the chance of all lags beyond the last one


@dataclass(frozen=True)
class Lags:
    """A distribution over the number of steps to the future."""

    steps: Ints  # increasing
    chances: NDArray[np.float64]

    @classmethod
    def of(cls, gamma: float, lag: int | None) -> Self:
        return cls.geometric(gamma) if lag is None else cls.fixed(lag)

    @classmethod
    def fixed(cls, steps: int) -> Self:
        return cls(np.array([steps]), np.ones(1))

    @classmethod
    def geometric(cls, gamma: float) -> Self:
        """P(k) = (1 - γ) γ^(k-1). Where that spreads over too many lags, quantiles stand in for them."""
        if gamma == 0:
            return cls.fixed(1)
        longest = int(np.ceil(np.log(_TAIL) / np.log(gamma)))
        if longest <= _MOST:
            beyond = np.append(gamma ** np.arange(longest), 0)
            return cls(np.arange(1, longest + 1), -np.diff(beyond))
        quantiles = np.ceil(np.log1p(-(np.arange(_MOST) + 0.5) / _MOST) / np.log(gamma))
        steps, counts = np.unique(quantiles.astype(np.int64), return_counts=True)
        return cls(steps, counts / _MOST)

    def draw(self, sample: Sample, positions: Ints, rng: np.random.Generator) -> Ints:
        """One future for each position. A lag past the end of an episode lands on its last step."""
        lag = rng.choice(self.steps, positions.shape, p=self.chances)
        return np.asarray(np.minimum(positions + lag, sample.last[positions]))

    def futures(self, sample: Sample, positions: Ints) -> tuple[Ints, Ints, NDArray[np.float64]]:
        """Every future of every position: the index into `positions`, the future, and its chance."""
        room = sample.last[positions] - positions
        count = np.minimum(np.searchsorted(self.steps, room) + 1, len(self.steps))
        row = np.repeat(np.arange(len(positions)), count)
        nth = np.arange(len(row)) - (np.cumsum(count) - count)[row]
        from_here = np.cumsum(self.chances[::-1])[::-1]
        chance = np.where(nth == count[row] - 1, from_here[nth], self.chances[nth])
        return row, positions[row] + np.minimum(self.steps[nth], room[row]), chance
