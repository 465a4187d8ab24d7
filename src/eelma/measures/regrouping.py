"""The findings of a job for the same episodes under other names, with no fitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self, cast

import numpy as np

from eelma.episode import Episode
from eelma.errors import Notice
from eelma.measures.base import Findings, Measure
from eelma.measures.job import Job, ordered
from eelma.stats.arrays import Floats, Ints, ranges


@dataclass(frozen=True, eq=False, repr=False)
class Regrouping:
    """The agents of the job `after` are called groups here."""

    before: Job
    after: Job
    episodes: Ints  # for each episode after, its number before

    @classmethod
    def of(cls, job: Job, renamed: Sequence[Episode]) -> Self:
        """`renamed` has the job's episodes in their order, each with any other agent, id and rewards."""
        numbers = {id(episode): number for number, episode in enumerate(renamed)}
        after = replace(job, episodes=ordered(renamed), refusals=job.parsed.refusals)
        return cls(job, after, np.array([numbers[id(episode)] for episode in after.episodes], np.int64))

    @cached_property
    def rows(self) -> Ints:
        """For each row after, its number before."""
        return ranges(np.diff(self.before.starts), self.episodes)

    @cached_property
    def with_reference(self) -> Ints:
        """As `episodes`, followed by the reference runs, which stay where they are."""
        return np.append(self.episodes, len(self.episodes) + np.arange(len(self.before.reference)))

    @cached_property
    def twins(self) -> Ints:
        """For each episode after, the first one of its group that had the same id.

        Agents' episodes of one id often share a seed or a start, so in one group they are not independent.
        """
        first: dict[tuple[int, str | None], int] = {}
        keys = zip(
            self.after.agent.tolist(), (self.before.episodes[n].id for n in self.episodes), strict=True
        )
        return np.array([first.setdefault(key, number) for number, key in enumerate(keys)], np.int64)

    @cached_property
    def members(self) -> Ints:
        """[group, agent]: the number of episodes that they share."""
        counts = np.zeros((len(self.after.agents), len(self.before.agents)), np.int64)
        np.add.at(counts, (self.after.agent, self.before.agent[self.episodes]), 1)
        return counts

    @cached_property
    def whole(self) -> dict[str, str]:
        """The groups that are all of one agent and nothing else, each with that agent."""
        counts = self.members
        same = (counts == counts.sum(0)) & (counts == counts.sum(1, keepdims=True))
        return {self.after.agents[group]: self.before.agents[agent] for group, agent in np.argwhere(same)}

    def apply(self, measure: Measure, found: Findings) -> Findings:
        """Values of steps and episodes only move. A measure that ranks agents sums them up anew."""
        if found.ranking:
            anew = cast(Regroups, measure.code).regroup(found, self)
            return replace(anew, warnings=self._warnings(found.warnings, anew.warnings))
        read = found.reading
        return replace(
            found,
            episodes=_moved(found.episodes, self.episodes),
            compared=_moved(found.compared, self.with_reference),
            steps={name: values[self.rows] for name, values in found.steps.items()},
            reading=read and (lambda row: read(int(self.rows[row]))),
        )

    def _warnings(self, fitted: Sequence[Notice], anew: Sequence[Notice]) -> list[Notice]:
        """What was doubtful in the fit still is, unless the same has now been said of the groups."""
        groups, said = {agent: group for group, agent in self.whole.items()}, {n.code for n in anew}
        named = (replace(n, agent=groups[n.agent]) if n.agent in groups else n for n in fitted)
        return list(dict.fromkeys([*(n for n in named if n in anew or n.code not in said), *anew]))


class Regroups(Protocol):
    """The `Implementation` of a measure that ranks agents has this function too."""

    def regroup(self, found: Findings, regrouping: Regrouping) -> Findings: ...


def _moved(values: Floats | None, order: Ints) -> Floats | None:
    return None if values is None else values[order]
