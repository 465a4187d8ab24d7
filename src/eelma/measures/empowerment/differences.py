"""Differences in empowerment between agents."""

import math

import numpy as np

from eelma.measures.empowerment.evidence import Evidence
from eelma.stats.clustered import Means
from eelma.stats.comparisons import Difference

_UNSHARED = 0.25  # the part of an agent's fitting error that the agents fitted with it may not share


class Differences:
    """Differences between agents that were fitted together.

    Each agent's true value lies somewhere between its two bracketing scores. The agents share their critics,
    and so mostly lie at the same point of that span: like is subtracted from like, and only the rest of the
    span, and of what each sample is blind to, widens the interval.
    """

    def __init__(self, evidence: Evidence) -> None:
        scores = evidence.measurement.influence
        # Counting fits nothing, so each agent's bias is its own.
        self._unshared = 1 if evidence.measurement.ceiling is None else _UNSHARED
        self._agents, self._blind = evidence.agents, evidence.measurement.blind
        self._value, self._low, self._high = (
            Means(values, evidence.agent, evidence.cluster)
            for values in (scores.value, scores.low, scores.high)
        )

    def between(self, first: str, second: str, pairs: int = 1) -> Difference:
        """The first agent's bits less the second's."""
        a, b = self._agents.index(first), self._agents.index(second)
        spans = self._high.means - self._low.means
        margin = np.hypot(self._value.margin(a, b, pairs), self._unshared * np.hypot(spans[a], spans[b]) / 2)
        bits, *ends = (means.difference(a, b) for means in (self._value, self._low, self._high))
        return Difference(
            bits,
            bits - math.hypot(margin, bits - min(bits, *ends), self._hidden(b, a)),
            bits + math.hypot(margin, max(bits, *ends) - bits, self._hidden(a, b)),
            self._value.error(a, b),
            int(self._value.clusters[a, b]),
        )

    def _hidden(self, a: int, b: int) -> float:
        """Bits that one agent may hold unseen, beyond those of the other.

        The less the fit found, the less reason there is to think that the two hide the same amount.
        """
        blind, found = float(self._blind[a]), max(float(self._value.means[a]), 1e-9)
        unshared = max(self._unshared, blind / (blind + found))
        return blind - (1 - unshared) * min(blind, float(self._blind[b]))
