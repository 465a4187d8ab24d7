"""Each agent's mean reward, from all of its grades or from a random sample of them.

The mean prediction is corrected by the sample's held-out errors (prediction-powered inference, Angelopoulos
et al., 2023), so a poor model widens the interval and does not move it.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from eelma.measures.base import Score
from eelma.stats.arrays import TINY, Flags, Floats, Ints, members
from eelma.stats.clustered import Means
from eelma.stats.comparisons import Difference

_FEWEST_DRAWN = 5  # grades of one agent, for a rate
_TRUST_PRIOR = 10  # grades' worth of belief that the predictions count in full
_PAIRED_PRIOR = 10  # tasks: a correlation between two agents' errors counts for half with this many
_PREDICTED = "Ungraded runs count as predicted, less the error that the predictions made on the graded ones."
_BOUNDED = "Here it is the mean of the graded runs, with an interval that holds whatever the others earned."
_NO_GRADES = "That takes grades: draw some runs with `eelma grade`, and give the sheet with --rewards."
_NOT_DRAWN = "Too few of the grades are known to be a random sample. Draw some runs with `eelma grade`."


@dataclass(frozen=True, slots=True, kw_only=True)
class Rate(Score):
    """`rate` is the mean reward that grading every run would give."""

    graded: int
    rate: float | None = None

    @property
    def value(self) -> float | None:
        return self.rate


class Grading:
    """What grading the rest of one agent's runs could show. `chance` is NaN where a run was not drawn."""

    def __init__(self, reward: Floats, predicted: Floats, chance: Floats, scale: tuple[float, float]) -> None:
        self._scale, self._runs = scale, len(reward)
        self.graded = ~np.isnan(reward)
        self.drawn = self.graded & (chance < 1)
        self.is_sample = not self.graded.all() and int(self.drawn.sum()) >= _FEWEST_DRAWN
        self._weights = 1 / chance[self.drawn] - 1  # the ungraded runs that each drawn one stands for
        if self.is_sample:
            self._predicted = self._corrected(predicted.clip(*scale), reward[self.drawn])
        else:
            mean = reward[self.graded].mean() if self.graded.any() else np.nan
            self._predicted = np.full(len(reward), mean)
        self.errors = reward - self._predicted
        self.completed = np.where(self.graded, reward, self._predicted)
        self.reach = cache(self._reach)  # every pair of agents asks for the same

    def _corrected(self, predicted: Floats, grades: Floats) -> Floats:
        """The predictions count as far as the sample bears them out, and their mean error is taken off."""
        covariance = np.cov(predicted[self.drawn], grades, aweights=self._weights, bias=True)
        doubt = _TRUST_PRIOR * predicted.var() / len(grades) + 1e-12
        trust = float(np.clip((covariance[0, 1] + doubt) / (covariance[0, 0] + doubt), 0, 1))
        if covariance[0, 1] < 0:
            trust = 0
        error = float(np.average(grades - trust * predicted[self.drawn], weights=self._weights))
        return trust * predicted + error

    @property
    def has_rate(self) -> bool:
        """Without a sample, most runs must have grades. The interval then holds whatever the rest earned."""
        return self.is_sample or 2 * int(self.graded.sum()) > self._runs

    @cached_property
    def rate(self) -> float:
        return float(self.completed.mean().clip(*self._scale))

    def _reach(self, end: float, z: float) -> float:
        """How far towards one `end` of the scale the rate may truly lie."""
        if not self.is_sample:
            return float(abs(end - self.completed[~self.graded]).sum() / self._runs)
        pool = self.drawn | ~self.graded
        room = max(abs(end - self.completed[pool].mean().clip(*self._scale)), 1e-9)
        # Wilson's score interval, for errors: a rate that lies further out means that a share of the runs
        # earned `end` against their predictions, and those runs would add to the variance of the errors.
        size = self._weights.sum() ** 2 / (self._weights**2).sum()
        k = z**2 * (1 - self.drawn.sum() / pool.sum()) / size
        variance = np.average(self.errors[self.drawn] ** 2, weights=self._weights) * size / (size - 1)
        half = k * (room - variance / room) / 2
        reach = (half + math.sqrt(half**2 + (1 + k) * k * variance)) / (1 + k)
        if room - reach < (self._scale[1] - self._scale[0]) / (2 * size):
            reach = room  # so near an end, a score interval is too short (Brown, Cai and DasGupta, 2001)
        # The sample may also have missed a few runs altogether, and just those that the model has most wrong.
        surprises = np.sort(abs(end - self._predicted[~self.graded].clip(*self._scale)))[::-1]
        missed = 1 - (2 * ndtr(-z)) ** (1 / size)
        unseen = np.interp(missed * len(surprises), range(len(surprises) + 1), np.cumsum([0, *surprises]))
        return float(max(reach * pool.mean(), unseen / self._runs))


class Rates:
    """`counts` says which runs belong in a rate. Those of one `cluster` are not independent."""

    def __init__(
        self,
        reward: Floats,
        predicted: Floats,
        chance: Floats,
        agent: Ints,
        cluster: Ints,
        counts: Flags,
        scale: tuple[float, float],
    ) -> None:
        self._scale, self._agent, self._cluster = scale, agent, cluster
        self._runs = [own[counts[own]] for own in members(agent)]
        self._gradings = [Grading(reward[own], predicted[own], chance[own], scale) for own in self._runs]

    @cached_property
    def _means(self) -> Means:
        """For the luck of the tasks and trials themselves, on a scale from 0 to 1."""
        runs, (lowest, highest) = np.concatenate(self._runs), self._scale
        values = np.nan_to_num(np.concatenate([grading.completed for grading in self._gradings]))
        return Means(values / (highest - lowest), self._agent[runs], self._cluster[runs])

    @property
    def method(self) -> str:
        """What became of the runs that have no grade."""
        rated = [grading for grading in self._gradings if grading.has_rate]
        if any(grading.is_sample for grading in rated):
            return _PREDICTED
        if not all(grading.graded.all() for grading in rated):
            return _BOUNDED
        if sum(len(grading.graded) for grading in rated) == len(self._agent):
            return "Here every run has a grade."
        return "Here it is the mean of the graded runs."

    def _luck(self, a: int, b: int | None, pairs: int) -> float:
        draws = min(len(self._runs[a]), len(self._runs[a if b is None else b]))
        return (self._scale[1] - self._scale[0]) * self._means.margin(a, b, pairs, draws)

    def of(self, agent: int, name: str, episodes: int) -> Rate:
        """The interval is never narrower than the luck of the runs themselves allows."""
        grading, (lowest, highest) = self._gradings[agent], self._scale
        graded = int(grading.graded.sum())
        if not grading.has_rate:
            reason = _NOT_DRAWN if graded else _NO_GRADES
            return Rate(name=name, episodes=episodes, graded=graded, reason=reason)
        rate, luck = grading.rate, self._luck(agent, None, 1)
        below, above = (max(grading.reach(end, _z(1)), luck) for end in self._scale)
        low, high = max(rate - below, lowest), min(rate + above, highest)
        return Rate(name=name, episodes=episodes, graded=graded, rate=rate, low=low, high=high)

    def difference(self, a: int, b: int, pairs: int) -> Difference:
        """The two agents' own margins are combined as by Newcombe (1998), and with the luck of the runs."""
        first, second = self._gradings[a], self._gradings[b]
        luck, correlation = self._luck(a, b, pairs), self._correlations.item(a, b)

        def margin(own_end: float, other_end: float) -> float:
            sampled, bounded = [], 0.0  # a bound that holds whatever the runs earned adds in full
            for grading, end in ((first, own_end), (second, other_end)):
                reach = grading.reach(end, _z(pairs))
                sampled.append(reach if grading.is_sample else 0)
                bounded += 0 if grading.is_sample else reach
            u, v = sampled
            return math.sqrt(u**2 + v**2 - 2 * correlation * u * v + luck**2) + bounded

        gap, (lowest, highest) = first.rate - second.rate, self._scale
        low = max(gap - margin(lowest, highest), lowest - highest)
        high = min(gap + margin(highest, lowest), highest - lowest)
        return Difference(gap, low, high, (high - low) / 2 / _z(pairs), int(self._means.clusters[a, b]))

    @cached_property
    def _correlations(self) -> Floats:
        """Between each two agents' sampled errors. It is 0 unless the same tasks were drawn for both."""
        drawn = [
            own[each.drawn & each.is_sample] for own, each in zip(self._runs, self._gradings, strict=True)
        ]
        errors = [each.errors[each.drawn & each.is_sample] for each in self._gradings]
        centred = np.concatenate([own - own.sum() / max(len(own), 1) for own in errors])
        runs, shape = np.concatenate(drawn), (len(drawn), self._cluster.max() + 1)
        totals = sparse.csr_array((centred, (self._agent[runs], self._cluster[runs])), shape)
        products, shared = ((each @ each.T).toarray() for each in (totals, abs(totals).sign()))
        found = products / np.sqrt(np.outer(products.diagonal(), products.diagonal())).clip(TINY)
        return np.asarray(np.minimum(found, found * shared / (shared + _PAIRED_PRIOR)))


def expected_margin(drawn: int, pool: int, runs: int) -> float | None:
    """Half the interval of a rate of 0.5, if predictions are of no help. None if there would be no rate.

    The runs were `drawn` from a `pool`, and the agent's other `runs` have rewards already.
    """
    number = np.arange(runs)
    reward = np.where((drawn <= number) & (number < pool), np.nan, number % 2)
    chance = np.where(number < drawn, drawn / pool, np.nan)
    rates = Rates(reward, np.zeros(runs), chance, np.zeros(runs, int), number, np.ones(runs, bool), (0, 1))
    rate = rates.of(0, "", runs)
    return None if rate.low is None or rate.high is None else (rate.high - rate.low) / 2


@cache
def _z(pairs: int) -> float:
    return float(ndtri(1 - 0.025 / pairs))
