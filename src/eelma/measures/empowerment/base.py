"""What every estimator takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eelma.measures.settings import Settings
from eelma.stats.arrays import Floats, Ints
from eelma.text.sample import Sample

Singles = NDArray[np.float32]
Arrays = Mapping[str, NDArray[Any]]

LAGS = (1, 2, 4, 8)
TINY = 1e-12  # keeps a divisor or a chance above 0


@dataclass(frozen=True)
class Question:
    """Which information is asked for."""

    gamma: float = 0.9
    history: int = 0  # earlier steps that are conditioned on, beside the current observation
    goal: bool = False  # whether the goal is conditioned on
    lags: tuple[int, ...] = ()  # fixed lags to measure as well

    def situations(self, sample: Sample) -> Ints:
        """For each position, a number that is equal where everything conditioned on is equal."""
        columns = [sample.agent[sample.episode], sample.observation]
        if self.goal:
            columns.append(sample.goal[sample.episode])
        for back in range(1, self.history + 1):
            columns += [sample.earlier(sample.observation, back), sample.earlier(sample.action, back)]
        return numbered(*columns)


def question_of(settings: Settings) -> Question:
    return Question(settings.gamma, settings.history, settings.goal, LAGS if settings.lags else ())


@dataclass(frozen=True)
class Scores:
    """Bits for each scored step. The mean of `value` is the estimate; the other two bracket it."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Measurement:
    influence: Scores
    empowerment: Floats  # for each scored step
    gain: Floats
    by_lag: dict[int, Scores]
    undetected: Floats  # for each agent: bits that a sample of this size could hold without their being found
    converged: bool = True
    ceiling: float | None = None  # the most bits that the method could have reported
    capped: bool = False  # whether the true value could lie above the ceiling
    format1: bool | None = None  # None but for an estimator of format 1: then its "open_ended"

    @property
    def contrasts(self) -> list[Scores]:
        """At the geometric lag, then at each fixed lag."""
        return [self.influence, *self.by_lag.values()]


def numbered(*columns: Ints) -> Ints:
    """Number the distinct rows of these columns from 0. Entries are -1 or more."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        numbers = np.unique(numbers * (column.max(initial=0) + 2) + column + 1, return_inverse=True)[1]
    return numbers


def pieces(values: NDArray[Any], size: int) -> list[NDArray[Any]]:
    return np.split(values, range(size, len(values), size))


def summing(group: Ints, groups: int, weights: NDArray[Any] | None = None) -> sparse.csc_array:
    """[group, row]: a product with it sums the rows of each group."""
    entries = np.ones(len(group), np.float32) if weights is None else weights.astype(np.float32)
    return sparse.csc_array((entries, group, np.arange(len(group) + 1)), shape=(groups, len(group)))
