"""What a regression reads of the text: hashed words, so that a saved model holds none of the log's own.

Some are paired with the run's task, so that a grade carries over to the runs of that task which ended alike.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eelma.encoders.hashes import Hashes
from eelma.measures.bags import Bags
from eelma.measures.job import task_of
from eelma.measures.success.agreement import ASPECTS
from eelma.measures.success.signals import Run, words_of
from eelma.stats.arrays import Flags, Floats, Ints

# The variance of each kind of word's effect, as a share of the noise in one grade.
_ANYWHERE = {"agent": 0.03, "task": 0.1, "tools": 0.3, "words of calls": 0.3, "final answer": 0.3}
_IN_TASK = dict.fromkeys(["tools", *ASPECTS], 0.4)

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses nothing of a hash


class Entries(NamedTuple):
    """One for each word of each run."""

    run: Ints
    key: Hashes
    value: Floats

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def fingerprints(self, runs: int) -> Hashes:
        found = np.zeros(runs, np.uint64)
        np.add.at(found, self.run, self.key * (self.key >> np.uint64(32)))
        return found


class _Packed(NamedTuple):
    """`Bags` in the least room, since those of all runs wait until the regression has been learned."""

    sizes: Ints
    column: NDArray[Any]
    keys: Hashes

    @classmethod
    def of(cls, bags: Bags, wanted: Flags) -> Self:
        words, column = np.unique(bags.column[wanted[bags.run]], return_inverse=True)
        return cls(bags.sizes * wanted, column.astype(np.min_scalar_type(len(words))), bags.keys[words])


class Words(NamedTuple):
    """Of the runs of one part."""

    bags: Mapping[str, _Packed]

    @classmethod
    def of(cls, runs: Sequence[Run], task: Ints, aspects: Mapping[str, Bags], paired: Flags) -> Self:
        """Only the `paired` runs keep the words that count within their task alone."""
        first = dict(zip(task.tolist()[::-1], runs[::-1], strict=True))  # for a name that lasts
        bags = {
            "agent": Bags([run.episode.agent] for run in runs),
            "task": Bags([task_of(first[own].episode) or ""] if own >= 0 else [] for own in task.tolist()),
            "tools": Bags(map(_tools, runs)),
            "words of calls": Bags(words_of(step.action.text for step in run.worked[-8:]) for run in runs),
            **aspects,
        }
        return cls({name: _Packed.of(own, paired | (name in _ANYWHERE)) for name, own in bags.items()})

    def entries(self, numbers: Ints, wanted: Flags) -> Entries:
        """Of the `wanted` runs, under these numbers."""
        tasks, task_key, found = self.bags["task"], np.zeros(len(numbers), np.uint64), []
        task_key[tasks.sizes > 0] = tasks.keys[tasks.column]
        for kind, (name, variance) in enumerate([*_ANYWHERE.items(), *_IN_TASK.items()]):
            sizes, column, keys = self.bags[name]
            run = np.repeat(np.flatnonzero(wanted), sizes[wanted])
            key = keys[column[np.repeat(wanted, sizes)]] * _MIXER + np.uint64(kind)
            value = np.sqrt(variance / sizes[run])
            if kind >= len(_ANYWHERE):
                key, value = key * _MIXER + task_key[run], value * tasks.sizes[run]
            found.append(Entries(numbers[run], key, value))
        return Entries.joined(found)


def _tools(run: Run) -> list[str]:
    names = [f"{step.action.program}{' failed' if step.failed else ''}" for step in run.steps]
    return [*names, *(f"{first} then {second}" for first, second in pairwise([*names, "(end)"]))]
