"""A measurement and its intervals: the sampling error, and allowances for the fit's bias.

The held-out score runs low and the training score high, and the gap between them measures how far the fit is
from settled. So the allowances are shares of an agent's own gap, which benchmarks/intervals.py calibrates.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from eelma.measures.empowerment.features import Matrix
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.sample import HELD_OUT, Sample
from eelma.stats.arrays import TINY, Flags, Floats, Ints, numbered
from eelma.stats.clustered import Means
from eelma.stats.estimates import Estimates, Interval

_NOTHING = 0.02  # bits: a smaller score has no shares worth stating


class Scores(NamedTuple):
    """Bits for each row. The mean of `value` is the estimate; the other two bracket it."""

    value: Floats
    low: Floats
    high: Floats


def bracketed(
    values: Floats,
    held_out: Flags,
    trained: Flags,
    gap: Floats | float = 0,
    most: float = np.inf,
    credit: Floats | float = 0,
) -> Scores:
    """From the values of every fold, and whether each fold held out or trained on each step.

    The folds that trained on a step score it too high, and the one that held it out too low. A step that no
    fold trained on has no training score, and takes the `gap` between the two that was measured in the fit.
    In the midpoint, a held-out score counts as no more than `most` bits above the training score, and is
    given the `credit` that `unfamiliar` found.
    """
    low = np.average(values, 0, held_out | ~held_out.any(0))
    high = np.where(trained.any(0), np.average(values, 0, trained | ~trained.any(0)), low + gap)
    value = np.where(trained.any(0), _midpoint(low, high, most) + credit / 2, low + gap / 2)
    return Scores(value, low, high)


def _midpoint(low: Floats, high: Floats, most: float) -> Floats:
    return np.asarray(high - (high - low).clip(-most) / 2)


def unfamiliar(scores: Scores, claims: Scores, rows: Ints) -> float:
    """The bits that these held-out steps lose only because no other task came by their situations.

    The midpoint is unbiased if the critics know a held-out step's situation as well as a training step's.
    But the trials of one task may be all that is known of theirs. The critics then expect less of the task
    where it is held out, which their `claims` show. What they expect where they know it is the most to allow.
    """
    claimed = min(claims.high[rows].mean(), scores.high[rows].mean())
    return max(float(claimed - max(claims.low[rows].mean(), scores.low[rows].mean())), 0)


class Calibration:
    """What is known of the errors of one kind of critic. Each method takes some of one agent's rows."""

    trained: Flags = ~HELD_OUT  # [fold, slice]

    def interval(self, found: "Measurement", scores: Scores, rows: Ints) -> Interval:
        return found.estimates(scores, rows).interval(int(found.sample.row_agent[rows[0]]))

    def found_nothing(self, found: "Measurement", rows: Ints) -> bool:
        return found.interval(rows).low <= 0

    def may_grow(self, found: "Measurement", rows: Ints) -> bool:
        bits, low, high = (values[rows].mean() for values in found.influence)
        return bool(low > 0 and high - low > max(HYPER.unsettled, HYPER.unsettled_share * bits))


@dataclass(frozen=True, eq=False, repr=False)
class Measurement:
    """What an estimator finds in a sample."""

    sample: Sample
    influence: Scores
    empowerment: Floats  # for each row
    gain: Floats
    by_lag: dict[int, Scores]
    undetected: Floats  # for each agent: bits that a sample of this size could hold without their being found
    converged: bool = True
    ceiling: float | None = None  # the most bits that the method could have reported; counting has none
    capped: bool = False  # whether the true value could lie above the ceiling
    calibration: Calibration = field(default_factory=Calibration)
    foretold: float | None = None  # by `infonce` alone: the bits of its ceiling that I(o; o*) takes up
    most_excess: float = np.inf  # as `bracketed` had it

    @property
    def contrasts(self) -> list[Scores]:
        """At the geometric lag, then at each fixed lag."""
        return [self.influence, *self.by_lag.values()]

    def interval(self, rows: Ints, scores: Scores | None = None) -> Interval:
        """Of some rows, which are all one agent's."""
        return self.calibration.interval(self, scores or self.influence, rows)

    @cached_property
    def agents(self) -> Estimates:
        return self.estimates(self.influence, slice(None))

    def estimates(self, scores: Scores, rows: Ints | slice) -> Estimates:
        agent, cluster = self.sample.row_agent[rows], self.sample.row_cluster[rows]
        low, steps = Means(scores.low[rows], agent, cluster), np.bincount(agent).clip(1)
        bits, high = (np.bincount(agent, values[rows]) / steps for values in (scores.value, scores.high))
        gap, undetected = abs(high - low.means), self.undetected[: len(bits)]
        below, above, unshared = HYPER.bias_below * gap, HYPER.bias_above * gap, HYPER.unshared
        if self.ceiling is None:  # counting fits nothing: its bias is each agent's own, and only upwards
            below, above, unshared = gap / 2, 0 * gap, 1
        # The less the fit found, the less reason there is to think that two agents hide the same amount.
        own = unshared * below, unshared * above + undetected**2 / (undetected + bits.clip(0) + TINY)
        if self.ceiling is not None:  # the lower end does not trust the critics' claims, and has no credit
            plain = _midpoint(scores.low[rows], scores.high[rows], self.most_excess)
            below = below + (bits - np.bincount(agent, plain) / steps).clip(0)
        # An interval leaves out 0 only if the held-out score alone does, which assumes nothing about the fit.
        unproven = low.means <= [low.margin(number, None, 1) for number in range(len(bits))]
        below = np.where(unproven, np.maximum(below, bits - low.means), below)
        return Estimates(
            scores.value[rows], agent, cluster, below=below, above=above + undetected, unshared=own
        )

    def shares(self, part: Ints, whole: Ints) -> tuple[float, float | None]:
        """The share of the steps and of the bits. Steps can score below 0, so the second may pass 1."""
        bits = self.influence.value
        total = bits[whole].sum()
        share = float(bits[part].sum() / total) if total > _NOTHING * len(whole) else None
        return len(part) / len(whole), share


def detection_limit(matrix: Matrix, texts: Ints) -> float:
    """The bits that steps with these observations could hold without a critic's finding them.

    Between two texts of effective dimension p, a dependence has about p² parameters. Chance alone moves its
    log-likelihood ratio by the root of that, so on n steps one of less than about p / n bits cannot be seen.
    """
    some = matrix[texts[:: len(texts) // 500 + 1]]
    values = some if isinstance(some, np.ndarray) else some.toarray()
    products = ((values := values - values.mean(0)) @ values.T).astype(float)
    # The participation ratio of the covariance, (tr C)² / tr C², from the products of distinct rows.
    alike = ((products**2).sum() - (products.diagonal() ** 2).sum()) / max(len(values) * (len(values) - 1), 1)
    return float(HYPER.detection * products.diagonal().mean() ** 2 / (alike + TINY) / len(texts))


def trials(sample: Sample, rows: Ints) -> float:
    """Episodes for each cluster. Trials of one task go the same way, and say little more of other tasks."""
    return len(np.unique(sample.row_episode[rows])) / len(np.unique(sample.row_cluster[rows]))


def elsewhere(cluster: Ints, *columns: Ints) -> Ints:
    """For each step, the steps of other clusters that agree with it in these columns."""
    everywhere, here = numbered(*columns), numbered(cluster, *columns)
    return np.asarray(np.bincount(everywhere)[everywhere] - np.bincount(here)[here])


def uncarried(bits: float, carried: float, most: float, lone: float) -> float:
    """The bits that the far future's critic may miss for not knowing when that future is the next step.

    Those futures alone would bring the `carried` bits, or at the `most` all of their actions' entropy. To
    find less is right in a world that forgets. But where many steps are `lone` in their cell of the critic's
    table, it may have learned nothing, and then the gap between its scores is small too.
    """
    missing = max(1 - bits / (HYPER.usually_carried * carried + TINY), 0)
    return min(HYPER.lone_cells * lone * missing, 1) * (most - bits)


def unlearned(situation: Ints, action: Ints, result: Ints, cluster: Ints, next_step: float) -> float:
    """The bits about the next step that may lie in pairs of a situation and an action that never recur.

    Two steps in one situation may lead to the same text more often if they also share their action. The log
    of that ratio is a rough measure of the information, which needs no model. Any excess over what the
    critics found may be missing. If it is large, actions follow no pattern, and all may be missing.
    """
    partners = partial(elsewhere, cluster)
    near, twins = partners(situation), partners(situation, action)
    if not (agreeing := partners(situation, action, result).sum()):
        return 0
    usual, pairs = partners(situation, result).sum() / near.sum(), np.count_nonzero(twins) / 2
    hits = pairs * agreeing / twins.sum()
    rate = betaincinv(hits, pairs - hits + 1, 0.001)  # the least that it could be, by Clopper and Pearson
    familiar = (near > 0) & (partners(action) > 0)
    shown = familiar.mean() * np.log2(max(rate / usual, 1))
    most = entropy(action) if shown > HYPER.overlooked * (next_step + HYPER.faint) else shown
    # Where half of the pairs never recur, the others are too rare to be learned as well.
    return float(min(2 * np.mean(familiar & (twins == 0)), 1) * (most - next_step))


def entropy(texts: Ints) -> float:
    """In bits, with the correction of Miller (1955). No action can tell more than its own entropy."""
    share = np.unique(texts, return_counts=True)[1] / len(texts)
    return float(((len(share) - 1) / (2 * len(texts)) - share @ np.log(share)) / np.log(2))
