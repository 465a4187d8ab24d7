"""A 95% interval that covers the error of fitting as well as that of sampling."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from eelma.measures.empowerment.base import Scores, Values
from eelma.stats.clustered import standard_error
from eelma.text.sample import Ints

# By the rule of three, a kind of episode that never came up may still make up 3 in every n. Each is
# allowed to differ by one bit. Without this, a sample with no spread would claim to be exact.
_UNSEEN = 3
_RESIDUE = 0.005  # bits that any finished fit may be off by
# On known answers, the midpoint's error stays within this share of its distance to the bracketing scores.
_OFF_CENTRE = 0.5
_UNLEARNED = 0.05  # the share of the information that a regularised fit may leave unlearned


@dataclass(frozen=True)
class Interval:
    bits: float
    low: float
    high: float


def interval(scores: Scores, rows: Ints, cluster: Ints, blind: float, open_ended: bool) -> Interval:
    """Each side joins, as independent errors, that of sampling and that of fitting.

    `blind` is what the sample is too small to reveal, and so widens the upper side only. The interval leaves
    out 0 only if the lower score alone does so, which rests on no assumption about the fit. On
    `open_ended` text the midpoint moves with the seed, so the lower side allows for all of its distance to
    the lower score.
    """
    cluster = cluster[rows]
    clusters = len(np.unique(cluster))
    quantile = float(stdtrit(clusters - 1, 0.975))

    def margin(values: Values) -> float:
        return math.hypot(quantile * standard_error(values[rows], cluster), _UNSEEN / clusters, _RESIDUE)

    bits = float(scores.value[rows].mean())
    below, above = sorted((scores.low, scores.high), key=lambda values: values[rows].mean())
    floor, top = float(below[rows].mean()), float(above[rows].mean())
    low = bits - math.hypot((1 if open_ended else _OFF_CENTRE) * (bits - floor), margin(scores.value))
    if floor <= margin(below):
        low = min(low, floor - margin(below))
    return Interval(
        bits,
        low,
        bits + math.hypot(_OFF_CENTRE * (top - bits), margin(scores.value), blind, _UNLEARNED * bits),
    )
