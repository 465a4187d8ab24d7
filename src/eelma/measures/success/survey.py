"""The one look at the text. It reduces each part of a job to numbers, from which the rest is worked out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eelma.measures.bags import Bags, Census
from eelma.measures.job import Job
from eelma.measures.success.agreement import ASPECTS, Vectors
from eelma.measures.success.signals import SIGNALS, Run
from eelma.measures.success.words import Words
from eelma.measures.tasks import numbered, recur
from eelma.stats.arrays import Flags, Floats, Ints, distinct
from eelma.steps import ParsedEpisode


class Rules(NamedTuple):
    limits: Mapping[str, int]  # on steps, by agent
    talk: bool  # whether the log has other steps than replies

    def read(self, parsed: ParsedEpisode) -> Run:
        return Run(parsed, self.limits.get(parsed.episode.agent), self.talk)


class Notes(NamedTuple):
    signals: Floats  # [run, signal]
    agreements: Floats  # [run, aspect]; NaN where its task has no other run
    odd: NDArray[np.int8]  # [run, aspect, as `Vectors.odd_ones`]


class Held:
    """Runs with all others of their `task`, which may be -1. `idf` gives the weights of an aspect's words."""

    def __init__(self, runs: Sequence[Run], task: Ints, idf: Callable[[str, Bags], Floats]) -> None:
        self.runs, self.task, self._idf = runs, task, idf
        self.signals = np.array([[each.value(run) for each in SIGNALS.values()] for run in runs], float)

    @cached_property
    def bags(self) -> Mapping[str, Bags]:
        return {name: Bags(map(aspect.words, self.runs)) for name, aspect in ASPECTS.items()}

    @cached_property
    def _vectors(self) -> list[Vectors]:
        return [Vectors(bags, self._idf(name, bags), self.task) for name, bags in self.bags.items()]

    def notes(self, weights: Floats) -> Notes:
        """Each agent has one vote in a task, and a run that looks sound by these `weights` counts more."""
        if not recur(self.task):
            shape = len(self.runs), len(ASPECTS)
            return Notes(self.signals, np.full(shape, np.nan), np.zeros((*shape, 2), np.int8))
        agent, alone = numbered(run.episode.agent for run in self.runs), self.signals @ weights
        _, cell = distinct(self.task * (agent.max() + 1) + agent)
        vote = np.exp(np.median(alone) - alone) / np.bincount(cell)[cell]
        agreements = np.column_stack([vectors.agreement(vote) for vectors in self._vectors])
        odd = np.stack([vectors.odd_ones() for vectors in self._vectors], 1).astype(np.int8)
        return Notes(self.signals, agreements, odd)

    def words(self, paired: Flags) -> Words:
        return Words.of(self.runs, self.task, self.bags, paired)


@dataclass(frozen=True, eq=False)
class Survey:
    """The work on each part."""

    rules: Rules
    weights: Floats  # of the signals
    paired: Flags  # the runs of whose task a regression may know. If there is none, no words are kept.
    censuses: Mapping[str, Census]  # by aspect

    @classmethod
    def of(cls, job: Job, rules: Rules, weights: Floats, paired: Flags) -> Self:
        censuses = {}
        for name, aspect in ASPECTS.items() if recur(job.task_with_reference) else ():
            sample = (aspect.words(rules.read(run)) for run in job.sample.parsed_runs)
            censuses[name] = Census(job, np.arange(len(job.runs)), sample)
        return cls(rules, weights, paired, censuses)

    def hold(self, part: Job) -> Held:
        def idf(aspect: str, bags: Bags) -> Floats:
            census = self.censuses[aspect]
            return np.log((1 + census.units) / (1 + census.counts(part, bags)))

        return Held(list(map(self.rules.read, part.parsed_runs)), part.task_with_reference, idf)

    def __call__(self, part: Job) -> tuple[Notes, Words | None]:
        held = self.hold(part)
        return held.notes(self.weights), held.words(self.paired[part.numbers]) if self.paired.any() else None
