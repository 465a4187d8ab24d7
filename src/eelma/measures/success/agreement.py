"""How far a run agrees with the other runs of its task. Runs that succeed are alike, and failures differ."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from eelma.measures.bags import Bags
from eelma.measures.success.signals import Run, words_of
from eelma.stats.arrays import Floats, Ints, distinct, sizes, turns

_UNLIKE = 0.3  # the cosine below which a reason calls two runs unlike
_COMPARED = 30  # runs of a task, for a reason
_AGREEING = 0.25  # of the pairs of other runs must be alike, for a run to stand out from them
_COMMON = 0.05  # the weight of a word that every run has


class Aspect(NamedTuple):
    words: Callable[[Run], list[str]]
    unlike: str  # how a reason begins


ASPECTS: Mapping[str, Aspect] = {
    "last result": Aspect(
        lambda run: words_of(step.output for step in run.worked[-1:]), "its last result is unlike that"
    ),
    "final answer": Aspect(
        lambda run: words_of(step.action.text for step in run.steps[-1:]), "its last step is unlike that"
    ),
    "calls": Aspect(lambda run: [step.action.text for step in run.worked], "its calls are unlike those"),
    "results": Aspect(
        lambda run: words_of(step.output for step in run.worked[-8:]), "its results are unlike those"
    ),
}


class Vectors:
    """One aspect of each run, by TF-IDF and at length 1. The arrays have an entry for each word of a run."""

    def __init__(self, bags: Bags, idf: Floats, task: Ints) -> None:
        weight = idf[bags.column] + _COMMON
        self._run, self._task, self._filled = bags.run, task, bags.sizes > 0
        self._value = weight / np.sqrt(np.bincount(bags.run, weight**2))[bags.run]
        self._cell = distinct(task[bags.run] * len(idf) + bags.column)[1]  # its word within its task

    def agreement(self, weight: Floats) -> Floats:
        """Each run's mean cosine with the other runs of its task, by their `weight`, or else NaN."""
        task, cell, own = self._task, self._cell, self._value * weight[self._run]
        shared = np.bincount(self._run, self._value * (np.bincount(cell, own)[cell] - own), len(task))
        others = np.bincount(task + 1, weight)[task + 1] - weight
        has_others = (task >= 0) & (sizes(task + 1) > 1)
        return np.where(has_others, shared / np.where(has_others, others, 1), np.nan)

    def odd_ones(self) -> Ints:
        """For each run, how many other runs of its task it is unlike, and with how many it was compared.

        The first is 0 unless the run is unlike most of them, and those are more like each other.
        """
        task = self._task
        shuffled = np.random.default_rng(0).permutation(len(task)).argsort()
        chosen = (turns(task, shuffled) < _COMPARED) & (task >= 0)
        vectors = sparse.csr_array((self._value, (self._run, self._cell)), (len(task), len(self._run) + 1))
        alike = (vectors @ vectors[chosen].T >= _UNLIKE).sum(1) - (chosen & self._filled)
        others = np.bincount(task + 1, chosen)[task + 1].astype(int) - chosen
        among_others = np.bincount(task + 1, alike * chosen)[task + 1] - 2 * alike * chosen
        usual = among_others / np.maximum(others * (others - 1), 1)  # the share of their pairs that are alike
        odd = self._filled & (usual >= _AGREEING) & (2 * alike < usual * others)
        return np.column_stack([np.where(odd, others - alike, 0), others])
