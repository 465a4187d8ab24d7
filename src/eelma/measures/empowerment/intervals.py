"""A 95% interval that covers the error of fitting as well as that of sampling."""

from eelma.measures.empowerment import format1
from eelma.measures.empowerment.base import Scores
from eelma.stats.arrays import Ints
from eelma.stats.estimates import Interval

__all__ = ["Interval", "interval"]


def interval(scores: Scores, rows: Ints, cluster: Ints, blind: float, open_ended: bool) -> Interval:
    return format1.interval(open_ended, scores, rows, cluster, blind)
