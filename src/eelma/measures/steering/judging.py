"""What the judges share: the panel that they are fitted on, and what they hand back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from eelma.measures.steering.phrases import Vocabulary
from eelma.measures.steering.runs import Runs
from eelma.stats.arrays import Floats, Ints

MANY_TRIALS = 10  # runs of each task by one agent, with which its own futures can be learned

_CELLS = 2_000_000  # scores that are held at once


@dataclass(frozen=True, eq=False)
class Panel:
    """Runs whose tasks are told apart from each other. Tasks are numbered from 0."""

    runs: Runs
    task: Ints
    name: Ints  # a number for each episode id
    seed: int

    @cached_property
    def tasks(self) -> int:
        return int(self.task.max()) + 1

    @cached_property
    def prior(self) -> Floats:
        return np.bincount(self.task) / len(self.task)

    def folds(self, most: int) -> Ints:
        """A fold holds the same trial of the same agent for every task.

        So every candidate loses a run alike, and no agent's style is missing from the true task alone. With
        many trials, agents' episodes of one id stay together, as they often share a start as well as a task.
        """
        turn = np.random.default_rng(self.seed).permutation(len(self.task))[self.name]
        agents, order = self.runs.agents, np.argsort(turn, kind="stable")
        seen: Counter[tuple[str, int]] = Counter()
        slots = [("", 0)] * len(order)
        for number in order.tolist():
            slots[number] = agents[number], seen[agents[number], self.task[number]]
            seen[agents[number], self.task[number]] += 1
        if np.median(trials(agents, self.task)) >= MANY_TRIALS:
            return np.array([trial % most for _, trial in slots])
        place = {slot: number % most for number, slot in enumerate(sorted(set(slots)))}
        return np.array([place[slot] for slot in slots])


class Judge(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    def bits(self, runs: Runs, task: Ints) -> "Verdicts":
        """For episodes that it has never seen. A judge of goal text does not read `task`."""


class Verdicts(NamedTuple):
    """Bits for each episode."""

    bits: Floats
    ceiling: Floats  # what the first observation left to be told of its task
    entropy: Floats  # what there was to tell before that


class Fitted(NamedTuple):
    held_out: Verdicts
    missed: Floats  # the bias allowance: on average, the truth may lie this far above the held-out bits
    judge: Judge


def trials(agents: Sequence[str], task: Ints) -> Ints:
    """For each episode, how many runs its agent has of its task."""
    pairs = list(zip(agents, task.tolist(), strict=True))
    counts = Counter(pairs)
    return np.array([counts[pair] for pair in pairs])


def chunks(rows: Ints, width: int) -> list[Ints]:
    """The rows in pieces whose scores fit in memory."""
    size = max(_CELLS // width, 1)
    return [rows[start : start + size] for start in range(0, len(rows), size)]
