"""A measurement beside the episodes that it was made on: what every answer is worked out from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eelma.episode import Episode
from eelma.measures.empowerment import intervals
from eelma.measures.empowerment.base import Measurement
from eelma.stats.arrays import Floats
from eelma.stats.comparisons import Difference
from eelma.stats.estimates import Estimates, Interval
from eelma.text import actions, failures, hosts
from eelma.text.sample import Ints, Sample

Flags = NDArray[np.bool_]

_NOTHING = 0.02  # bits: a smaller score has no shares worth stating


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """A *row* is a scored step, numbered as in the measurement. Each array here has one entry a row."""

    episodes: Sequence[Episode]  # in the order of the sample
    agents: Sequence[str]
    sample: Sample
    measurement: Measurement
    influence: Floats  # as reported for each step

    @cached_property
    def episode(self) -> Ints:
        return self.sample.episode[self.sample.scored]

    @cached_property
    def step(self) -> Ints:
        return self.sample.scored - self.sample.first[self.sample.scored]

    @cached_property
    def agent(self) -> Ints:
        return self.sample.agent[self.episode]

    @cached_property
    def cluster(self) -> Ints:
        return self.sample.cluster[self.episode]

    @cached_property
    def places(self) -> list[tuple[Episode, int]]:
        return [(self.episodes[e], t) for e, t in zip(self.episode.tolist(), self.step.tolist(), strict=True)]

    @cached_property
    def failed(self) -> Flags:
        return np.array([failures.failed(episode, t) for episode, t in self.places], bool)

    @cached_property
    def actions(self) -> list[actions.Parsed]:
        return [actions.named(episode.steps[t]) for episode, t in self.places]

    @cached_property
    def visited(self) -> list[list[str | None]]:
        """For each episode, and not each row, the host behind each of its observations."""
        return [hosts.of_steps(episode) for episode in self.episodes]

    def interval(self, rows: Ints) -> Interval:
        """Of some of one agent's rows."""
        return intervals.interval(
            self.measurement, self.measurement.influence, self.agent, self.cluster, rows
        )

    def between(self, first: str, second: str, pairs: int = 1) -> Difference:
        return self._estimates.difference(self.agents.index(first), self.agents.index(second), pairs)

    @cached_property
    def _estimates(self) -> Estimates:
        found = self.measurement
        return intervals.estimates(found, found.influence, self.agent, self.cluster, slice(None))

    def rows(self, agent: str) -> Ints:
        return np.flatnonzero(self.agent == self.agents.index(agent))

    def shares(self, part: Ints, whole: Ints) -> tuple[float, float | None]:
        """The share of the steps and of the bits. Steps can score below 0, so the second may pass 1."""
        bits = self.measurement.influence.value
        total = bits[whole].sum()
        share = float(bits[part].sum() / total) if total > _NOTHING * len(whole) else None
        return len(part) / len(whole), share
