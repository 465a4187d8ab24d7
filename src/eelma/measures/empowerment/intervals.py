"""Intervals for agents and for their differences: the sampling error, and allowances for the fit's bias.

The held-out score runs low and the training score high, and the gap between them measures how far the fit is
from settled. So the allowances are shares of an agent's own gap, which benchmarks/intervals.py calibrates.
"""

import numpy as np
from scipy.special import betaincinv

from eelma.measures.empowerment import format1
from eelma.measures.empowerment.base import TINY, Measurement, Scores, numbered
from eelma.measures.empowerment.columns import Matrix
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.stats.arrays import Ints
from eelma.stats.clustered import Means
from eelma.stats.estimates import Estimates, Interval


def estimates(
    found: Measurement, scores: Scores, agent: Ints, cluster: Ints, rows: Ints | slice
) -> Estimates:
    """Of some scored steps. `agent` and `cluster` have an entry for every one."""
    agent, cluster, low = agent[rows], cluster[rows], Means(scores.low[rows], agent[rows], cluster[rows])
    bits, high = (
        np.bincount(agent, v[rows]) / np.bincount(agent).clip(1) for v in (scores.value, scores.high)
    )
    gap, undetected = abs(high - low.means), found.undetected[: len(bits)]
    below, above, unshared = HYPER.bias_below * gap, HYPER.bias_above * gap, HYPER.unshared
    if found.ceiling is None:  # counting fits nothing: its bias is each agent's own, and only upwards
        below, above, unshared = gap / 2, 0 * gap, 1
    # The less the fit found, the less reason there is to think that two agents hide the same amount.
    own = unshared * below, unshared * above + undetected**2 / (undetected + bits.clip(0) + TINY)
    # An interval leaves out 0 only if the held-out score alone does, which assumes nothing about the fit.
    unproven = low.means <= [low.margin(number, None, 1) for number in range(len(bits))]
    below = np.where(unproven, np.maximum(below, bits - low.means), below)
    return Estimates(scores.value[rows], agent, cluster, below=below, above=above + undetected, unshared=own)


def interval(found: Measurement, scores: Scores, agent: Ints, cluster: Ints, rows: Ints) -> Interval:
    """Of some scored steps, which are all one agent's."""
    number = int(agent[rows[0]])
    if found.format1 is not None:
        return format1.interval(found.format1, scores, rows, cluster, float(found.undetected[number]))
    return estimates(found, scores, agent, cluster, rows).interval(number)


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


def unlearned(situation: Ints, action: Ints, result: Ints, cluster: Ints, next_step: float) -> float:
    """The bits about the next step that may lie in pairs of a situation and an action that never recur.

    Two steps in one situation may lead to the same text more often if they also share their action. The log
    of that ratio is a rough measure of the information, which needs no model. Any excess over what the
    critics found may be missing. If it is large, actions follow no pattern, and all may be missing.
    """

    def partners(*columns: Ints) -> Ints:
        everywhere, here = numbered(*columns), numbered(cluster, *columns)
        return np.asarray(np.bincount(everywhere)[everywhere] - np.bincount(here)[here])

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
